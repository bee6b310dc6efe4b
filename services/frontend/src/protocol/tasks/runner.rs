//! Runs a task's call under a lease, and records how it ends.

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use tokio::{sync::mpsc, time::sleep};

use super::{record::Record, task::Task, view};
use crate::{
    arguments,
    catalog::Effect,
    error::{CallError, Code},
    pipeline::{Call, Reply},
    protocol::{Dispatcher, Response, capacity::Seat, results::Wording},
    schema::KeySource,
    time::Timestamp,
};

/// How long a call may run without reporting progress before it becomes a task.
const PATIENCE: Duration = Duration::from_secs(2);
/// How often the lease is renewed, which is also when a cancellation is noticed.
const HEARTBEAT: Duration = Duration::from_millis(500);
/// How often the end of a round is offered to a store that is away.
const SAVE_ATTEMPTS: usize = 20;
/// Marks an idempotency key that we made up, and so that the client does not have.
const OUR_KEY: &str = "cloakroom-task-";

type Round = BoxFuture<'static, Result<Reply, CallError>>;

/// Answers a quick call as any other, so that it asks its questions and is refused without a task.
/// A call becomes one when its worker first reports progress, or is slow.
pub async fn call(dispatcher: Arc<Dispatcher>, mut call: Call, wording: Wording) -> Response {
    let seat = match dispatcher.admit(&call.caller.principal) {
        Ok(seat) => seat,
        Err(full) => return wording.failed(&full),
    };
    if needs_key(&call) {
        call.hints.idempotency_key = Some(format!("{OUR_KEY}{:032x}", rand::random::<u128>()));
    }
    let (record, caller) = (Record::new(&call, Timestamp::now()), call.caller.clone());
    let (sender, mut notices) = mpsc::channel(1);
    call.notices = Some(sender);
    let mut round = round(dispatcher.clone(), call, seat, false);
    tokio::select! {
        biased;
        reply = &mut round => match notices.try_recv() {
            Ok(_) => round = Box::pin(std::future::ready(reply)),
            Err(_) => return wording.reply(&reply),
        },
        Some(_) = notices.recv() => {}
        () = sleep(PATIENCE) => {}
    }
    let mut task = Task::new(dispatcher, caller, record);
    match task.save(true).await {
        Ok(true) => {
            let created = view::created(&task, &wording.responder);
            spawn(task, round);
            created
        }
        // With nowhere to keep a task, the call is still good for an answer.
        Ok(false) | Err(_) => wording.reply(&round.await),
    }
}

/// A STATE write may come without a key, but could not be resumed safely without one.
fn needs_key(call: &Call) -> bool {
    call.operation.effect == Effect::State
        && matches!(call.operation.shape.key, KeySource::Argument { .. })
        && call.hints.idempotency_key.is_none()
        && !arguments::has_key(&call.arguments)
}

/// `resumed` says that an earlier attempt may have taken effect.
pub fn round(dispatcher: Arc<Dispatcher>, call: Call, seat: Seat, resumed: bool) -> Round {
    let our_key = call.hints.idempotency_key.clone().filter(|key| key.starts_with(OUR_KEY));
    let may_have_written = move |error: &CallError| match error.code {
        Code::Unavailable | Code::DeadlineExceeded | Code::OutcomeUnknown => true,
        _ => resumed && error.retryable,
    };
    Box::pin(async move {
        match (dispatcher.run_admitted(&call, seat).await, our_key) {
            // The pipeline's advice to repeat the call assumes that the client has the key.
            (Err(error), Some(key)) if may_have_written(&error) => {
                let advice = format!("Repeat the call with `idempotency_key` set to \"{key}\".");
                Err(CallError { advice, retryable: false, retry_after: None, ..error })
            }
            (reply, _) => reply,
        }
    })
}

/// `task` must have just been saved with its lease.
pub fn spawn(task: Task, round: Round) {
    task.dispatcher.frontend.detached.clone().spawn(attend(task, round));
}

async fn attend(mut task: Task, round: Round) {
    let reply = tokio::select! {
        reply = round => reply,
        () = lose_lease(&task) => return,
    };
    if reply.is_err() && task.dispatcher.aborting.is_cancelled() {
        // The next poll resumes it on another frontend.
        let _ = task.hold(false).await;
        return;
    }
    task.record.settle(reply);
    for _ in 0..SAVE_ATTEMPTS {
        if task.save(false).await.is_ok() {
            return;
        }
        sleep(HEARTBEAT).await;
    }
    tracing::warn!(tool = task.record.tool, "cannot record a task's result; a poll will resume it");
}

/// Renews the lease until the task is cancelled or taken over.
async fn lose_lease(task: &Task) {
    loop {
        sleep(HEARTBEAT).await;
        if task.hold(true).await == Ok(false) {
            return;
        }
    }
}
