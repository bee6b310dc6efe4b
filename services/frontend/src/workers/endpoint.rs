//! One replica: its health, and a connection to it for each thread.

use std::{
    net::SocketAddr,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

use http::uri::Authority;
use parking_lot::Mutex;
use thread_local::ThreadLocal;
use tokio::{sync::Notify, time::Instant};
use tokio_util::sync::CancellationToken;

use super::{
    connection::{Connection, Pulse},
    reflection,
    replicas::Shared,
};
use crate::catalog::Descriptors;

/// However many calls are slow, a connection is questioned no more often than this.
const QUESTION_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Endpoint {
    pub address: SocketAddr,
    pub authority: Authority,
    pub shared: Arc<Shared>,
    /// Cancelled when the replica leaves the set.
    pub removed: CancellationToken,
    /// Has the monitor look again.
    pub recheck: Notify,
    healthy: AtomicBool,
    calls: AtomicUsize,
    silences: AtomicUsize,
    report: Mutex<Report>,
    slots: ThreadLocal<Arc<Slot>>,
}

/// What is known of a replica.
#[derive(Clone)]
pub struct Report {
    pub address: SocketAddr,
    pub health: Health,
    /// What it served when last reached.
    pub schema: Option<Arc<Descriptors>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    /// Not looked at yet.
    Unknown,
    Up,
    /// With the reason.
    Down(String),
}

#[derive(Default)]
struct Slot {
    current: Mutex<Option<Arc<Connection>>>,
    /// Held while connecting, so that waiting calls share an attempt. It has the time at which the
    /// last failed one began.
    connecting: tokio::sync::Mutex<Option<Instant>>,
    questioned: Mutex<Option<Instant>>,
}

impl Slot {
    fn open_connection(&self) -> Option<Arc<Connection>> {
        self.current.lock().clone().filter(|connection| !connection.retired.is_cancelled())
    }
}

/// Counts one call against its replica until dropped.
pub(super) struct Load(pub Arc<Endpoint>);

impl Load {
    pub fn new(endpoint: Arc<Endpoint>) -> Self {
        endpoint.calls.fetch_add(1, Relaxed);
        Self(endpoint)
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.0.calls.fetch_sub(1, Relaxed);
    }
}

impl Endpoint {
    pub fn new(address: SocketAddr, authority: Authority, shared: Arc<Shared>) -> Self {
        Self {
            address,
            authority,
            removed: shared.stop.child_token(),
            shared,
            recheck: Notify::new(),
            healthy: AtomicBool::new(false),
            calls: AtomicUsize::new(0),
            silences: AtomicUsize::new(0),
            report: Mutex::new(Report { address, health: Health::Unknown, schema: None }),
            slots: ThreadLocal::new(),
        }
    }

    pub fn is_healthy(&self) -> bool {
        self.healthy.load(Relaxed)
    }

    pub fn calls(&self) -> usize {
        self.calls.load(Relaxed)
    }

    pub fn report(&self) -> Report {
        self.report.lock().clone()
    }

    /// This thread's connection, if it has one.
    pub fn open_connection(&self) -> Option<Arc<Connection>> {
        self.slots.get()?.open_connection()
    }

    /// This thread's connection, made if need be. The attempt outlives a caller that gives up, so
    /// that calls with short deadlines get a connection in the end.
    pub async fn connect(self: &Arc<Self>) -> Option<Arc<Connection>> {
        let (endpoint, slot) = (self.clone(), self.slots.get_or_default().clone());
        let asked = Instant::now();
        let attempt = async move {
            let mut failed = slot.connecting.lock().await;
            let open = slot.open_connection();
            if open.is_some() || failed.is_some_and(|failed| failed >= asked) {
                return open;
            }
            let began = Instant::now();
            match endpoint.dial().await {
                Ok(connection) => Some(slot.current.lock().insert(Arc::new(connection)).clone()),
                Err(error) => {
                    *failed = Some(began);
                    endpoint.mark_down(format!("{error:#}"));
                    None
                }
            }
        };
        tokio::spawn(attempt).await.ok().flatten()
    }

    async fn dial(&self) -> anyhow::Result<Connection> {
        let Shared { tls, secrets, reflects, .. } = &*self.shared;
        let authority = self.authority.clone();
        let mut connection =
            Connection::open(self.address, authority, tls.as_ref(), secrets.clone()).await?;
        if *reflects {
            connection.schema = Some(self.reflect(&connection).await?);
        }
        Ok(connection)
    }

    pub async fn reflect(&self, connection: &Connection) -> anyhow::Result<Arc<Descriptors>> {
        let limit = self.shared.context.descriptor_bytes;
        Ok(self.shared.intern(reflection::fetch(connection, limit).await?))
    }

    /// Makes every thread connect afresh. Calls that are running go on.
    pub fn retire_connections(&self) {
        for connection in self.slots.iter().filter_map(|slot| slot.open_connection()) {
            connection.retired.cancel();
        }
    }

    /// Finds out, in the background, whether a slow call's replica is slow or gone.
    pub fn question(self: &Arc<Self>, connection: &Arc<Connection>) {
        let mut questioned = self.slots.get_or_default().questioned.lock();
        if questioned.is_some_and(|last| last.elapsed() < QUESTION_INTERVAL) {
            return;
        }
        *questioned = Some(Instant::now());
        let (endpoint, connection) = (self.clone(), connection.clone());
        tokio::spawn(async move {
            if connection.pulse().await == Pulse::Silent && !connection.retired.is_cancelled() {
                endpoint.fell_silent();
            }
        });
    }

    /// From here on a call needs a new handshake, so it fails unsent instead of in doubt.
    pub fn fell_silent(&self) {
        self.retire_connections();
        self.silences.fetch_add(1, Relaxed);
        self.mark_down("it stopped answering".into());
    }

    /// How often the replica has been found silent. A call that sees this grow may be stuck.
    pub fn silences(&self) -> usize {
        self.silences.load(Relaxed)
    }

    pub fn mark_down(&self, reason: String) {
        if self.is_healthy() {
            self.recheck.notify_one();
        }
        self.record(Health::Down(reason), None);
    }

    pub fn record(&self, health: Health, schema: Option<&Arc<Descriptors>>) {
        let mut report = self.report.lock();
        let same_schema = schema.is_none_or(|new| report.schema.as_ref() == Some(new));
        if report.health == health && same_schema {
            return;
        }
        let (worker, replica) = (&self.shared.name, self.address);
        match (&report.health, &health) {
            (Health::Down(_), Health::Up) => tracing::info!(worker, %replica, "a replica is back"),
            (_, Health::Down(reason)) if self.shared.context.logs => {
                tracing::warn!(worker, %replica, reason, "a replica is down");
            }
            _ => {}
        }
        self.healthy.store(health == Health::Up, Relaxed);
        report.health = health;
        report.schema = schema.cloned().or(report.schema.take());
        self.shared.context.changed.notify_one();
    }
}
