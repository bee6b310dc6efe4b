//! Content blocks and resource contents, from MCP's JSON form.

use std::borrow::Cow;

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};
use bytes::Bytes;
use cloakroom_core::{json::Document, limits::Limits, output::is_inert};
use cloakroom_proto::v1::{
    Content, Media, ResourceContents, ResourceLink, content::Kind, resource_contents::Body,
};
use serde::Deserialize;
use serde_json::{Map, Value};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// Any block, or a resource's contents. Some servers write null for what they leave out.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Block<'a> {
    #[serde(rename = "type", borrow)]
    kind: Option<Cow<'a, str>>,
    pub text: Option<String>,
    #[serde(alias = "blob")]
    data: Option<String>,
    mime_type: Option<String>,
    uri: Option<String>,
    name: Option<String>,
    description: Option<String>,
    #[serde(borrow)]
    resource: Option<Box<Block<'a>>>,
    annotations: Option<Document>,
}

impl Block<'_> {
    /// As JSON. Only what MCP defines is kept, so that they have no room for an instruction.
    pub fn annotations(&self) -> Option<String> {
        let is_role = |role: &Value| role == "user" || role == "assistant";
        let is_defined = |(name, value): &(&String, &Value)| match (name.as_str(), value) {
            ("audience", Value::Array(roles)) => roles.len() <= 2 && roles.iter().all(is_role),
            ("priority", _) => value.as_f64().is_some_and(|it| (0.0..=1.0).contains(&it)),
            ("lastModified", Value::String(time)) => is_inert(time.as_bytes()),
            _ => false,
        };
        let given = self.annotations.as_ref()?.to_map();
        let kept = given.iter().filter(is_defined);
        let kept = Map::from_iter(kept.map(|(name, value)| (name.clone(), value.clone())));
        (!kept.is_empty()).then(|| Value::Object(kept).to_string())
    }

    /// The error says why it cannot be passed on.
    pub fn into_content(self, limits: &Limits) -> Result<Content, String> {
        let mime_type = self.mime_type.unwrap_or_default();
        let kind = match (self.kind.as_deref(), self.resource) {
            (Some("text"), _) => Kind::Text(self.text.unwrap_or_default()),
            (Some("image"), _) => {
                Kind::Image(Media { data: binary(self.data, limits)?, mime_type })
            }
            (Some("audio"), _) => {
                Kind::Audio(Media { data: binary(self.data, limits)?, mime_type })
            }
            (Some("resource"), Some(inner)) => Kind::Resource(inner.into_contents(limits)?),
            (Some("resource_link"), _) => Kind::ResourceLink(ResourceLink {
                uri: self.uri.unwrap_or_default(),
                name: self.name.unwrap_or_default(),
                description: self.description.unwrap_or_default(),
                mime_type,
            }),
            _ => return Err("a block is of a type that MCP does not define".into()),
        };
        Ok(Content { kind: Some(kind) })
    }

    pub fn into_contents(self, limits: &Limits) -> Result<ResourceContents, String> {
        let body = match self.data {
            None => Body::Text(self.text.unwrap_or_default()),
            blob => Body::Blob(binary(blob, limits)?),
        };
        let (uri, mime_type) = (self.uri.unwrap_or_default(), self.mime_type.unwrap_or_default());
        Ok(ResourceContents { uri, mime_type, body: Some(body) })
    }
}

fn binary(base64: Option<String>, limits: &Limits) -> Result<Bytes, String> {
    let data = BASE64.decode(base64.unwrap_or_default().trim());
    let data = data.map_err(|_| "binary content is not valid base64")?;
    let (bytes, limit) = (data.len(), limits.binary_bytes);
    if bytes > limit {
        return Err(format!(
            "{bytes} bytes of binary content are over the limit of {limit} (limits.binary_bytes)"
        ));
    }
    Ok(data.into())
}
