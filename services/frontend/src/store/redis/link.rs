//! One multiplexed connection, and the place that replaces it when it fails.

use std::sync::Arc;

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use parking_lot::Mutex;
use redis::{PushInfo, PushKind, aio::MultiplexedConnection};
use tokio_util::sync::CancellationToken;

use super::{
    connector::{Address, Connector, connect},
    fault::Fault,
    health,
    listener::Listener,
};

/// A checked connection to a primary. Once closed it is not used again.
pub struct Link {
    connection: MultiplexedConnection,
    closed: CancellationToken,
    pub listener: Option<Arc<Listener>>,
}

impl Link {
    pub async fn open(
        connector: Arc<Connector>,
        address: Address,
        listener: Option<Arc<Listener>>,
    ) -> Result<Arc<Self>, Fault> {
        let closed = CancellationToken::new();
        let on_push = {
            let (closed, listener) = (closed.clone(), listener.clone());
            move |push: PushInfo| {
                match &listener {
                    _ if push.kind == PushKind::Disconnection => closed.cancel(),
                    Some(listener) => listener.receive(push),
                    None => {}
                }
                Ok::<(), ()>(())
            }
        };
        let options = connector.options().set_push_sender(on_push);
        let mut connection = connect(connector.server(&address), &options).await?;
        health::check(&mut connection, &connector.mode).await?;
        let link = Self { connection, closed, listener };
        tokio::spawn(link.heartbeat(connector));
        Ok(Arc::new(link))
    }

    /// Closes the link if its server goes silent, is demoted or starts to evict. Calls cannot be
    /// relied on to notice: there may be none, or their deadlines may all be short.
    fn heartbeat(&self, connector: Arc<Connector>) -> impl Future<Output = ()> + use<> {
        let (mut connection, listener) = (self.connection(), self.listener.clone());
        // The connection also dies with the runtime that drives it, which drops this task.
        let guard = self.closed.clone().drop_guard();
        let closed = self.closed.clone();
        async move {
            let beat = async {
                loop {
                    tokio::time::sleep(connector.timeout).await;
                    if health::check(&mut connection, &connector.mode).await.is_err() {
                        break;
                    }
                }
            };
            closed.run_until_cancelled(beat).await;
            drop(guard);
            if let Some(listener) = listener {
                listener.disconnected();
            }
        }
    }

    pub fn connection(&self) -> MultiplexedConnection {
        self.connection.clone()
    }

    pub fn close(&self) {
        self.closed.cancel();
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.close();
    }
}

type Opening = Shared<BoxFuture<'static, Result<Arc<Link>, Fault>>>;

/// Holds a link. Callers that find it closed share one attempt to open the next.
#[derive(Default)]
pub struct Socket(Mutex<Option<Opening>>);

impl Socket {
    pub async fn link<F>(&self, open: impl FnOnce() -> F) -> Result<Arc<Link>, Fault>
    where
        F: Future<Output = Result<Arc<Link>, Fault>> + Send + 'static,
    {
        let opening = {
            let mut current = self.0.lock();
            match current.as_ref().map(|opening| (opening, opening.peek())) {
                Some((_, Some(Ok(link)))) if !link.closed.is_cancelled() => return Ok(link.clone()),
                Some((opening, None)) => opening.clone(),
                _ => {
                    let opening = open().boxed().shared();
                    // It goes on even if every caller runs out of time.
                    tokio::spawn(opening.clone());
                    current.insert(opening).clone()
                }
            }
        };
        opening.await
    }

    /// The link, if one is open.
    pub fn current(&self) -> Option<Arc<Link>> {
        let link = self.0.lock().as_ref()?.peek()?.clone().ok()?;
        (!link.closed.is_cancelled()).then_some(link)
    }
}
