//! Turns a worker's reply into what the caller sees, within the size limits.

mod clean;
mod collector;
mod cut;
mod json;
pub(crate) mod pages;
#[cfg(test)]
mod properties;
#[cfg(test)]
mod tests;
pub(crate) mod wire;

use cloakroom_proto::v1::{
    Content, Log, Progress, PromptMessage, ResourceContents, content::Kind, resource_contents::Body,
};
use tokio::time::Instant;

pub(crate) use self::json::request_json;
use self::pages::Pages;
pub use self::{
    clean::clean,
    collector::{Answer, Collector},
};
use crate::{
    Frontend,
    auth::Principal,
    catalog::{self, Operation},
};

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
    pub fn for_each_text(&self, mut visit: impl FnMut(&str)) {
        crate::json::text::texts(&self.structured).for_each(|text| visit(&text));
        let prompts = self.messages.iter().filter_map(|message| message.content.as_ref());
        let mut resources: Vec<_> = self.resources.iter().collect();
        for kind in self.content.iter().chain(prompts).filter_map(|block| block.kind.as_ref()) {
            match kind {
                Kind::Text(text) => visit(text),
                Kind::Image(media) | Kind::Audio(media) => visit(&media.mime_type),
                Kind::ResourceLink(link) => {
                    for text in [&link.uri, &link.name, &link.description, &link.mime_type] {
                        visit(text);
                    }
                }
                Kind::Resource(resource) => resources.push(resource),
            }
        }
        for resource in resources {
            visit(&resource.uri);
            visit(&resource.mime_type);
            if let Some(Body::Text(text)) = &resource.body {
                visit(text);
            }
        }
    }
}

/// What a worker says before its result.
#[derive(Clone, Debug)]
pub enum Notice {
    Progress(Progress),
    Log(Log),
}

/// The first `chars` characters of `text`, and an ellipsis if it had more.
pub(crate) fn abridge(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Cuts `output` to `limits.result_bytes`, and keeps the whole for `read_output`. With the store
/// away it is still cut, and says that the rest is not to be had.
///
/// Only a tool's result is cut. Resources and prompts go to the host, which could not page them,
/// and to which half a file is a corrupt one.
pub async fn fit(
    frontend: &Frontend,
    principal: &Principal,
    operation: &Operation,
    output: Output,
    deadline: Instant,
) -> Output {
    let limits = &frontend.config.limits;
    if !matches!(operation.kind, catalog::Kind::Tool) || cut::size(&output) <= limits.result_bytes {
        return output;
    }
    Box::pin(Pages::of(frontend, principal).shorten(output, &operation.shape, deadline)).await
}
