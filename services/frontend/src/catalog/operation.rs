//! One gRPC method, as the frontend serves it.

use std::{sync::Arc, time::Duration};

use cloakroom_proto::v1;
pub use cloakroom_proto::v1::{Approval, RateLimit, Task};
use http::uri::PathAndQuery;
use prost_reflect::MethodDescriptor;

use crate::{builtin::Builtin, schema::Shape, workers::Worker};

/// A tool, resource, prompt or completion, with every default applied.
pub struct Operation {
    pub name: String,
    pub title: String,
    pub description: String,
    pub kind: Kind,
    pub backend: Backend,
    pub method: MethodDescriptor,
    /// `/package.Service/Method`.
    pub path: PathAndQuery,
    pub shape: Shape,
    pub effect: Effect,
    /// Whether the worker dedupes on our key, so that an ACTION in doubt may be sent again.
    pub idempotent: bool,
    pub timeout: Duration,
    pub scopes: Vec<String>,
    pub untrusted: bool,
    /// Never `Unspecified`.
    pub approval: Approval,
    pub preview: Option<Arc<Operation>>,
    pub twin_window: Duration,
    pub task: Task,
    pub rate_limit: Option<RateLimit>,
}

pub enum Kind {
    Tool,
    Resource {
        mime_type: String,
        cache_ttl: Duration,
        complete: Option<Arc<Operation>>,
    },
    Prompt {
        complete: Option<Arc<Operation>>,
    },
    /// Takes `CompleteRequest` and gives `Completion`, as ordinary JSON.
    Completion,
}

#[derive(Clone)]
pub enum Backend {
    Worker(Arc<Worker>),
    Builtin(Builtin),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Effect {
    Read = v1::Effect::Read as isize,
    State = v1::Effect::State as isize,
    Action = v1::Effect::Action as isize,
}
