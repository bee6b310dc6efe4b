//! The idempotency record: what is known of one intent.

use std::time::Duration;

use bytes::Bytes;

use super::{Reply, claim::Claim};
use crate::{
    error::{CallError, Code},
    render::Output,
    store::{Commit, Key, Usage},
    stored,
    time::Timestamp,
};

pub const ACTION_RECORD_TTL: Duration = Duration::from_hours(24);
pub const STATE_RECORD_TTL: Duration = Duration::from_mins(15);

/// Stored under `Kind::Record`, by the intent's id. It has a claim or an output, never both.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Record {
    /// Of the call that first used the key.
    #[prost(bytes = "bytes", tag = "1")]
    pub fingerprint: Bytes,
    /// An ACTION that is running or in doubt.
    #[prost(message, optional, tag = "2")]
    pub claim: Option<Claim>,
    #[prost(message, optional, tag = "3")]
    pub output: Option<Output>,
}

impl Record {
    /// The stored result, if the call has one.
    pub fn replay(&self, fingerprint: &[u8]) -> Result<Option<Reply>, CallError> {
        check_same_call(&self.fingerprint, fingerprint)?;
        Ok(self.output.clone().map(|output| Reply::Done { output, replayed: true }))
    }

    /// Adds to `commit` the record of a call that succeeded.
    pub fn write_done(
        key: &Key,
        fingerprint: &[u8],
        output: &Output,
        ttl: Duration,
        commit: &mut Commit,
    ) {
        let record = Self {
            fingerprint: Bytes::copy_from_slice(fingerprint),
            claim: None,
            output: Some(output.clone()),
        };
        charge(commit, Timestamp::now() + ttl, None, Some(prost::Message::encoded_len(&record)));
        commit.writes.push((key.clone(), stored::put(&record, ttl)));
    }
}

/// Checks that a key is used again only for the call that first used it.
pub fn check_same_call(first: &[u8], fingerprint: &[u8]) -> Result<(), CallError> {
    if first == fingerprint {
        return Ok(());
    }
    Err(CallError::new(
        Code::IdempotencyConflict,
        "This idempotency key was already used with other arguments.",
        "To retry that call, repeat its arguments exactly. For a different call, use a new key.",
    ))
}

/// Counts a value that expires at `expires`, and changes size, against its owner's limit.
pub fn charge(commit: &mut Commit, expires: Timestamp, old: Option<usize>, new: Option<usize>) {
    let cost = |size: Option<usize>| size.map_or(0, Usage::cost);
    if let Some(usage) = &mut commit.usage
        && old != new
    {
        usage.changes.push((expires, cost(new) - cost(old)));
    }
}
