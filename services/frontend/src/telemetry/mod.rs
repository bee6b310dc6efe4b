//! What an operator sees: the audit line, metrics and traces. None of them holds users' text.

use std::time::Duration;

use http::HeaderMap;

use crate::{auth::Caller, catalog::Operation, error::Code};

#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {}

pub struct Telemetry {}

/// W3C trace context for one call: the client's trace, or a new one, and our span in it.
#[derive(Clone, Debug)]
pub struct Trace {}

impl Trace {
    /// Malformed or oversized values are ignored, as W3C requires.
    pub fn begin(
        traceparent: Option<&str>,
        tracestate: Option<&str>,
        baggage: Option<&str>,
    ) -> Self {
        todo!()
    }

    /// A span under this one, for a call made on its behalf.
    pub fn child(&self) -> Self {
        todo!()
    }

    /// 32 hex digits.
    pub fn id(&self) -> String {
        todo!()
    }

    /// Adds `traceparent`, `tracestate` and `baggage` for the next hop.
    pub fn inject(&self, metadata: &mut HeaderMap) {
        todo!()
    }
}

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Ok,
    /// The worker asked for input.
    InputRequired,
    /// A person was asked to approve.
    ApprovalRequested,
    Cancelled,
    Failed(Code),
}

/// All that is recorded of one call.
pub struct CallSummary<'a> {
    pub caller: &'a Caller,
    pub operation: &'a Operation,
    pub trace: &'a Trace,
    /// A keyed hash; `None` if the arguments could not be read.
    pub arguments_hash: Option<[u8; 16]>,
    pub outcome: Outcome,
    pub replayed: bool,
    pub approved: bool,
    pub duration: Duration,
    pub result_bytes: usize,
}

impl Telemetry {
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        Ok(Self {})
    }

    /// Writes the audit line, counts the call and ends its span.
    pub fn call_ended(&self, call: &CallSummary<'_>) {}

    /// A claim was left in doubt. Logs its id for the operator.
    pub fn claim_in_doubt(&self, operation: &Operation, claim: &str) {}

    /// A request was refused because this frontend is at capacity.
    pub fn shed(&self) {}

    pub fn store_command(&self, command: &'static str, duration: Duration, succeeded: bool) {}

    /// `None` forgets a worker that is gone.
    pub fn worker_health(&self, worker: &str, healthy_and_total: Option<(usize, usize)>) {}

    pub fn catalog_changed(&self, hash: u64, tools: usize) {}

    /// The body of `/metrics`, in the OpenMetrics text format.
    pub fn metrics_text(&self) -> String {
        String::new()
    }

    /// Writes out buffered audit lines and spans, before exit.
    pub async fn flush(&self) {}
}
