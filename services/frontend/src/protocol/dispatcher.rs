//! Routes each message to its handler, for every transport.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::{
    Arrival,
    calls::{self, Target},
    capacity::{Room, Seat},
    client::Terms,
    exchange::Exchange,
    fault::Fault,
    legacy, listen, lists,
    message::{Message, Request, required},
    response::{Responder, Response},
    tasks,
};
use crate::{
    Frontend,
    auth::Principal,
    catalog::List,
    error::{CallError, Code},
    pipeline::{self, Call, Reply},
};

pub struct Dispatcher {
    pub frontend: Arc<Frontend>,
    /// Cancelled when a drain begins. Listeners end.
    pub closing: CancellationToken,
    /// Cancelled when a drain runs out of time. Open calls end with an error.
    pub aborting: CancellationToken,
    /// Cancelled when no answer can come in time, at the latest with `aborting`.
    pub unanswerable: CancellationToken,
    calls: Room,
    streams: Room,
}

impl Dispatcher {
    pub fn new(frontend: Arc<Frontend>) -> Self {
        let (http, aborting) = (&frontend.config.http, CancellationToken::new());
        Self {
            calls: Room::new(http.max_calls.get()),
            streams: Room::new(http.max_streams.get()),
            closing: CancellationToken::new(),
            unanswerable: aborting.child_token(),
            aborting,
            frontend,
        }
    }

    /// A copy for another thread. Every call waits on a token, whose lock cores should not share.
    pub fn fork(&self) -> Self {
        Self {
            frontend: self.frontend.clone(),
            closing: self.closing.child_token(),
            aborting: self.aborting.child_token(),
            unanswerable: self.unanswerable.child_token(),
            calls: self.calls.clone(),
            streams: self.streams.clone(),
        }
    }

    pub fn dispatch(self: &Arc<Self>, message: Message<'_>, arrival: &Arrival<'_>) -> Exchange {
        let exchange = match message {
            Message::Request(request) => {
                let id = request.id;
                let terms = arrival.terms(&self.frontend.keys, &request);
                terms
                    .and_then(|terms| self.route(request, arrival, terms))
                    .map_err(|fault| Responder::unversioned(Some(id)).fault(fault))
            }
            Message::Notification => Ok(Response::accepted().into()),
            Message::Cancellation(id) => legacy::cancel(self, arrival, id).map_err(Into::into),
            Message::Answer { id, result } => {
                legacy::answer(self, arrival, id, result).map_err(Into::into)
            }
            Message::Batch(messages) => legacy::batch(self, arrival, &messages).map_err(Into::into),
        };
        exchange.unwrap_or_else(Exchange::from)
    }

    fn route(
        self: &Arc<Self>,
        request: Request<'_>,
        arrival: &Arrival<'_>,
        terms: Terms,
    ) -> Result<Exchange, Fault> {
        let Request { id, method, mut params } = request;
        let responder = Responder::new(id, terms.revision);
        let catalog = self.frontend.catalog.current();
        let list = |list| {
            lists::list(&catalog, list, arrival.caller, &params, &responder).map(Exchange::from)
        };
        let target = match &*method {
            "tools/call" => Target::tool(&catalog, &mut params)?,
            "prompts/get" => Target::prompt(&catalog, &mut params)?,
            "resources/read" => {
                let uri = required(params.uri.as_deref(), "uri")?;
                Target::resource(&catalog, uri)
                    .map_err(|fault| fault.reading(uri, terms.revision))?
            }
            "completion/complete" => match Target::completion(&catalog, &params)? {
                Some(target) => target,
                None => return Ok(calls::no_suggestions(&responder)),
            },
            "tools/list" => return list(List::Tools),
            "prompts/list" => return list(List::Prompts),
            "resources/list" => return list(List::Resources),
            "resources/templates/list" => return list(List::ResourceTemplates),
            other if terms.revision.is_legacy() => {
                return legacy::route(self, arrival, terms, other, &params, responder);
            }
            "server/discover" => return Ok(lists::discover(&responder).into()),
            "subscriptions/listen" => {
                return listen::start(self, arrival, terms, &params, responder);
            }
            other => return tasks::route(self, arrival, terms, other, params, responder),
        };
        calls::start(self, arrival, terms, target, params, responder)
    }

    /// Runs one round of a call, if there is room for it and until the process must exit.
    pub(super) async fn run(&self, call: &Call) -> Result<Reply, CallError> {
        let seat = self.admit(&call.caller.principal)?;
        self.run_admitted(call, seat).await
    }

    pub(super) fn admit(&self, principal: &Principal) -> Result<Seat, CallError> {
        self.calls.enter(principal).ok_or_else(|| self.shed("http.max_calls"))
    }

    pub(super) async fn run_admitted(&self, call: &Call, _seat: Seat) -> Result<Reply, CallError> {
        tokio::select! {
            biased;
            reply = pipeline::run(&self.frontend, call) => reply,
            () = self.aborting.cancelled() => Err(interrupted()),
        }
    }

    /// Room for something that waits without working: a listener, or a question to a person.
    pub(super) fn open_stream(&self, principal: &Principal) -> Result<Seat, CallError> {
        self.streams.enter(principal).ok_or_else(|| self.shed("http.max_streams"))
    }

    /// Counts a refusal for want of room, and says which setting gives more.
    pub fn shed(&self, setting: &str) -> CallError {
        self.frontend.telemetry.shed();
        let cause = format!("The server is at capacity (`{setting}`), and did nothing.");
        CallError::overloaded(cause)
    }
}

fn interrupted() -> CallError {
    CallError::new(
        Code::Unavailable,
        "The server shut down before the call finished, so it may or may not have taken effect.",
        "Repeat the same call, with the same idempotency key if it had one.",
    )
}
