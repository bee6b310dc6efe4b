//! Reads a JSON-RPC message in one pass, borrowing from its bytes.

use std::{borrow::Cow, fmt::Display, ops::Deref};

use cloakroom_core::json::{
    Document, Kind,
    text::{MAX_VALUES, has_too_many_values},
};
use serde::{
    Deserialize, Deserializer,
    de::{Error, IgnoredAny},
};
use serde_json::{Map, Value, value::RawValue};

use crate::{
    error::RpcError,
    id::is_id,
    response::{Responder, Response},
    revision::Capabilities,
    severity::Severity,
};

#[expect(clippy::large_enum_variant, reason = "a box would cost every request an allocation")]
pub enum Message<'a> {
    Request(Request<'a>),
    /// `notifications/cancelled`, with the id of the request to stop.
    Cancellation(&'a RawValue),
    /// Any other notification. A stateless server can ignore them all.
    Notification,
    /// An older client's response to a request of ours. `None`: it answered with an error.
    Answer {
        id: &'a RawValue,
        result: Option<&'a RawValue>,
    },
    Batch(Vec<&'a RawValue>),
}

pub struct Request<'a> {
    pub id: &'a RawValue,
    pub method: Text<'a>,
    pub params: Params<'a>,
}

/// The parameters of all methods. The rarer ones stay raw until their handler parses them.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", expecting = "an object", bound = "'de: 'a")]
pub struct Params<'a> {
    #[serde(rename = "_meta")]
    pub meta: Option<Meta<'a>>,
    pub name: Option<Text<'a>>,
    pub uri: Option<Text<'a>>,
    #[serde(deserialize_with = "arguments")]
    pub arguments: Option<Document>,
    #[serde(deserialize_with = "object")]
    pub input_responses: Option<Map<String, Value>>,
    pub request_state: Option<String>,
    pub cursor: Option<Text<'a>>,
    pub task_id: Option<Text<'a>>,
    #[serde(rename = "ref")]
    pub reference: Option<&'a RawValue>,
    pub argument: Option<&'a RawValue>,
    pub context: Option<&'a RawValue>,
    pub notifications: Option<&'a RawValue>,
    pub request_id: Option<&'a RawValue>,
    pub protocol_version: Option<Text<'a>>,
    pub capabilities: Option<Capabilities>,
    pub level: Option<Severity>,
}

#[derive(Default, Deserialize)]
#[serde(default, expecting = "an object", bound = "'de: 'a")]
pub struct Meta<'a> {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    pub version: Option<Text<'a>>,
    #[serde(rename = "io.modelcontextprotocol/clientCapabilities")]
    pub capabilities: Option<Capabilities>,
    #[serde(rename = "io.modelcontextprotocol/logLevel")]
    pub log_level: Option<Severity>,
    #[serde(rename = "progressToken")]
    pub progress_token: Option<&'a RawValue>,
    pub traceparent: Option<Text<'a>>,
    pub tracestate: Option<Text<'a>>,
    pub baggage: Option<Text<'a>>,
    #[serde(rename = "cloakroom/timeoutMs")]
    pub timeout_ms: Option<f64>,
    #[serde(rename = "cloakroom/idempotencyKey")]
    pub idempotency_key: Option<String>,
    #[serde(rename = "cloakroom/agent")]
    pub agent: Option<Text<'a>>,
    #[serde(rename = "cloakroom/turn")]
    pub turn: Option<String>,
    #[serde(rename = "cloakroom/untrusted")]
    pub untrusted: Option<bool>,
}

/// A string that is copied only if it has escapes. Serde always copies an `Option<Cow<str>>`.
#[derive(Deserialize)]
pub struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'a, P: Deserialize<'de>")]
struct Envelope<'a, P> {
    jsonrpc: Option<Text<'a>>,
    #[serde(default, deserialize_with = "even_if_null")]
    id: Option<&'a RawValue>,
    method: Option<Text<'a>>,
    params: Option<P>,
    #[serde(default, deserialize_with = "even_if_null")]
    result: Option<&'a RawValue>,
    error: Option<IgnoredAny>,
}

fn even_if_null<'de, D: Deserializer<'de>>(json: D) -> Result<Option<&'de RawValue>, D::Error> {
    Deserialize::deserialize(json).map(Some)
}

/// PHP and Lua write an empty object as `[]`.
pub fn object<'de, D: Deserializer<'de>>(json: D) -> Result<Option<Map<String, Value>>, D::Error> {
    match Value::deserialize(json)? {
        Value::Object(object) => Ok(Some(object)),
        Value::Array(items) if items.is_empty() => Ok(Some(Map::new())),
        Value::Null => Ok(None),
        _ => Err(Error::custom("expected an object")),
    }
}

fn arguments<'de, D: Deserializer<'de>>(json: D) -> Result<Option<Document>, D::Error> {
    match Option::<Document>::deserialize(json)? {
        Some(object) if object.root().kind() == Kind::Object => Ok(Some(object)),
        Some(other) if !other.root().is_object() => Err(Error::custom("expected an object")),
        _ => Ok(None),
    }
}

impl<'a> Message<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Response> {
        let text = str::from_utf8(bytes).map_err(RpcError::parse_error)?;
        if has_too_many_values(text) {
            return Self::diagnose(text, format!("more than {MAX_VALUES} JSON values"));
        }
        match text.trim_ascii_start().as_bytes().first() {
            Some(b'{') => match serde_json::from_str(text) {
                Ok(envelope) => Self::classify(envelope),
                Err(error) => Self::diagnose(text, error),
            },
            Some(b'[') => {
                Ok(Self::Batch(serde_json::from_str(text).map_err(RpcError::parse_error)?))
            }
            _ => {
                serde_json::from_str::<IgnoredAny>(text).map_err(RpcError::parse_error)?;
                Err(RpcError::invalid_request("A message must be a JSON object.").into())
            }
        }
    }

    /// Answers a request or a batch with `error`, without building its parameters. `None` for a
    /// notification or an answer, which may be what frees memory.
    pub fn refuse(bytes: &[u8], error: RpcError) -> Option<Response> {
        match serde_json::from_slice::<Envelope<IgnoredAny>>(bytes) {
            Ok(Envelope { id: None, .. } | Envelope { method: None, .. }) => None,
            Ok(Envelope { id, .. }) => Some(Responder::unversioned(id).error(error)),
            Err(_) => Some(error.into()),
        }
    }

    fn classify(envelope: Envelope<'a, Params<'a>>) -> Result<Self, Response> {
        let Envelope { jsonrpc, id, method, params, result, error } = envelope;
        let refuse = |why| Responder::unversioned(id).error(RpcError::invalid_request(why));
        if jsonrpc.as_deref() != Some("2.0") {
            return Err(refuse("`jsonrpc` must be \"2.0\"."));
        }
        if id.is_some_and(|id| !is_id(id)) {
            return Err(refuse("`id` must be an integer, or a string of at most 1 KiB."));
        }
        let params = params.unwrap_or_default();
        match (id, method) {
            (Some(id), Some(method)) => Ok(Self::Request(Request { id, method, params })),
            (None, Some(method)) => Ok(match (&*method, params.request_id) {
                ("notifications/cancelled", Some(id)) if is_id(id) => Self::Cancellation(id),
                _ => Self::Notification,
            }),
            (Some(id), None) if result.is_some() != error.is_some() => {
                Ok(Self::Answer { id, result })
            }
            _ => Err(refuse("A message needs a `method`, or else a `result` or an `error`.")),
        }
    }

    /// Parses a message again without its parameters, to tell a bad envelope from bad parameters.
    fn diagnose(text: &str, error: impl Display) -> Result<Self, Response> {
        serde_json::from_str::<IgnoredAny>(text).map_err(RpcError::parse_error)?;
        let envelope: Envelope<IgnoredAny> = serde_json::from_str(text)
            .map_err(|error| RpcError::invalid_request(format!("Invalid message: {error}.")))?;
        if envelope.id.is_none() && envelope.method.is_some() {
            return Ok(Self::Notification);
        }
        let error = RpcError::malformed_params(format!("Invalid params: {error}."));
        Err(Responder::unversioned(envelope.id).error(error))
    }
}

pub fn required<T>(value: Option<T>, name: &str) -> Result<T, RpcError> {
    value.ok_or_else(|| RpcError::invalid_params(format!("`params.{name}` is required.")))
}

/// Reads a required parameter that [`Params`] left raw.
pub fn read<'a, T: Deserialize<'a>>(json: Option<&'a RawValue>, name: &str) -> Result<T, RpcError> {
    serde_json::from_str(required(json, name)?.get())
        .map_err(|error| RpcError::invalid_params(format!("`params.{name}` is invalid: {error}.")))
}
