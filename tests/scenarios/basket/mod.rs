//! A basket across stateless frontends: handles, deadlines, traces, the drain.

mod assertions;
mod bad_requests;
mod chain;
mod clients;
mod drain;
mod grpc;
mod handles;
mod ledger;
mod postgres;
mod shopping;
mod worker_library;

use crate::harness::{Deployment, deployment::Builder};

/// Three frontends behind a round-robin balancer.
fn balanced() -> Builder {
    Deployment::builder().frontends(3).nginx()
}
