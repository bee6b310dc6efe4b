//! A runtime for each core. A connection stays on its thread, and so do its calls to the store
//! and to workers, which costs far less than sharing work between threads.

use std::{io::Write, net::TcpStream, sync::Arc, thread::JoinHandle, time::Duration};

use anyhow::Context;
use tokio::{net::TcpListener, runtime};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::connection::Site;
use crate::{
    protocol::{Capacity, Dispatcher},
    telemetry::Telemetry,
};

const FULL: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\n\
    content-length: 47\r\n\r\nThe server is at capacity: http.max_connections";

/// With this many requests open, a thread can count on more to do in a moment.
const BUSY_REQUESTS: usize = 8;

pub struct Threads {
    threads: Vec<Thread>,
    exit: CancellationToken,
    pub connections: TaskTracker,
}

struct Thread {
    site: Arc<Site>,
    runtime: runtime::Handle,
    connections: Capacity,
    handle: JoinHandle<()>,
}

impl Threads {
    pub fn start(
        sites: impl Iterator<Item = Site>,
        telemetry: &Arc<Telemetry>,
    ) -> anyhow::Result<Self> {
        let exit = CancellationToken::new();
        let start = |(index, site): (_, Site)| {
            let runtime = runtime_for(site.requests.clone())?;
            let (exit, telemetry) = (exit.clone(), telemetry.clone());
            Ok(Thread {
                site: Arc::new(site),
                runtime: runtime.handle().clone(),
                connections: Capacity::new(usize::MAX),
                handle: std::thread::Builder::new().name(format!("http-{index}")).spawn(
                    move || {
                        runtime.block_on(async {
                            telemetry.runtime_started();
                            exit.cancelled().await
                        });
                        // A name lookup in progress must not hold up the exit.
                        runtime.shutdown_background();
                    },
                )?,
            })
        };
        let threads = sites.enumerate().map(start).collect::<std::io::Result<_>>();
        let threads = threads.context("cannot start the HTTP threads")?;
        Ok(Self { threads, exit, connections: TaskTracker::new() })
    }

    /// Accepts until the drain closes the port.
    pub async fn accept(&self, listener: TcpListener, dispatcher: &Dispatcher) {
        loop {
            let accepted = tokio::select! {
                // Connections that the kernel has already completed are served, not reset.
                biased;
                accepted = listener.accept() => accepted,
                () = dispatcher.closing.cancelled() => return,
            };
            if let Err(error) =
                accepted.and_then(|(new, _)| self.assign(new.into_std()?, dispatcher))
            {
                tracing::warn!(%error, "cannot accept a connection");
                // Out of file descriptors, the next attempt would fail at once too.
                let pause = tokio::time::sleep(Duration::from_millis(100));
                if dispatcher.closing.run_until_cancelled(pause).await.is_none() {
                    return;
                }
            }
        }
    }

    /// Gives the connection to the thread that has the fewest.
    fn assign(&self, mut stream: TcpStream, dispatcher: &Dispatcher) -> std::io::Result<()> {
        let config = &dispatcher.frontend.config.http;
        if self.connections.len() >= config.max_connections.get() {
            dispatcher.frontend.telemetry.shed();
            let _ = stream.write(FULL);
            return Ok(());
        }
        // These fail only if the peer has gone, which serving it will find out.
        let _ = stream.set_nodelay(true);
        #[cfg(target_os = "linux")]
        let _ = socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(config.transfer_timeout));

        let thread = self.threads.iter().min_by_key(|thread| thread.connections.used());
        let thread = thread.expect("there is at least one thread");
        let (site, counted) = (thread.site.clone(), thread.connections.take(1));
        let serve = async move {
            if let Ok(stream) = tokio::net::TcpStream::from_std(stream) {
                site.serve(stream).await;
            }
            drop(counted);
        };
        self.connections.spawn_on(serve, &thread.runtime);
        Ok(())
    }

    /// Drops whatever is still running.
    pub async fn stop(self) {
        self.exit.cancel();
        for thread in self.threads {
            let _ = tokio::task::spawn_blocking(|| thread.handle.join()).await;
        }
    }
}

/// Waking up is the dearest thing that a thread does, since its caches have gone cold. So a busy
/// one that runs out of work first lets its core's other threads run, and comes back to a batch.
/// On a core of its own that takes no time. A quiet one sleeps, so that a lone call wakes it at once.
fn runtime_for(requests: Capacity) -> std::io::Result<runtime::Runtime> {
    let give_way = move || {
        if requests.used() >= BUSY_REQUESTS {
            std::thread::yield_now();
        }
    };
    runtime::Builder::new_current_thread().on_thread_park(give_way).enable_all().build()
}
