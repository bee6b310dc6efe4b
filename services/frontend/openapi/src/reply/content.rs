//! The body of a reply that succeeded. It is shown as it is, whatever its schema promised.

use std::borrow::Cow;

use cloakroom_core::{error::CallError, output::Output};
use cloakroom_json::Syntax;
use cloakroom_proto::v1::{
    Content, Media, ResourceContents, content::Kind, resource_contents::Body,
};
use encoding_rs::{Encoding, UTF_8};
use http::{HeaderMap, header::CONTENT_TYPE};
use serde_json::Value;

use super::{Read, Reader};

/// An embedded resource must have a URI, and the service's address is not the caller's to know.
const BLOB_URI: &str = "urn:cloakroom:reply";
/// How the media types of records end. Records have members as JSON does.
const RECORDS: [&str; 12] = [
    "xml",
    "yaml",
    "toml",
    "csv",
    "separated-values",
    "urlencoded",
    "event-stream",
    "cbor",
    "msgpack",
    "protobuf",
    "bson",
    "avro",
];

/// Every result has data, since a client that was given an output schema insists on it.
pub fn nothing() -> Output {
    Output { structured: "{}".into(), ..Output::default() }
}

impl Reader<'_> {
    pub(super) fn content(&self, body: &[u8], media_type: &str, headers: &HeaderMap) -> Read {
        let Some(text) = text(body, media_type, headers) else {
            if self.codec.hides_results() && syntax(media_type) == Syntax::Data {
                return Err(may_hold_hidden());
            }
            return Ok(self.binary(body, media_type));
        };
        if text.trim().is_empty() && !media_type.starts_with("text/") || text.is_empty() {
            return Ok(nothing());
        }
        let is_nested = text.trim_start().starts_with(['{', '[']);
        // Go's server, for one, calls JSON `text/plain` unless it is told otherwise.
        let is_promised =
            media_type.contains("json") || (is_nested && self.route.replies.schema.is_some());
        if is_promised || (is_nested && self.codec.hides_results()) {
            let is_lines = ["ndjson", "jsonl"].iter().any(|word| media_type.contains(word));
            let whole = (!is_lines).then(|| self.json(text.as_bytes())).flatten();
            if let Some(output) = whole.or_else(|| self.json_lines(&text)) {
                return Ok(output);
            }
            if is_promised && self.codec.hides_results() && text.contains('{') {
                let cause =
                    "The service's reply is broken JSON, in which hidden fields cannot be found.";
                return Err(CallError::internal(cause));
            }
        }
        if self.codec.hidden_name_in(&text, syntax(media_type)) {
            return Err(may_hold_hidden());
        }
        Ok(self.json(Value::from(text).to_string().as_bytes()).unwrap_or_else(nothing))
    }

    fn json_lines(&self, text: &str) -> Option<Output> {
        let lines = Vec::from_iter(text.lines().filter(|line| !line.trim().is_empty()));
        self.json(format!("[{}]", lines.join(",")).as_bytes())
    }

    fn binary(&self, body: &[u8], media_type: &str) -> Output {
        let mime_type =
            if media_type.is_empty() { "application/octet-stream" } else { media_type }.into();
        let kind = match media_type.split('/').next() {
            Some("image") => Kind::Image(Media { data: body.to_vec().into(), mime_type }),
            Some("audio") => Kind::Audio(Media { data: body.to_vec().into(), mime_type }),
            _ => Kind::Resource(ResourceContents {
                uri: BLOB_URI.into(),
                mime_type,
                body: Some(Body::Blob(body.to_vec().into())),
            }),
        };
        let (mut output, block) = (nothing(), Content { kind: Some(kind) });
        self.codec.add_block(&mut output, block, self.call.arguments, self.is_untrusted());
        output
    }
}

fn syntax(media_type: &str) -> Syntax {
    if RECORDS.iter().any(|end| media_type.ends_with(end)) { Syntax::Data } else { Syntax::Prose }
}

fn may_hold_hidden() -> CallError {
    CallError::internal(
        "The service's reply may hold a hidden field, which can be taken only out of JSON.",
    )
}

/// `None` for a body that is not text.
fn text<'a>(body: &'a [u8], media_type: &str, headers: &HeaderMap) -> Option<Cow<'a, str>> {
    let is_labelled = media_type.starts_with("text/")
        || ["json", "/xml", "+xml", "yaml"].iter().any(|word| media_type.contains(word));
    if is_labelled || body.is_empty() {
        return Some(charset(headers).unwrap_or(UTF_8).decode(body).0);
    }
    let is_media = ["image/", "audio/", "video/", "application/pdf"]
        .iter()
        .any(|kind| media_type.starts_with(kind));
    let is_readable = |text: &&str| !text.contains(|c: char| c.is_control() && !c.is_whitespace());
    str::from_utf8(body).ok().filter(|_| !is_media).filter(is_readable).map(Cow::Borrowed)
}

fn charset(headers: &HeaderMap) -> Option<&'static Encoding> {
    let content_type = headers.get(CONTENT_TYPE)?.to_str().ok()?.to_ascii_lowercase();
    let label = content_type.split(';').find_map(|part| part.trim().strip_prefix("charset="))?;
    Encoding::for_label(label.trim_matches('"').as_bytes())
}
