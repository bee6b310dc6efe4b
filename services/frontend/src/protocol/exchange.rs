//! All that we say in reply to one message, in a form that any transport can carry.

use std::{
    future::poll_fn,
    task::{Context, Poll},
};

use futures_util::future::BoxFuture;
use tokio::sync::mpsc;
use tokio_util::task::TaskTracker;

use super::{Share, response::Response};

/// How many messages may wait for a slow client.
const BACKLOG: usize = 32;

/// Takes the notifications and requests that go out ahead of a response.
pub type Outbox = mpsc::Sender<Vec<u8>>;

/// The work runs only while [`Exchange::next`] is awaited. Dropping the exchange cancels it.
#[derive(Default)]
pub struct Exchange {
    work: Option<BoxFuture<'static, Option<Response>>>,
    messages: Option<mpsc::Receiver<Vec<u8>>>,
    response: Option<Response>,
    /// Takes over the work if the exchange is dropped.
    heir: Option<TaskTracker>,
    is_listener: bool,
}

pub enum Step {
    Message(Vec<u8>),
    /// `None`: nothing more is to be said, as after a cancellation.
    End(Option<Response>),
}

impl Exchange {
    /// Work that says nothing before its response, and so needs no channel.
    pub(super) fn quiet(work: impl Future<Output = Option<Response>> + Send + 'static) -> Self {
        let mut exchange = Self::default();
        exchange.work = Some(Box::pin(work));
        exchange
    }

    pub(super) fn talking<F>(work: impl FnOnce(Outbox) -> F) -> Self
    where
        F: Future<Output = Option<Response>> + Send + 'static,
    {
        let (outbox, messages) = mpsc::channel(BACKLOG);
        let mut exchange = Self::quiet(work(outbox));
        exchange.messages = Some(messages);
        exchange
    }

    /// Work that only passes on notifications, and loses nothing by waiting for its client.
    pub(super) fn listener<F>(work: impl FnOnce(Outbox) -> F) -> Self
    where
        F: Future<Output = Option<Response>> + Send + 'static,
    {
        let mut exchange = Self::talking(work);
        exchange.is_listener = true;
        exchange
    }

    pub fn is_listener(&self) -> bool {
        self.is_listener
    }

    /// Keeps a large request's share of memory for as long as its arguments are held.
    pub fn holding(mut self, share: Option<Share>) -> Self {
        if share.is_some()
            && !self.is_listener
            && let Some(work) = self.work.take()
        {
            self.work = Some(Box::pin(async move {
                let _share = share;
                work.await
            }));
        }
        self
    }

    /// Lets the work finish on `heir` if the client goes away.
    pub(super) fn outliving_connection(mut self, heir: &TaskTracker) -> Self {
        self.heir = Some(heir.clone());
        self
    }

    /// The session that this exchange began, if it answers `initialize`.
    pub fn session_id(&self) -> Option<&str> {
        self.response.as_ref()?.session_id.as_deref()
    }

    /// Stops the work, even if it would outlive its connection.
    pub fn cancel(mut self) {
        self.work = None;
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Step {
        poll_fn(|context| self.poll_next(context)).await
    }

    fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Step> {
        if let Some(work) = &mut self.work
            && let Poll::Ready(response) = work.as_mut().poll(context)
        {
            self.work = None;
            self.response = response;
        }
        // The outbox ends with the work, so what is left in it comes first and then it closes.
        let message = match &mut self.messages {
            Some(messages) => std::task::ready!(messages.poll_recv(context)),
            None => None,
        };
        match message {
            Some(message) => Poll::Ready(Step::Message(message)),
            None if self.work.is_some() => Poll::Pending,
            None => Poll::Ready(Step::End(self.response.take())),
        }
    }
}

impl From<Response> for Exchange {
    fn from(response: Response) -> Self {
        let mut exchange = Self::default();
        exchange.response = Some(response);
        exchange
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if let (Some(work), Some(heir)) = (self.work.take(), &self.heir)
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            heir.spawn_on(work, &runtime);
        }
    }
}
