//! The tools that the frontend answers itself.

mod read_output;

use std::sync::Arc;

use tokio::time::Instant;

use crate::{
    Frontend,
    arguments::Arguments,
    error::CallError,
    pipeline::{Call, Reply},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Builtin {
    ReadOutput,
    SearchTools,
    RunCode,
}

#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxConfig {
    /// Where `cloakroom sandbox` listens. Empty: `run_code` says that it has no sandbox.
    pub addresses: Vec<String>,
}

/// What the built-in tools keep between calls.
pub struct Builtins {}

impl Builtins {
    pub fn new(config: &crate::Config) -> anyhow::Result<Self> {
        Ok(Self {})
    }
}

/// Runs after the scope and rate checks. The pipeline then cuts, taints and audits the reply.
pub async fn call(
    builtin: Builtin,
    frontend: &Arc<Frontend>,
    call: &Call,
    arguments: Arguments,
    deadline: Instant,
) -> Result<Reply, CallError> {
    match builtin {
        Builtin::ReadOutput => read_output::call(frontend, call, arguments, deadline).await,
        Builtin::SearchTools => todo!(),
        Builtin::RunCode => todo!(),
    }
}
