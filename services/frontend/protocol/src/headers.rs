//! The HTTP headers that repeat parts of a request. A proxy may route on them, so they must match
//! the body.

use std::{borrow::Cow, time::Duration};

use base64::prelude::{BASE64_STANDARD, Engine};
use cloakroom_core::{
    json::{Document, Node},
    operation::Operation,
};
use http::{HeaderMap, HeaderName, header::AsHeaderName};
use serde_json::Value;

use crate::{error::RpcError, message::Request};

pub static VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");
pub static SESSION: HeaderName = HeaderName::from_static("mcp-session-id");
static METHOD: HeaderName = HeaderName::from_static("mcp-method");
static NAME: HeaderName = HeaderName::from_static("mcp-name");
pub static AGENT: HeaderName = HeaderName::from_static("cloakroom-agent");
pub static IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");
pub static TIMEOUT: HeaderName = HeaderName::from_static("grpc-timeout");
pub static TRACE: [HeaderName; 3] = [
    HeaderName::from_static("traceparent"),
    HeaderName::from_static("tracestate"),
    HeaderName::from_static("baggage"),
];

/// A header that may appear once, in visible ASCII.
pub fn single<N>(headers: &HeaderMap, name: N) -> Result<Option<&str>, RpcError>
where
    N: AsHeaderName + Copy + std::fmt::Display,
{
    let mut values = headers.get_all(name).iter();
    match (values.next().map(|value| value.to_str()), values.next()) {
        (None, _) => Ok(None),
        (Some(Ok(value)), None) => Ok(Some(value)),
        _ => Err(RpcError::header_mismatch(format!(
            "The header `{name}` must appear once, in visible ASCII."
        ))),
    }
}

/// Checks `Mcp-Method` and `Mcp-Name`.
pub fn check_routing(headers: &HeaderMap, request: &Request<'_>) -> Result<(), RpcError> {
    let params = &request.params;
    if single(headers, &METHOD)? != Some(&*request.method) {
        return Err(mismatch("Mcp-Method", "`method`"));
    }
    let (named, source) = match &*request.method {
        "tools/call" | "prompts/get" => (&params.name, "`params.name`"),
        "resources/read" => (&params.uri, "`params.uri`"),
        "tasks/get" | "tasks/update" | "tasks/cancel" => (&params.task_id, "`params.taskId`"),
        _ => return Ok(()),
    };
    if decoded(headers, &NAME)?.as_deref() != named.as_deref() {
        return Err(mismatch("Mcp-Name", source));
    }
    Ok(())
}

/// Checks the `Mcp-Param-*` headers of arguments marked `x-mcp-header`.
pub fn check_arguments(
    headers: &HeaderMap,
    tool: &Operation,
    arguments: &Document,
) -> Result<(), RpcError> {
    for (argument, suffix) in &tool.signature.headers {
        let name = format!("Mcp-Param-{suffix}");
        let value = arguments.root().get(argument).map(Node::to_value);
        let agree = match (decoded(headers, name.as_str())?, &value) {
            (header, None | Some(Value::Null)) => header.is_none(),
            (Some(header), Some(Value::String(text))) => header == **text,
            (Some(header), Some(Value::Bool(flag))) => header.parse() == Ok(*flag),
            (Some(header), Some(Value::Number(number))) => header.parse().ok() == number.as_f64(),
            _ => false,
        };
        if !agree {
            return Err(mismatch(&name, &format!("the argument `{argument}`")));
        }
    }
    Ok(())
}

pub fn mismatch(header: &str, source: &str) -> RpcError {
    RpcError::header_mismatch(format!("The header `{header}` must repeat {source}."))
}

/// Decodes the `=?base64?…?=` form, used for values that are not valid in a header.
fn decoded<N>(headers: &HeaderMap, name: N) -> Result<Option<Cow<'_, str>>, RpcError>
where
    N: AsHeaderName + Copy + std::fmt::Display,
{
    let Some(value) = single(headers, name)? else { return Ok(None) };
    let Some(encoded) = value.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?="))
    else {
        return Ok(Some(value.into()));
    };
    match BASE64_STANDARD.decode(encoded).map(String::from_utf8) {
        Ok(Ok(text)) => Ok(Some(text.into())),
        _ => Err(RpcError::header_mismatch(format!("The header `{name}` is not Base64 of UTF-8."))),
    }
}

pub fn timeout(value: &str) -> Result<Duration, RpcError> {
    cloakroom_proto::timeout::parse(value).ok_or_else(|| {
        RpcError::header_mismatch("The header `grpc-timeout` must look like `300m` or `5S`.")
    })
}
