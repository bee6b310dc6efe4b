//! Reads an answer from JSON or an event stream, and tells success from failure.

use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use http::{HeaderValue, StatusCode, header};
use http_body_util::{BodyExt, Limited, combinators::BoxBody};
use hyper::body::Incoming;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;
use sse_stream::SseStream;

use super::{Failure, SESSION_ID};

const MAX_REPLY_BYTES: usize = 64 << 20;

/// How long a stream may stay open after its answer before its connection is given up.
const STREAM_END: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub struct Reply {
    status: StatusCode,
    retry_after: Option<Duration>,
    pub(super) session: Option<HeaderValue>,
    /// The JSON-RPC response, left unparsed because most callers need little of it.
    message: Bytes,
}

#[derive(Deserialize)]
struct Response<T> {
    result: Option<T>,
    error: Option<RpcError>,
}

#[derive(Deserialize)]
struct RpcError {
    code: i64,
    #[serde(default)]
    message: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Verdict {
    is_error: Option<bool>,
    result_type: Option<String>,
}

pub(super) async fn read(response: http::Response<Incoming>) -> Result<Reply, Failure> {
    let (mut head, body) = response.into_parts();
    let text = |name| head.headers.get(name).and_then(|value| value.to_str().ok());
    let streamed = text(header::CONTENT_TYPE).is_some_and(|t| t.starts_with("text/event-stream"));
    let retry_after = text(header::RETRY_AFTER).and_then(|seconds| seconds.parse().ok());

    let body = bounded(body);
    let message = match streamed {
        true => answer_in(SseStream::new(body)).await?,
        false => body.collect().await.map_err(Failure::disconnected)?.to_bytes(),
    };
    Ok(Reply {
        status: head.status,
        retry_after: retry_after.map(Duration::from_secs),
        session: head.headers.remove(SESSION_ID),
        message,
    })
}

fn bounded(body: Incoming) -> BoxBody<Bytes, std::io::Error> {
    Limited::new(body, MAX_REPLY_BYTES).map_err(std::io::Error::other).boxed()
}

/// Skips notifications and the server's own requests.
async fn answer_in(
    mut events: SseStream<BoxBody<Bytes, std::io::Error>>,
) -> Result<Bytes, Failure> {
    while let Some(event) = events.next().await {
        let Some(data) = event.map_err(Failure::disconnected)?.data else { continue };
        let response = serde_json::from_str::<Response<IgnoredAny>>(&data);
        if response.is_ok_and(|response| response.result.is_some() || response.error.is_some()) {
            // An HTTP/1.1 connection can be used again only once its stream has ended.
            let _ = tokio::time::timeout(STREAM_END, events.count()).await;
            return Ok(data.into());
        }
    }
    Err(Failure::disconnected(std::io::Error::other("the event stream ended with no answer")))
}

impl Reply {
    /// Fails unless the HTTP status is a success.
    pub(super) fn accepted(self) -> Result<Self, Failure> {
        if self.status.is_success() {
            return Ok(self);
        }
        let text = match serde_json::from_slice::<Response<IgnoredAny>>(&self.message) {
            Ok(Response { error: Some(error), .. }) => {
                format!("{} ({})", error.message, error.code)
            }
            _ if self.message.is_empty() => self.status.to_string(),
            _ => String::from_utf8_lossy(&self.message).into_owned(),
        };
        Err(Failure::http(self.status, &text, self.retry_after))
    }

    /// Fails unless the message is a complete result that is not a tool error.
    pub(super) fn checked(self) -> Result<Self, Failure> {
        let verdict: Verdict = self.result()?;
        if verdict.is_error == Some(true) {
            return Err(tool_error(&self.result()?));
        }
        match verdict.result_type.as_deref() {
            None | Some("complete") => Ok(self),
            Some(other) => Err(Failure::new(other, "The server did not finish the call.")),
        }
    }

    pub fn result<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Failure> {
        match serde_json::from_slice(&self.message).map_err(Failure::bad_reply)? {
            Response { error: Some(RpcError { code, message }), .. } => {
                Err(Failure::new(&format!("rpc_{code}"), message))
            }
            Response { result: Some(result), .. } => Ok(result),
            _ => Err(Failure::bad_reply("The response has neither a result nor an error.")),
        }
    }

    pub fn structured<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Failure> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct ToolResult<T> {
            structured_content: T,
        }
        Ok(self.result::<ToolResult<T>>()?.structured_content)
    }
}

fn tool_error(result: &Value) -> Failure {
    let details = &result["_meta"]["cloakroom/error"];
    Failure::tool(
        details["code"].as_str().unwrap_or("tool_error"),
        result["content"][0]["text"].as_str().unwrap_or_default(),
        details["retryable"] == true,
        details["retryAfterMs"].as_u64().map(Duration::from_millis),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn checked(message: &'static str) -> Result<Reply, Failure> {
        let status = StatusCode::OK;
        Reply { status, retry_after: None, session: None, message: message.into() }.checked()
    }

    #[test]
    fn only_a_complete_result_is_a_success() {
        assert!(checked(r#"{"result":{"resultType":"complete","isError":false}}"#).is_ok());
        for (message, code) in [
            (r#"{"result":{"isError":true}}"#, "tool_error"),
            (r#"{"result":{"resultType":"input_required"}}"#, "input_required"),
            (r#"{"error":{"code":-32602,"message":"no"}}"#, "rpc_-32602"),
            (r#"{"result":null}"#, "bad_reply"),
            ("<html>", "bad_reply"),
            ("", "bad_reply"),
        ] {
            assert_eq!(checked(message).unwrap_err().code, code, "{message}");
        }
    }
}
