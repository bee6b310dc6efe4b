//! A few primitives over Redis or an in-process map. The rules live above them, once.

use std::{sync::Arc, time::Duration};

use bytes::Bytes;
use tokio::time::Instant;

use crate::{
    auth::Principal, config::Role, error::CallError, telemetry::Telemetry, time::Timestamp,
};

#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {}

/// What a key holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The state behind a handle. The read server only reads these.
    Handle,
    /// Marks left by untrusted content. Both servers write these.
    Taint,
    // The rest are each role's own.
    Record,
    Lease,
    Twin,
    Approval,
    Rate,
    Usage,
    Output,
    Task,
    Session,
    Journal,
    Catalog,
}

/// `cloakroom:[read:]<kind>:{<principal's tag>}:<id in base64url>`. Also names a channel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Key(Arc<str>);

impl Key {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// A random token that changes with every write. Never a counter, which a failover could repeat.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version(pub [u8; 12]);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub version: Version,
    pub value: Bytes,
}

/// A token bucket, timed by the store's clock.
#[derive(Clone, Debug)]
pub struct Meter {
    pub key: Key,
    pub per_second: f64,
    pub burst: u32,
}

#[derive(Debug)]
pub struct Reading {
    /// In the order of the keys, from one instant.
    pub entries: Vec<Option<Entry>>,
    /// If a meter was empty, how long until all have a token. None was charged.
    pub throttled: Option<Duration>,
}

/// Writes that happen together, and only if what was read is unchanged.
/// All keys belong to one principal, or all to none.
#[derive(Debug, Default)]
pub struct Commit {
    /// `None` expects the key to be absent.
    pub expect: Vec<(Key, Option<Version>)>,
    pub writes: Vec<(Key, Write)>,
    /// Channels and messages, published if the commit succeeds.
    pub publish: Vec<(Key, Bytes)>,
    pub usage: Option<Usage>,
    /// Waits for a replica, where there are replicas.
    pub replicated: bool,
}

#[derive(Clone, Debug)]
pub enum Write {
    Put { value: Bytes, ttl: Duration },
    Delete,
}

/// A commit's effect on how much a principal has stored.
#[derive(Debug)]
pub struct Usage {
    pub key: Key,
    /// Bytes added or freed, by when they would expire on their own.
    pub changes: Vec<(Timestamp, i64)>,
    /// Refuses growth past this. `None` for what must be recorded regardless.
    pub limit: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// Every `Put` now has this version.
    Committed(Version),
    /// Written, but no replica confirmed it in time, so a failover could undo it.
    Unreplicated(Version),
    /// An expectation failed, and this commit wrote nothing.
    Conflict,
    OverLimit,
    /// It may have been written: the reply was lost, and either the store stayed away
    /// or others had written since.
    Unknown,
}

/// The store could not be reached in time. Nothing was written.
#[derive(Debug, thiserror::Error)]
#[error("the store is unavailable: {0}")]
pub struct Unavailable(String);

impl From<Unavailable> for CallError {
    fn from(_: Unavailable) -> Self {
        Self::unavailable("The server cannot reach its store.")
    }
}

/// Cheap to clone. Every method returns by its `deadline`.
#[derive(Clone)]
pub struct Store {}

impl Store {
    /// Redis if `config` names one, else a map in this process.
    pub async fn open(
        config: &Config,
        role: Role,
        telemetry: Arc<Telemetry>,
    ) -> anyhow::Result<Self> {
        todo!()
    }

    pub fn in_memory() -> Self {
        todo!()
    }

    /// `id` is any bytes, and should be short: hash what users send.
    pub fn key(&self, kind: Kind, owner: &Principal, id: &[u8]) -> Key {
        todo!()
    }

    /// A key that belongs to no principal.
    pub fn shared_key(&self, kind: Kind, id: &[u8]) -> Key {
        todo!()
    }

    /// Reads `keys` and takes a token from each of `meters`, in one round trip.
    pub async fn read(
        &self,
        keys: &[Key],
        meters: &[Meter],
        deadline: Instant,
    ) -> Result<Reading, Unavailable> {
        todo!()
    }

    pub async fn get(&self, key: &Key, deadline: Instant) -> Result<Option<Entry>, Unavailable> {
        todo!()
    }

    /// A lost reply is settled by sending the commit again: it recognises its own version.
    pub async fn commit(&self, commit: &Commit, deadline: Instant) -> Result<Outcome, Unavailable> {
        todo!()
    }

    pub async fn publish(
        &self,
        channel: &Key,
        message: Bytes,
        deadline: Instant,
    ) -> Result<(), Unavailable> {
        todo!()
    }

    /// Returns once the subscription is live. Subscribers share one connection.
    pub async fn subscribe(
        &self,
        channel: &Key,
        deadline: Instant,
    ) -> Result<Subscription, Unavailable> {
        todo!()
    }
}

/// Unsubscribes when dropped.
pub struct Subscription {}

pub enum Event {
    Message(Bytes),
    /// Messages may have been missed, as after a reconnection. Look at the keys again.
    Gap,
}

impl Subscription {
    pub async fn next(&mut self) -> Event {
        todo!()
    }
}
