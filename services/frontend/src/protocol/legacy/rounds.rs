//! Runs all the rounds of a call within one request, so that workers cannot tell revisions apart.

use std::sync::Arc;

use serde_json::Map;
use tokio::time::Instant;

use super::{Session, cancellation::cancelled, preferences::Preferences, questions::Interview};
use crate::{
    builtin::Builtin,
    catalog::Backend,
    error::CallError,
    pipeline::{Call, Reply, Resumption},
    protocol::{
        Dispatcher,
        exchange::{Exchange, Outbox},
        notices::Wanted,
        results::Wording,
    },
};

/// A worker may ask again without asking anything, which must not go on for ever.
const MAX_ROUNDS: usize = 32;

/// `streams` says whether the call can have notices, and they can reach the client.
pub fn call(
    dispatcher: Arc<Dispatcher>,
    session: Option<Session>,
    call: Call,
    wording: Wording,
    mut wanted: Wanted,
    streams: bool,
) -> Exchange {
    let detached = dispatcher.frontend.detached.clone();
    let exchange = Exchange::talking(|outbox| async move {
        let (store, caller) = (&dispatcher.frontend.store, call.caller.clone());
        let Some(session) = &session else {
            return Some(wording.reply(&rounds(&dispatcher, None, call, wanted, &outbox).await));
        };
        if streams {
            // A call does not fail for want of its log level.
            let key = Preferences::key(store, &caller.principal, session);
            let load = tokio::time::timeout_at(call.deadline(), Preferences::load(store, &key));
            let preferences = Box::pin(load).await.ok().and_then(Result::ok);
            wanted.log_level = Some(preferences.unwrap_or_default().severity());
        }
        tokio::select! {
            biased;
            reply = rounds(&dispatcher, Some(session), call, wanted, &outbox) => {
                Some(wording.reply(&reply))
            }
            () = cancelled(store, &caller.principal, session, &wording.responder.id) => None,
        }
    });
    // In these revisions, a disconnect is not a cancellation.
    exchange.outliving_connection(&detached)
}

async fn rounds(
    dispatcher: &Dispatcher,
    session: Option<&Session>,
    mut call: Call,
    mut wanted: Wanted,
    outbox: &Outbox,
) -> Result<Reply, CallError> {
    for _ in 0..MAX_ROUNDS {
        let questions = match wanted.relay(dispatcher, call.clone(), outbox).await? {
            Reply::NeedsInput(questions) => questions,
            done => return Ok(done),
        };
        let answers = match session {
            Some(session) => {
                let principal = &call.caller.principal;
                let interview = Interview { dispatcher, principal, session, outbox };
                Box::pin(interview.ask(&questions))
                    .await
                    .map_err(|error| unanswered(&call, error))?
            }
            // It declared no abilities, so the round has state and no questions.
            None => Map::new(),
        };
        call.resumption = Resumption { state: Some(questions.state), answers };
        // The time that a person took is not the worker's to pay for.
        call.arrived = Instant::now();
        call.trace = call.trace.child();
    }
    Err(CallError::internal(format!("The worker still asked for input after {MAX_ROUNDS} rounds.")))
}

/// A call has done nothing while it asks, and may simply be repeated. A program may have written.
fn unanswered(call: &Call, error: CallError) -> CallError {
    if !matches!(call.operation.backend, Backend::Builtin(Builtin::RunCode)) {
        return error;
    }
    let advice = "The program's earlier writes stand. Repeat it only under the `idempotency_key` \
        that it had; otherwise look, then run what is left.";
    CallError { advice: advice.into(), retryable: false, retry_after: None, ..error }
}
