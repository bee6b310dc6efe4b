//! An ACTION: claim the key and lock its handles, call, then settle the claim.

use std::{sync::Arc, time::Duration};

use cloakroom_core::{
    error::{CallError, Code},
    operation::{Answer, Attempt},
    time::{Timestamp, latest_start},
};
use cloakroom_store::{Kind, Outcome};
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::sync::CancellationToken;

use super::{
    COMMIT_GRACE, Reply,
    admit::Admitted,
    approval::{Gate, Verdict},
    attempt::{self, worker_key},
    claim::{self, Claim, Ending, Lock, Origin, Step, View},
    handles::conclude,
    record::{ACTION_RECORD_TTL, IntentRecord, lift_quota},
    rounds,
    settle::{Quota, Settlement},
    snapshot::Snapshot,
};

pub const REPEAT_UNCHANGED: &str =
    "Repeat the very same call, with the same key, to find out. A new key could do it twice.";

/// How long to keep trying to record an outcome while the store is down. After that it is in doubt.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(20);
/// How long the caller waits for the outcome to be recorded, if its deadline allows.
const CALLER_WAIT: Duration = Duration::from_secs(5);
/// How much of its arguments a claim keeps, for the operator who may have to settle it.
const ARGUMENT_BYTES_KEPT: usize = 4096;

pub async fn run(
    admitted: &Admitted<'_>,
    abandoned: Option<&CancellationToken>,
) -> Result<Reply, CallError> {
    let Admitted { pipeline, deadline, .. } = *admitted;
    let operation = admitted.operation();
    let (mut gate, mut meters) = (Gate::new(admitted), admitted.meters());
    let mut pause = Duration::from_millis(4);
    let mut waited = false;
    loop {
        let mut snapshot = Snapshot::read(admitted, &meters, &gate).await?;
        meters.clear();
        let intent =
            &snapshot.intent_id.ok_or_else(|| CallError::internal("An ACTION has no key."))?;
        let view = view(admitted, intent, &snapshot)?;
        if let Some(record) = &view.record.value
            && let Some(reply) = record.replay(&admitted.identity)?
        {
            return Ok(reply);
        }
        if abandoned.is_some_and(CancellationToken::is_cancelled) {
            return Err(CallError::unavailable("The caller went away before the call began."));
        }

        let mut commit = admitted.commit();
        let attempt = match view.next(operation.idempotent) {
            Step::Begin
                if waited && Instant::now() > latest_start(admitted.call.arrived, deadline) =>
            {
                let cause = "An earlier attempt had no effect, and waiting for it left too little time for this one.";
                return Err(CallError::unavailable(cause).retry_after(pause));
            }
            Step::Begin => {
                snapshot.check_usable(admitted)?;
                match gate.check(admitted, &mut snapshot).await? {
                    Verdict::Run => snapshot.spend_permit(admitted, &mut commit),
                    Verdict::Again => continue,
                    Verdict::Ask(reply) => return Ok(*reply),
                }
                first_attempt(admitted, intent, &view)
            }
            Step::Wait if Instant::now() + 2 * pause < deadline => {
                sleep(pause).await;
                waited = true;
                pause = (2 * pause).min(Duration::from_millis(100));
                continue;
            }
            Step::Wait => {
                return Err(CallError::new(
                    Code::DeadlineExceeded,
                    "An earlier attempt is still running.",
                    REPEAT_UNCHANGED,
                ));
            }
            Step::Resume(claim) if view.states() == claim.locks.len() => {
                if let Err(off) = pipeline.controls.check_enabled(operation) {
                    return Err(in_doubt(admitted, &view, &off.cause, false));
                }
                Claim { attempt: rand::random(), resumed: true, ..claim.clone() }
            }
            Step::Resume(_) | Step::Stop(_) => {
                return Err(in_doubt(admitted, &view, "An earlier attempt gave no answer.", false));
            }
        };

        let lease = deadline.duration_since(Instant::now()) + COMMIT_GRACE;
        view.take(&attempt, &admitted.identity, lease, &mut commit);
        if admitted.frees_space() {
            lift_quota(&mut commit);
        }
        let _running = pipeline.activity.claims.run(&view.record.key);
        let ending = match pipeline.store.commit(&commit, deadline).await? {
            Outcome::Conflict => continue,
            Outcome::OverLimit => return Err(admitted.over_limit()),
            Outcome::Committed(_) => call_worker(admitted, &snapshot, &attempt).await,
            Outcome::Unknown => Ending::NotSent(CallError::unavailable(
                "The store did not confirm the claim, so nothing was sent.",
            )),
        };
        return settle(admitted, &snapshot, &view, attempt, ending).await;
    }
}

fn view(
    admitted: &Admitted<'_>,
    intent: &[u8; 16],
    snapshot: &Snapshot,
) -> Result<View, CallError> {
    Ok(View {
        record: snapshot
            .record
            .clone()
            .ok_or_else(|| CallError::internal("An ACTION has no record."))?,
        lease: admitted.key(Kind::Lease, intent),
        leased: snapshot.leased,
        // A session's handle never changes, so it needs no lock, and a doubt must not keep it open.
        handles: match admitted.operation().signature.session {
            Some(_) => Vec::new(),
            None => snapshot.handles.clone(),
        },
        twins: snapshot.twins.clone(),
    })
}

fn first_attempt(admitted: &Admitted<'_>, intent: &[u8; 16], view: &View) -> Claim {
    let (operation, now) = (admitted.operation(), Timestamp::now());
    let locks = admitted.handles.iter().zip(&view.handles).map(|(handle, loaded)| Lock {
        key: handle.key.as_str().to_owned(),
        expires: handle.expires.0,
        revision: loaded.slot.value.as_ref().map_or(0, |state| state.revision),
        closes: operation.signature.loads[handle.field].closes,
    });
    let mut twins_keys = view.twins.iter().map(|slot| slot.key.as_str().to_owned());
    let shown = admitted.shown();
    let arguments = shown.root().text();
    let arguments = arguments[..arguments.floor_char_boundary(ARGUMENT_BYTES_KEPT)].to_owned();
    Claim {
        attempt: rand::random(),
        resumed: false,
        charged: 0,
        expires: admitted
            .handles
            .iter()
            .map(|handle| handle.expires)
            .fold(now + ACTION_RECORD_TTL, Ord::max)
            .0,
        lease_key: view.lease.as_str().to_owned(),
        locks: locks.collect(),
        twins_key: twins_keys.next(),
        alias_twins_keys: twins_keys.collect(),
        twin_window_ms: operation.twin_window.as_millis() as u64,
        input: admitted.round.input.clone(),
        worker_status: None,
        origin: Origin {
            method: operation.method.clone(),
            time: now.0,
            trace_id: admitted.call.trace.id(),
            worker_key: worker_key(intent),
            principal: admitted.principal().name().into(),
            tool: operation.name.clone(),
            arguments,
        },
    }
}

async fn call_worker(admitted: &Admitted<'_>, snapshot: &Snapshot, claim: &Claim) -> Ending {
    match attempt::call(admitted, snapshot, &claim.input).await {
        Attempt::Answered(Answer::Done { mut output, states }) => {
            let changes = conclude(admitted, &mut output, states, snapshot.is_tainted());
            Ending::Succeeded(output, changes)
        }
        Attempt::Answered(Answer::NeedsInput(request)) => Ending::NeedsInput(request),
        Attempt::NotSent(error) => Ending::NotSent(error),
        Attempt::RefusedEarly(mut error) if claim.resumed => {
            error.cause += " That does not tell how an earlier attempt ended. If it keeps \
                happening, the server's operator must settle the claim.";
            Ending::Unknown(error)
        }
        Attempt::RefusedEarly(error) | Attempt::Refused(error) => Ending::Refused(error),
        Attempt::MayHaveRun(error) => Ending::Unknown(error),
    }
}

/// Records the ending, and says what the caller is told.
async fn settle(
    admitted: &Admitted<'_>,
    snapshot: &Snapshot,
    view: &View,
    attempt: Claim,
    ending: Ending,
) -> Result<Reply, CallError> {
    let (pipeline, deadline) = (admitted.pipeline, admitted.extended_deadline());
    let (token, resumed, ending) = (attempt.attempt, attempt.resumed, Arc::new(ending));
    let settlement = Settlement {
        store: pipeline.store.clone(),
        record: view.record.key.clone(),
        identity: admitted.identity.clone(),
        usage: admitted.key(Kind::Usage, b""),
        approval: snapshot.permit.as_ref().map(|permit| permit.key(admitted)),
        attempt,
    };
    let now = Instant::now();
    let recorded = ending.clone();
    let quota = Quota {
        bytes: pipeline.settings.limits.principal_bytes,
        operation: admitted.call.operation.clone(),
    };
    let settling = pipeline.detached.spawn(async move {
        loop {
            match settlement.commit_within(Some(&quota), &recorded, now + SETTLE_TIMEOUT).await {
                Err(error) if error.retryable && now.elapsed() < SETTLE_TIMEOUT => {
                    sleep(Duration::from_millis(100)).await
                }
                result => return result,
            }
        }
    });
    // Leave the last quarter of the grace period for delivering the reply.
    let wait = (deadline + COMMIT_GRACE * 3 / 4).min(now + CALLER_WAIT);
    let record =
        timeout_at(wait, settling).await.ok().and_then(|joined| joined.ok()?.ok()).flatten();

    match (record.filter(|record| record.is_of(&admitted.identity)), &*ending) {
        // This caller gets the whole result, even if a retry will not.
        (Some(IntentRecord { output: Some(kept), .. }), Ending::Succeeded(output, _))
            if kept != *output
                && output
                    .without_body(&admitted.operation().signature.result_handles())
                    .is_some_and(|brief| brief == kept) =>
        {
            Ok(Reply::Done { output: output.clone(), replayed: false })
        }
        (Some(IntentRecord { output: Some(output), .. }), ending) => {
            Ok(Reply::Done { output, replayed: !matches!(ending, Ending::Succeeded(..)) })
        }
        (Some(IntentRecord { claim: Some(claim), .. }), _)
            if claim.attempt != token && claim.resumed =>
        {
            let cause = "A later attempt at this call is running.";
            Err(CallError::new(Code::OutcomeUnknown, cause, REPEAT_UNCHANGED))
        }
        (_, Ending::Succeeded(..)) => {
            let cause = "The worker reported success, but that could not be recorded yet.";
            Err(in_doubt(admitted, view, cause, true))
        }
        (_, Ending::NeedsInput(request)) => {
            rounds::ask_for_worker(admitted, snapshot, request.clone())
        }
        (_, Ending::Refused(error)) => Err(error.clone()),
        (_, Ending::NotSent(error)) if !resumed => Err(error.clone()),
        (_, Ending::NotSent(error) | Ending::Unknown(error)) => {
            let retryable = admitted.operation().idempotent;
            Err(CallError {
                untrusted: error.untrusted,
                retry_after: error.retry_after.filter(|_| retryable),
                ..in_doubt(admitted, view, &error.cause, retryable)
            })
        }
    }
}

fn in_doubt(admitted: &Admitted<'_>, view: &View, cause: &str, retryable: bool) -> CallError {
    let id = claim::public_id(view.record.key.as_str());
    admitted.pipeline.activity.claims.doubt(view.record.key.clone());
    admitted.pipeline.telemetry.claim_in_doubt(admitted.operation(), &id);
    let cause = format!("{cause} The call may have taken effect ({id}).");
    let advice = if retryable {
        REPEAT_UNCHANGED
    } else {
        "Do not make it again under another key. Tell the user that the server's operator must settle this claim."
    };
    CallError { retryable, ..CallError::new(Code::OutcomeUnknown, cause, advice) }
}
