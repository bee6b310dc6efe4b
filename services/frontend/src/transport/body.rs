//! Reads a request's body, within limits of size, time and memory.

use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use http::StatusCode;
use http_body::Body as _;
use http_body_util::BodyExt;
use tokio::time::timeout;

use crate::{
    json::text::{VALUE_BYTES, count_values},
    protocol::{Capacity, Dispatcher, Fault, Share},
};

/// A body up to this size is never refused for want of memory.
const SMALL: usize = 64 * 1024;
/// How long the rest of a refused body is read.
const LINGER: Duration = Duration::from_secs(5);

/// The share accounts for a large body, and should be kept while its request is worked on.
pub async fn read(
    body: &mut Body,
    buffers: &Capacity,
    dispatcher: &Dispatcher,
) -> Result<(Bytes, Option<Share>), Fault> {
    let patience = dispatcher.frontend.config.http.transfer_timeout;
    timeout(patience, collect(body, buffers, dispatcher)).await.unwrap_or_else(|_| {
        let why = "The body took too long to arrive (`http.transfer_timeout`).";
        Err(Fault::refusal(StatusCode::REQUEST_TIMEOUT, why))
    })
}

async fn collect(
    body: &mut Body,
    buffers: &Capacity,
    dispatcher: &Dispatcher,
) -> Result<(Bytes, Option<Share>), Fault> {
    let limit = dispatcher.frontend.config.limits.request_bytes;
    let declared = body.size_hint().exact();
    if declared.is_some_and(|length| length > limit as u64) {
        return Err(Fault::too_large(limit));
    }
    let mut whole = Vec::new();
    let mut share: Option<Share> = None;
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|_| Fault::invalid_request("The body was cut short."))?;
        let Ok(chunk) = frame.into_data() else { continue };
        if chunk.len() <= SMALL && declared == Some(chunk.len() as u64) {
            return Ok((chunk, None));
        }
        let length = whole.len() + chunk.len();
        if length > limit {
            return Err(Fault::too_large(limit));
        }
        if length > SMALL {
            share = match share {
                Some(mut share) => share.grow(chunk.len()).then_some(share),
                None => buffers.take(length),
            };
            if share.is_none() {
                return Err(Fault::unavailable(&dispatcher.shed("limits.request_bytes")));
            }
        }
        whole.extend_from_slice(&chunk);
    }
    // Many small values take far more memory once they are parsed.
    if let Some(share) = &mut share
        && !share.grow(count_values(&whole).saturating_mul(VALUE_BYTES).min(limit))
    {
        return Err(Fault::unavailable(&dispatcher.shed("limits.request_bytes")));
    }
    Ok((whole.into(), share))
}

/// Reads on for a moment. Closing on unread bytes resets the connection, and a client that is
/// still sending would see that in place of the refusal.
pub fn discard(mut body: Body) {
    if body.is_end_stream() {
        return;
    }
    let rest = async move { while let Some(Ok(_)) = body.frame().await {} };
    tokio::spawn(timeout(LINGER, rest));
}
