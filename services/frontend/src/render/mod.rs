//! Turns a worker's reply into what the caller sees, within the size limits.

use bytes::Bytes;
use cloakroom_proto::v1::{Content, InputRequest, Log, Progress, PromptMessage, ResourceContents};
use tokio::time::Instant;

use crate::{Frontend, auth::Principal, catalog::Operation, config::Limits, error::CallError};

/// A call's result, in no revision's wording. Records store it, so its field numbers are fixed.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Output {
    /// The data and handles, as the text of a JSON object. Empty if there are only blocks.
    #[prost(string, tag = "1")]
    pub structured: String,
    /// A tool's blocks. They follow a text block that repeats `structured`, if there is one.
    #[prost(message, repeated, tag = "2")]
    pub content: Vec<Content>,
    /// A resource's contents. If there are none, `structured` is the contents.
    #[prost(message, repeated, tag = "3")]
    pub resources: Vec<ResourceContents>,
    #[prost(message, repeated, tag = "4")]
    pub messages: Vec<PromptMessage>,
    #[prost(bool, tag = "5")]
    pub untrusted: bool,
}

impl Output {
    /// Calls `visit` with every piece of text that a model could read, JSON escapes undone.
    pub fn for_each_text(&self, visit: impl FnMut(&str)) {
        todo!()
    }
}

/// What a worker says before its result.
#[derive(Clone, Debug)]
pub enum Notice {
    Progress(Progress),
    Log(Log),
}

/// Gathers the messages of one reply. It never decodes handle state.
pub struct Collector<'a> {
    operation: &'a Operation,
}

/// A whole reply.
pub struct Answer {
    /// The new state for each of `Shape::stores`; `None` changes nothing.
    pub states: Vec<Option<Bytes>>,
    pub input_request: Option<InputRequest>,
}

impl<'a> Collector<'a> {
    pub fn new(operation: &'a Operation) -> Self {
        Self { operation }
    }

    /// Returns the notices in `message`, cleaned if the operation is untrusted.
    pub fn push(&mut self, message: Bytes) -> Result<Vec<Notice>, CallError> {
        todo!()
    }

    pub fn finish(self) -> Result<Answer, CallError> {
        todo!()
    }
}

impl Answer {
    /// `handles` has the handle to show for each of `Shape::stores`. Untrusted text is cleaned.
    pub fn render(
        &self,
        operation: &Operation,
        handles: &[Option<&str>],
        limits: &Limits,
    ) -> Result<Output, CallError> {
        todo!()
    }
}

/// Removes invisible and control characters, which hide instructions from a person.
pub fn clean(text: &str) -> std::borrow::Cow<'_, str> {
    todo!()
}

/// Cuts `output` to `limits.result_bytes`, and keeps the whole for `read_output`. With the store
/// away it is still cut, and says that the rest is not to be had.
pub async fn fit(
    frontend: &Frontend,
    principal: &Principal,
    operation: &Operation,
    output: Output,
    deadline: Instant,
) -> Output {
    output
}
