//! The pipeline's replies, in the wording of a revision.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use cloakroom_proto::v1::{
    Content, Media, ResourceContents, Role, content::Kind as Block, resource_contents::Body,
};
use serde::Deserialize;

use super::{
    fault::{Fault, details},
    json::Json,
    response::{Responder, Response},
    revision::Revision,
};
use crate::{
    catalog::{Kind, Operation},
    error::CallError,
    pipeline::Reply,
    render::Output,
    telemetry::Trace,
};

const MAX_COMPLETIONS: usize = 100;

/// What is left of a call once the pipeline has it: enough to word its reply.
pub struct Wording {
    pub responder: Responder,
    pub operation: std::sync::Arc<Operation>,
    /// The resource being read, or empty.
    pub uri: String,
    pub trace: Trace,
}

impl Wording {
    pub fn reply(&self, reply: &Result<Reply, CallError>) -> Response {
        match reply {
            Ok(Reply::Done { output, replayed }) => self.done(output, *replayed),
            Ok(Reply::NeedsInput(questions)) => {
                let members = |json: &mut Json| {
                    if !questions.requests.is_empty() {
                        json.put("inputRequests", &questions.requests);
                    }
                    json.put("requestState", &questions.state);
                };
                self.responder.result("input_required", 0, members, |_| {})
            }
            Err(error) => self.failed(error),
        }
    }

    fn done(&self, output: &Output, replayed: bool) -> Response {
        let revision = self.responder.revision;
        let members = |json: &mut Json| match &self.operation.kind {
            Kind::Tool => tool_output(json, output, revision),
            Kind::Resource { mime_type, cache_ttl, .. } => {
                resource(json, output, &self.uri, mime_type);
                // A cached copy would reach the model without tainting the caller.
                let ttl = if output.untrusted { Duration::ZERO } else { *cache_ttl };
                cache_hints(json, ttl, revision);
            }
            Kind::Prompt { .. } => prompt(json, output, revision),
            Kind::Completion => completion(json, &output.structured),
        };
        // The data appears twice, once with its quotes escaped.
        let size = output.structured.len() * 5 / 2;
        self.responder.result("complete", size, members, |json| replay_mark(json, replayed))
    }

    pub fn failed(&self, error: &CallError) -> Response {
        let (responder, trace_id) = (&self.responder, self.trace.id());
        if let Some(fault) = Fault::rejection(error, responder.revision, Some(&trace_id)) {
            return responder.fault(fault);
        }
        let fault = || Fault::failure(error, Some(&trace_id));
        match self.operation.kind {
            Kind::Tool => responder.result(
                "complete",
                0,
                |json| tool_error(json, error),
                |json| error_mark(json, error, &trace_id),
            ),
            Kind::Resource { .. } => {
                responder.fault(fault().reading(&self.uri, responder.revision))
            }
            Kind::Prompt { .. } | Kind::Completion => responder.fault(fault()),
        }
    }
}

/// Everything that we serve depends on the token, so no shared cache may keep it.
pub fn cache_hints(json: &mut Json, ttl: Duration, revision: Revision) {
    if !revision.is_legacy() {
        json.put("ttlMs", &ttl.as_millis());
        json.put("cacheScope", "private");
    }
}

pub fn tool_output(json: &mut Json, output: &Output, revision: Revision) {
    let data = Some(output.structured.as_str()).filter(|data| !data.is_empty());
    json.key("content").array(|json| {
        if let Some(data) = data {
            json.item(|json| text(json, data));
        }
        for content in &output.content {
            json.item(|json| block(json, content, revision));
        }
    });
    if let Some(data) = data {
        json.key("structuredContent").raw(data);
    }
}

pub fn tool_error(json: &mut Json, error: &CallError) {
    json.key("content").array(|json| json.item(|json| text(json, &error.to_string())));
    json.put("isError", &true);
}

pub fn replay_mark(meta: &mut Json, replayed: bool) {
    if replayed {
        meta.put("cloakroom/replayed", &true);
    }
}

pub fn error_mark(meta: &mut Json, error: &CallError, trace_id: &str) {
    meta.put("cloakroom/error", &details(error, Some(trace_id)));
}

fn resource(json: &mut Json, output: &Output, uri: &str, mime_type: &str) {
    json.key("contents").array(|json| {
        for part in &output.resources {
            json.item(|json| contents(json, part, uri, mime_type));
        }
        if output.resources.is_empty() {
            json.item(|json| {
                json.put("uri", uri);
                json.put("mimeType", or(mime_type, "application/json"));
                json.put("text", &output.structured);
            });
        }
    });
}

fn prompt(json: &mut Json, output: &Output, revision: Revision) {
    json.key("messages").array(|json| {
        for message in &output.messages {
            let Some(content) = &message.content else { continue };
            json.item(|json| {
                let role = if message.role() == Role::Assistant { "assistant" } else { "user" };
                json.put("role", role);
                json.key("content").object(|json| block(json, content, revision));
            });
        }
    });
}

/// `data` is a `cloakroom.v1.Completion`, or empty for no suggestions.
pub fn completion(json: &mut Json, data: &str) {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Completion {
        values: Vec<String>,
        has_more: bool,
    }
    let Completion { values, has_more } = serde_json::from_str(data).unwrap_or_default();
    json.key("completion").object(|json| {
        json.put("values", &values[..values.len().min(MAX_COMPLETIONS)]);
        json.put("hasMore", &(has_more || values.len() > MAX_COMPLETIONS));
    });
}

fn block(json: &mut Json, content: &Content, revision: Revision) {
    match &content.kind {
        None => text(json, ""),
        Some(Block::Text(words)) => text(json, words),
        Some(Block::Image(image)) => media(json, "image", image),
        Some(Block::Audio(audio)) => media(json, "audio", audio),
        // A client from before links would refuse the whole result.
        Some(Block::ResourceLink(link)) if revision < Revision::June2025 => {
            text(json, format!("{} <{}> {}", link.name, link.uri, link.description).trim());
        }
        Some(Block::ResourceLink(link)) => {
            json.put("type", "resource_link");
            json.put("uri", &link.uri);
            json.put("name", or(&link.name, &link.uri));
            json.put_unless_empty("description", &link.description);
            json.put_unless_empty("mimeType", &link.mime_type);
        }
        Some(Block::Resource(part)) => {
            json.put("type", "resource");
            json.key("resource").object(|json| contents(json, part, "", ""));
        }
    }
}

fn text(json: &mut Json, text: &str) {
    json.key("type").raw("\"text\"");
    json.put("text", text);
}

fn media(json: &mut Json, kind: &str, media: &Media) {
    json.put("type", kind);
    json.put("data", &BASE64_STANDARD.encode(&media.data));
    json.put("mimeType", &media.mime_type);
}

/// `uri` and `mime_type` stand in for those that the worker left unset.
fn contents(json: &mut Json, part: &ResourceContents, uri: &str, mime_type: &str) {
    json.put("uri", or(&part.uri, uri));
    json.put_unless_empty("mimeType", or(&part.mime_type, mime_type));
    match &part.body {
        Some(Body::Blob(blob)) => json.put("blob", &BASE64_STANDARD.encode(blob)),
        Some(Body::Text(text)) => json.put("text", text),
        None => json.put("text", ""),
    }
}

fn or<'a>(text: &'a str, fallback: &'a str) -> &'a str {
    if text.is_empty() { fallback } else { text }
}
