//! The tools that the frontend answers itself.

mod read_output;
mod run_code;
mod search;

use std::sync::Arc;

use cloakroom_proto::v1::{Content, content::Kind};
use futures_util::future::BoxFuture;

use crate::{
    Frontend,
    error::CallError,
    pipeline::{Admitted, Reply},
    render::Output,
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
    /// Where `cloakroom sandbox` listens, as `HOST:PORT`. Empty: `run_code` says that it has none.
    pub addresses: Vec<String>,
}

/// What the built-in tools keep between calls.
pub struct Builtins {
    search: search::Search,
    sandboxes: run_code::Sandboxes,
}

impl Builtins {
    pub fn new(config: &crate::Config) -> anyhow::Result<Self> {
        Ok(Self {
            search: Default::default(),
            sandboxes: run_code::Sandboxes::new(&config.sandbox)?,
        })
    }
}

/// Runs after the scope and rate checks. The pipeline then taints, cuts and audits the reply.
///
/// The future is boxed because `run_code` calls back into the pipeline.
pub(crate) fn call<'a>(
    builtin: Builtin,
    frontend: &'a Arc<Frontend>,
    admitted: &'a Admitted<'a>,
) -> BoxFuture<'a, Result<Reply, CallError>> {
    match builtin {
        Builtin::ReadOutput => Box::pin(read_output::call(admitted)),
        Builtin::SearchTools => Box::pin(search::call(admitted)),
        Builtin::RunCode => Box::pin(run_code::call(frontend, admitted)),
    }
}

/// A built-in tool's arguments, as its own request type.
fn request<T: prost::Message + Default>(admitted: &Admitted<'_>) -> Result<T, CallError> {
    T::decode(admitted.arguments.message.as_slice())
        .map_err(|error| CallError::internal(error.to_string()))
}

fn text_output(text: String, untrusted: bool) -> Output {
    Output {
        content: vec![Content { kind: Some(Kind::Text(text)) }],
        untrusted,
        ..Output::default()
    }
}
