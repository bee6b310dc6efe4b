//! `/mcp`: Streamable HTTP.

use std::{sync::Arc, time::Duration};

use axum::{
    body::Body,
    extract::Request,
    response::{IntoResponse, Response},
};
use http::{HeaderMap, HeaderValue, Method, StatusCode, header, request::Parts};
use tokio::time::{Instant, timeout};

use super::{body, events, guard::Guard};
use crate::{
    error::BACKOFF,
    protocol::{
        self, Arrival, Capacity, Dispatcher, Exchange, Fault, Message, Step, headers, legacy,
    },
};

/// How long a reply may be silent before it turns into a stream, which proxies leave open.
const PATIENCE: Duration = Duration::from_secs(3);

pub const PATHS: [&str; 2] = ["/mcp", "/mcp/"];

pub struct Endpoint {
    pub dispatcher: Arc<Dispatcher>,
    pub guard: Arc<Guard>,
    /// The bytes of large bodies, on all threads.
    pub buffers: Capacity,
}

impl Endpoint {
    pub async fn serve(&self, request: Request) -> Response {
        let (request, mut body) = request.into_parts();
        let response = self.try_serve(request, &mut body).await;
        let response = response.unwrap_or_else(|fault| self.plain(fault.into()));
        if !response.status().is_success() && response.status() != StatusCode::REQUEST_TIMEOUT {
            body::discard(body);
        }
        response
    }

    async fn try_serve(&self, request: Parts, body: &mut Body) -> Result<Response, Fault> {
        let at = Instant::now();
        self.guard.check(&request)?;
        let authorization = request.headers.get(header::AUTHORIZATION);
        let caller = match self.dispatcher.frontend.authenticator.authenticate(authorization).await
        {
            Ok(caller) => caller,
            Err(challenge) => return Ok(challenge.into_response()),
        };
        let can_stream = accepts_events(&request.headers);
        let arrival = Arrival {
            caller: &caller,
            headers: Some(&request.headers),
            session_id: headers::single(&request.headers, &headers::SESSION)?,
            can_stream,
            at,
        };
        match request.method {
            Method::POST => {
                require_json(&request.headers)?;
                let (bytes, share) = body::read(body, &self.buffers, &self.dispatcher).await?;
                let exchange = match Message::parse(&bytes) {
                    Ok(message) => self.dispatcher.dispatch(message, &arrival).holding(share),
                    Err(refusal) => return Ok(self.plain(refusal)),
                };
                // Lets the connection reuse its read buffer, which both point into.
                drop((bytes, request));
                Ok(self.carry(exchange, can_stream).await)
            }
            Method::GET if arrival.session_id.is_some() => {
                Ok(self.carry(legacy::stream(&self.dispatcher, &arrival)?, true).await)
            }
            // That includes DELETE: a session is a signed value, with nothing to end.
            _ => Err(Fault::refusal(StatusCode::METHOD_NOT_ALLOWED, "Send MCP messages by POST.")),
        }
    }

    /// Answers with plain JSON, unless there is something to say first or the wait grows long.
    async fn carry(&self, mut exchange: Exchange, can_stream: bool) -> Response {
        let first = match timeout(PATIENCE, exchange.next()).await {
            Ok(step) => Some(step),
            Err(_) if can_stream => None,
            Err(_) => Some(exchange.next().await),
        };
        let first = match first {
            Some(Step::End(Some(response))) => return self.plain(response),
            Some(Step::Message(message)) => Some(message),
            Some(Step::End(None)) | None => None,
        };
        events::stream(exchange, first, &self.dispatcher.frontend.config.http)
    }

    fn plain(&self, reply: protocol::Response) -> Response {
        let has_body = !reply.body.is_empty();
        let mut response = Response::new(Body::from(reply.body));
        *response.status_mut() = reply.status;
        let all = response.headers_mut();
        if has_body {
            all.insert(
                header::CONTENT_TYPE,
                const { HeaderValue::from_static("application/json") },
            );
        }
        if let Some(id) = reply.session_id.and_then(|id| id.try_into().ok()) {
            all.insert(&headers::SESSION, id);
        }
        if !reply.scopes.is_empty() {
            let challenge = self.dispatcher.frontend.authenticator.scope_challenge(&reply.scopes);
            all.insert(header::WWW_AUTHENTICATE, challenge);
        }
        if reply.status == StatusCode::SERVICE_UNAVAILABLE {
            all.insert(header::RETRY_AFTER, BACKOFF.as_secs().into());
        }
        if reply.status == StatusCode::METHOD_NOT_ALLOWED {
            all.insert(header::ALLOW, HeaderValue::from_static("POST"));
        }
        response
    }
}

/// A page can post other types without a preflight, so this also stops forged requests.
fn require_json(headers: &HeaderMap) -> Result<(), Fault> {
    let value = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    if value.is_some_and(|value| media_type(value).eq_ignore_ascii_case("application/json")) {
        return Ok(());
    }
    let why = "`Content-Type` must be `application/json`.";
    Err(Fault::refusal(StatusCode::UNSUPPORTED_MEDIA_TYPE, why))
}

fn accepts_events(headers: &HeaderMap) -> bool {
    let values = headers.get_all(header::ACCEPT).iter().filter_map(|value| value.to_str().ok());
    let mut ranges = values.flat_map(|value| value.split(',')).map(media_type).peekable();
    let covers_events = |range: &str| {
        ["text/event-stream", "text/*", "*/*"].iter().any(|known| known.eq_ignore_ascii_case(range))
    };
    ranges.peek().is_none() || ranges.any(covers_events)
}

fn media_type(value: &str) -> &str {
    value.split_once(';').map_or(value, |(name, _)| name).trim_ascii()
}
