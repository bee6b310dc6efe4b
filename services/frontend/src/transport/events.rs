//! Carries an exchange as server-sent events.

use std::{convert::Infallible, time::Duration};

use axum::{
    body::Body,
    response::{IntoResponse, Response},
};
use bytes::Bytes;
use tokio::{sync::mpsc, time::timeout};
use tokio_stream::{StreamExt, wrappers::ReceiverStream};

use super::Config;
use crate::protocol::{Exchange, Step};

const COMMENT: Bytes = Bytes::from_static(b":\n\n");

/// Starts with `first`, or with a comment so that every proxy on the way sends its headers.
pub fn stream(exchange: Exchange, first: Option<Vec<u8>>, config: &Config) -> Response {
    let (sender, events) = mpsc::channel(1);
    // In a task of its own, a call still ends by its deadline if its client stops reading.
    tokio::spawn(pump(exchange, sender, config.heartbeat, config.transfer_timeout));
    let first = tokio_stream::once(first.map_or(COMMENT, |message| event(&message)));
    let events = first.chain(ReceiverStream::new(events)).map(Ok::<_, Infallible>);
    let headers = [
        ("content-type", "text/event-stream"),
        ("cache-control", "no-cache, no-transform"),
        ("x-accel-buffering", "no"),
    ];
    (headers, Body::from_stream(events)).into_response()
}

async fn pump(
    mut exchange: Exchange,
    events: mpsc::Sender<Bytes>,
    heartbeat: Duration,
    patience: Duration,
) {
    loop {
        let step = tokio::select! {
            step = timeout(heartbeat, exchange.next()) => step,
            () = events.closed() => return,
        };
        let (next, last) = match step {
            Ok(Step::Message(message)) => (event(&message), false),
            Ok(Step::End(Some(response))) if !response.body.is_empty() => {
                (event(&response.body), true)
            }
            Ok(Step::End(_)) => return,
            Err(_) => (COMMENT, false),
        };
        if events.send_timeout(next, patience).await.is_err() || last {
            return;
        }
    }
}

/// An empty message only opens the stream.
fn event(message: &[u8]) -> Bytes {
    if message.is_empty() {
        return COMMENT;
    }
    [b"event: message\ndata: ", message, b"\n\n"].concat().into()
}
