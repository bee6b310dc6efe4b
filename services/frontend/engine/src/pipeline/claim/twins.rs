//! Remembers ACTIONs by their arguments, because models often invent a new key when they retry.

use std::time::Duration;

use cloakroom_core::time::Timestamp;
use cloakroom_store::{
    Commit, Write,
    stored::{self, Slot},
};

use super::Claim;

/// Stored under `Kind::Twin`, by each hash of a call's identity. While it exists, another such
/// call is a twin.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Twins {
    /// The first attempt of the latest call.
    #[prost(fixed64, tag = "1")]
    pub newest: u64,
    /// The worker keys of the calls that are running or in doubt.
    #[prost(string, repeated, tag = "2")]
    unsettled: Vec<String>,
    /// When the last of those claims would expire.
    #[prost(uint64, tag = "3")]
    unsettled_until: u64,
    /// When the window after the latest success ends.
    #[prost(uint64, tag = "4")]
    succeeded_until: u64,
    /// The fields that the calls' handles filled, unless they differ in that.
    #[prost(uint32, repeated, tag = "5")]
    pub handle_fields: Vec<u32>,
    /// What `newest` goes back to if that call has no effect, so that approvals given before it hold.
    #[prost(fixed64, optional, tag = "6")]
    previous: Option<u64>,
}

pub fn join(slot: &Slot<Twins>, claim: &Claim, handle_fields: &[u32], commit: &mut Commit) {
    let first = || Twins { handle_fields: handle_fields.to_vec(), ..Twins::default() };
    let mut twins = slot.value.clone().unwrap_or_else(first);
    if twins.handle_fields != handle_fields {
        twins.handle_fields.clear();
    }
    twins.previous = slot.value.as_ref().map(|twins| twins.newest);
    twins.newest = claim.attempt;
    twins.unsettled.push(claim.origin.worker_key.clone());
    twins.unsettled_until = twins.unsettled_until.max(claim.expires);
    write(slot, &twins, commit);
}

pub fn leave(slot: &Slot<Twins>, claim: &Claim, succeeded: bool, commit: &mut Commit) {
    let mut twins = slot.value.clone().unwrap_or_default();
    twins.unsettled.retain(|key| *key != claim.origin.worker_key);
    if twins.unsettled.is_empty() {
        twins.unsettled_until = 0;
    }
    if succeeded {
        twins.succeeded_until = (Timestamp::now() + Duration::from_millis(claim.twin_window_ms)).0;
    } else if twins.newest == claim.attempt {
        twins.newest = twins.previous.take().unwrap_or(twins.newest);
    }
    write(slot, &twins, commit);
}

fn write(slot: &Slot<Twins>, twins: &Twins, commit: &mut Commit) {
    let ttl = Timestamp(twins.unsettled_until.max(twins.succeeded_until)).since(Timestamp::now());
    commit.expect.push(slot.unchanged());
    commit.writes.push((
        slot.key.clone(),
        if ttl.is_zero() { Write::Delete } else { stored::put(twins, ttl) },
    ));
}
