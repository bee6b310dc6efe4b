//! Calls to workers: balanced per request, bounded, and honest about whether they were sent.

use bytes::Bytes;
use http::HeaderMap;
use tokio::time::Instant;

use crate::{catalog::Operation, error::CallError};

#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub name: String,
    pub addresses: Vec<String>,
}

/// One service, and its replicas.
pub struct Worker {
    pub name: String,
}

pub struct Request<'a> {
    pub operation: &'a Operation,
    /// The whole request message, unframed.
    pub message: Bytes,
    /// Trace, principal, key and assertion. The worker's own metadata and the timeout are added.
    pub metadata: HeaderMap,
    pub deadline: Instant,
    /// Whether it may go to another replica after it may have reached one.
    pub repeatable: bool,
}

/// Why a call gave no complete reply.
#[derive(Debug)]
pub struct Failure {
    pub fate: Fate,
    /// What the caller is told, if the outcome needs no further thought.
    pub error: CallError,
}

/// What became of a failed request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// No worker saw it.
    NotSent,
    /// The worker itself answered, with a status that means it did nothing.
    Refused,
    /// It may have run.
    Unknown,
}

/// The messages of one reply. Dropping it cancels the call.
pub struct Replies {}

impl Worker {
    pub async fn call(&self, request: Request<'_>) -> Result<Replies, Failure> {
        todo!()
    }
}

impl Replies {
    /// `None` once the worker has ended with OK. Returns by the request's deadline.
    pub async fn next(&mut self) -> Result<Option<Bytes>, Failure> {
        todo!()
    }
}
