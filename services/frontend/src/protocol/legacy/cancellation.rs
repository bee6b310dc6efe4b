//! `notifications/cancelled`, which may reach another frontend than the call that it stops.

use std::{sync::Arc, time::Duration};

use serde_json::value::RawValue;
use tokio::time::sleep;

use super::{Session, mailbox};
use crate::{
    auth::Principal,
    protocol::{Arrival, Dispatcher, Exchange, Fault, Response},
    store::{Key, Store},
};

/// Most calls end sooner than this, and so never ask the store whether they were cancelled.
const HEAD_START: Duration = Duration::from_millis(100);

pub fn cancel(
    dispatcher: &Arc<Dispatcher>,
    arrival: &Arrival<'_>,
    request_id: &RawValue,
) -> Result<Exchange, Fault> {
    let frontend = dispatcher.frontend.clone();
    // Outside a session, a request id could be any client's.
    let Some(session) = arrival.ambient_terms(&frontend.keys)?.session else {
        return Ok(Response::accepted().into());
    };
    let principal = arrival.caller.principal.clone();
    let key = key(&frontend.store, &principal, &session, request_id.get());
    Ok(Exchange::quiet(async move {
        Some(Response::receipt(
            mailbox::post(&frontend, &principal, key, None, String::new()).await,
        ))
    })
    .outliving_connection(&dispatcher.frontend.detached))
}

/// Returns once the client has cancelled the request, even if it did so before this began.
pub async fn cancelled(store: &Store, principal: &Principal, session: &Session, request_id: &str) {
    sleep(HEAD_START).await;
    Box::pin(mailbox::receive(store, &key(store, principal, session, request_id))).await;
}

fn key(store: &Store, principal: &Principal, session: &Session, request_id: &str) -> Key {
    session.key(store, principal, "cancellation", &mailbox::address(request_id))
}
