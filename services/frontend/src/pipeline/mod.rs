//! The one way that a call runs: admit, call the worker, commit, deliver.

mod call;

use std::{sync::Arc, time::Duration};

pub use call::*;
use tokio::time::Instant;

use crate::{Frontend, auth::Principal, error::CallError, store::Key};

/// How long past its deadline an ACTION may take to record its outcome.
pub const COMMIT_GRACE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RateLimitConfig {
    /// Zero: no limit.
    pub per_second: f64,
    pub burst: u32,
}

#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ApprovalConfig {}

#[derive(Default)]
pub struct Pipeline {}

/// Runs one round of a call, and audits it. It returns by the deadline, or [`COMMIT_GRACE`] after
/// it for an ACTION. Dropping the future cancels a READ or a STATE write; an ACTION goes on.
pub async fn run(frontend: &Arc<Frontend>, call: Call) -> Result<Reply, CallError> {
    todo!()
}

/// Taints the caller if `result` is untrusted, and withholds it if that fails. [`run`] ends with
/// this; a result that was kept for later, as a task's is, needs it again each time it leaves.
pub async fn deliver(
    frontend: &Frontend,
    principal: &Principal,
    hints: &Hints,
    result: Result<Reply, CallError>,
    deadline: Instant,
) -> Result<Reply, CallError> {
    todo!()
}

/// Checks a resource's scopes and handles, and names the channels that hear when they change.
pub fn watch(frontend: &Frontend, call: &Call) -> Result<Vec<Key>, CallError> {
    todo!()
}
