//! JSON-RPC batches, which only 2025-03-26 has.

use std::sync::Arc;

use futures_util::future::join_all;
use http::StatusCode;
use serde_json::value::RawValue;

use crate::protocol::{
    Arrival, Dispatcher, Exchange, Fault, Message, Response, Step, exchange::Outbox, headers,
    response::Responder, revision::Revision,
};

const MAX_MESSAGES: usize = 100;

/// The messages run together, and the responses come as one array in the same order.
pub fn batch(
    dispatcher: &Arc<Dispatcher>,
    arrival: &Arrival<'_>,
    messages: &[&RawValue],
) -> Result<Exchange, Fault> {
    if arrival.ambient_terms(&dispatcher.frontend.keys)?.revision != Revision::March2025 {
        return Err(Fault::invalid_request("Only MCP 2025-03-26 has batches."));
    }
    if !(1..=MAX_MESSAGES).contains(&messages.len()) {
        return Err(Fault::invalid_request(format!("A batch holds 1 to {MAX_MESSAGES} messages.")));
    }
    // Under one key, the second of two equal calls would be taken for a retry of the first.
    if arrival.header(&headers::IDEMPOTENCY_KEY)?.is_some() {
        return Err(Fault::invalid_request("In a batch, give each call its own key in `_meta`."));
    }
    let start = |message: &&RawValue| match Message::parse(message.get().as_bytes()) {
        Ok(Message::Batch(_)) => {
            Response::from(Fault::invalid_request("Batches do not nest.")).into()
        }
        Ok(Message::Request(request)) if &*request.method == "initialize" => {
            let fault = Fault::invalid_request("`initialize` cannot be part of a batch.");
            Responder::unversioned(Some(request.id)).fault(fault).into()
        }
        Ok(message) => dispatcher.dispatch(message, arrival),
        Err(refusal) => refusal.into(),
    };
    let exchanges: Vec<Exchange> = messages.iter().map(start).collect();
    Ok(Exchange::talking(|outbox| async move {
        let bodies = join_all(exchanges.into_iter().map(|one| finish(one, &outbox))).await;
        let bodies: Vec<_> = bodies.into_iter().flatten().collect();
        Some(match bodies.is_empty() {
            true => Response::accepted(),
            false => Response::new(StatusCode::OK, [b"[", &*bodies.join(&b','), b"]"].concat()),
        })
    }))
}

async fn finish(mut exchange: Exchange, outbox: &Outbox) -> Option<Vec<u8>> {
    loop {
        match exchange.next().await {
            Step::Message(message) => outbox.send(message).await.ok()?,
            Step::End(response) => return Some(response?.body).filter(|body| !body.is_empty()),
        }
    }
}
