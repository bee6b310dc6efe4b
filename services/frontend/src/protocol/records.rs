//! The little that the protocol itself keeps in the store, for tasks and for older clients.

use std::time::Duration;

use tokio::time::Instant;

use crate::{
    Frontend,
    auth::Principal,
    error::{CallError, Code},
    store::{Commit, Key, Outcome, Store, Usage, Version},
    stored::Slot,
    time::Timestamp,
};

/// The deadline of a store command that belongs to no call.
pub fn soon() -> Instant {
    Instant::now() + Duration::from_secs(5)
}

pub async fn load<T: prost::Message + Default>(
    store: &Store,
    key: &Key,
) -> Result<Slot<T>, CallError> {
    Slot::new(key.clone(), store.get(key, soon()).await?)
}

/// `None` if what the commit expected has changed.
pub async fn commit(store: &Store, commit: &Commit) -> Result<Option<Version>, CallError> {
    match store.commit(commit, soon()).await? {
        Outcome::Committed(version) | Outcome::Unreplicated(version) => Ok(Some(version)),
        Outcome::Conflict => Ok(None),
        Outcome::Unknown => Err(CallError::unavailable("The server's store did not answer.")),
        Outcome::OverLimit => Err(CallError::new(
            Code::RateLimited,
            "You have as much stored as this server allows (`limits.principal_bytes`).",
            "Wait for some of it to expire.",
        )),
    }
}

/// A record's size and when it expires. The default stands for no record.
#[derive(Clone, Copy, Default)]
pub struct Footprint {
    bytes: i64,
    expires: Timestamp,
}

impl Footprint {
    pub fn of(record: &impl prost::Message, expires: Timestamp) -> Self {
        Self { bytes: Usage::cost(record.encoded_len()), expires }
    }
}

/// Charges `principal` for replacing one record by another.
pub fn usage(frontend: &Frontend, principal: &Principal, old: Footprint, new: Footprint) -> Usage {
    let changes = [(old.expires, -old.bytes), (new.expires, new.bytes)];
    let changes = changes.into_iter().filter(|(_, bytes)| *bytes != 0).collect();
    frontend.store.usage(principal, changes, frontend.config.limits.principal_bytes)
}
