//! A call that needs a person, or has asked one: finds their answer, a grant, or asks.

use std::time::Duration;

use cloakroom_core::{
    error::{CallError, Code},
    time::Timestamp,
};
use cloakroom_store::{Commit, Write};
use tokio::time::{Instant, sleep};

use super::{
    Permit, Verdict,
    ask::{self, Channel},
    describe, form,
    reasons::Stops,
};
use crate::{
    approvals::{Book, Decision, Found, Grant, Record, State, Status, Use},
    pipeline::{admit::Admitted, rounds::DECLINED_ADVICE, snapshot::Snapshot},
};

const POLL_INTERVAL: Duration = Duration::from_millis(200);

pub async fn resolve(
    admitted: &Admitted<'_>,
    snapshot: &mut Snapshot,
    stops: &Stops<'_>,
    waited: &mut bool,
) -> Result<Verdict, CallError> {
    let book = Book::of(&admitted.pipeline.store, admitted.principal(), admitted.deadline);
    if let Some(permit) = answer_in_round(admitted, snapshot, &book).await? {
        return Ok(run(admitted, snapshot, permit));
    }

    let (mut pending, mut used) = (None, None);
    if let Some(found) = latest(snapshot, &book).await? {
        let usable = |found: &Found| {
            found.status == Status::Approved
                && is_current(snapshot, &found.record)
                && !is_revoked(admitted, &found.record)
        };
        // An approval that was given back makes the question that followed it needless.
        if let Some(earlier) = before_unanswered(&book, &found).await?.filter(usable) {
            return match found.status {
                Status::Pending => withdraw(&book, &found).await,
                _ => {
                    set_latest(snapshot, &book, earlier.as_latest()).await.map(|()| Verdict::Again)
                }
            };
        }
        let record = &found.record;
        let same_state = snapshot.revisions() == record.revisions;
        match found.status {
            Status::Approved if usable(&found) => {
                let permit = permit(admitted, &book, &found).await?;
                return Ok(run(admitted, snapshot, permit));
            }
            Status::Denied if same_state && denial_stands(record) => return Err(denied(record)),
            Status::Expired if record.by_link && record.state() == State::Pending => {
                return expire(snapshot, &book).await;
            }
            Status::Pending if is_current(snapshot, record) => pending = Some(found),
            Status::Pending => return withdraw(&book, &found).await,
            Status::Used => used = Some(found.nonce),
            Status::Withdrawn => used = record.follows,
            _ => {}
        }
    }

    // A caller that was sent away with a link waits for its answer, even if its taint has gone.
    let passes = match stops.reasons.is_empty() {
        true => !pending.as_ref().is_some_and(|found| found.record.by_link),
        false => is_granted(admitted, &book, stops).await?,
    };
    let channel = Channel::of(admitted);
    match pending {
        Some(found) if passes => withdraw(&book, &found).await,
        None if passes => Ok(Verdict::Run),
        Some(found) if channel != Channel::Form && !std::mem::replace(waited, true) => {
            wait(admitted, &book, found.nonce).await?;
            Ok(Verdict::Again)
        }
        Some(found) => ask::again(admitted, snapshot, &book, &stops.reasons, &found).await,
        None => ask::first(admitted, snapshot, &book, &stops.reasons, used).await,
    }
}

/// Records the answer that came with a `requestState`, and gives its permit if it still holds.
async fn answer_in_round(
    admitted: &Admitted<'_>,
    snapshot: &Snapshot,
    book: &Book,
) -> Result<Option<Permit>, CallError> {
    let (round, person) = (&admitted.round, admitted.principal().name());
    if let Some(nonce) = round.stored_approval().filter(|_| round.is_declined()) {
        book.decide(nonce, &Decision::new(State::Declined, Some(person))).await?;
    }
    round.check(admitted, snapshot)?;
    let Some(carried) = round.permit(person) else { return Ok(None) };
    let permit = match round.stored_approval() {
        None => carried,
        Some(nonce) => {
            let found = form::accept(admitted, book, nonce).await?;
            match found.as_ref().map(|found| (found, found.status)) {
                // If it was used since the snapshot, the commit that would spend it fails.
                Some((found, Status::Approved | Status::Used))
                    if !is_revoked(admitted, &found.record) =>
                {
                    Permit { twin: carried.twin, ..permit(admitted, book, found).await? }
                }
                Some((found, Status::Denied)) => return Err(denied(&found.record)),
                _ => {
                    return Err(CallError::new(
                        Code::ApprovalRequired,
                        "The answer came too late: the approval has expired, or the call has changed.",
                        "Make the call afresh, and the user will be asked again.",
                    ));
                }
            }
        }
    };
    // An approval does not cover a twin that appeared after the person was asked.
    Ok(snapshot.has_no_twin_but(permit.twin).then_some(permit))
}

async fn latest(snapshot: &Snapshot, book: &Book) -> Result<Option<Found>, CallError> {
    match snapshot.latest.as_ref().and_then(|slot| slot.value.as_ref()) {
        Some(latest) => book.find(latest.nonce).await,
        None => Ok(None),
    }
}

/// The approval that `found` follows, unless a person has answered `found` as well.
async fn before_unanswered(book: &Book, found: &Found) -> Result<Option<Found>, CallError> {
    match (found.status, found.record.follows) {
        (Status::Pending | Status::Withdrawn, Some(nonce)) => book.find(nonce).await,
        _ => Ok(None),
    }
}

/// Does nothing if another call has changed it since the snapshot.
async fn set_latest(snapshot: &Snapshot, book: &Book, write: Write) -> Result<(), CallError> {
    let mut commit = Commit::default();
    if let Some(slot) = &snapshot.latest {
        commit.expect.push(slot.unchanged());
        commit.writes.push((slot.key.clone(), write));
    }
    book.commit(&commit).await.map(drop)
}

async fn permit(admitted: &Admitted<'_>, book: &Book, found: &Found) -> Result<Permit, CallError> {
    let Found { nonce, record, .. } = found;
    let program = admitted.call.program.as_ref().filter(|_| record.grants_program);
    let grant = match program.filter(|it| record.program.as_deref() == Some(&it.source.hash[..])) {
        Some(program) => {
            let config = &admitted.pipeline.settings.approval;
            Some((
                book.grants().await?,
                Grant::for_run(config, *nonce, record, &program.source.run),
            ))
        }
        None => None,
    };
    admitted.credit(|authority| authority.approval = Some(book.id(*nonce).approval()));
    Ok(Permit {
        nonce: *nonce,
        twin: record.twin,
        approver: record.decided_by.clone().unwrap_or_default(),
        kept_until: Timestamp(record.kept_until),
        grant,
    })
}

fn run(admitted: &Admitted<'_>, snapshot: &mut Snapshot, permit: Permit) -> Verdict {
    admitted.credit(|authority| authority.approver = Some(permit.approver.clone()));
    snapshot.permit = Some(Box::new(permit));
    Verdict::Run
}

async fn is_granted(
    admitted: &Admitted<'_>,
    book: &Book,
    stops: &Stops<'_>,
) -> Result<bool, CallError> {
    if admitted.pipeline.settings.approval.max_grant.is_zero() {
        return Ok(false);
    }
    let Some(grants) = book.grants().await?.value else { return Ok(false) };
    let mut arguments = admitted.shown().to_map();
    arguments.extend(describe::handles(admitted).map(|(name, id)| (name, id.into())));
    let call = Use {
        caller: &admitted.call.caller,
        tool: &admitted.operation().name,
        run: admitted.call.program.as_ref().map(|program| &program.source.run[..]),
        arguments: &arguments,
        reasons: &stops.reasons,
        copied: &stops.copied,
    };
    let Some(grant) = grants.all.into_iter().find(|it| it.covers(&call)) else { return Ok(false) };
    admitted.credit(|authority| {
        authority.grant = Some(book.id(grant.nonce).grant());
        authority.approver = Some(grant.granted_by);
    });
    Ok(true)
}

/// Keeps a person from answering a question that no longer stands.
async fn withdraw(book: &Book, found: &Found) -> Result<Verdict, CallError> {
    book.decide(found.nonce, &Decision::new(State::Withdrawn, None)).await?;
    Ok(Verdict::Again)
}

/// Tells the caller once, so that it stops repeating. A later call asks anew.
async fn expire(snapshot: &Snapshot, book: &Book) -> Result<Verdict, CallError> {
    set_latest(snapshot, book, Write::Delete).await?;
    let cause = "Nobody approved this call before the approval expired.";
    Err(CallError::new(Code::ApprovalDeclined, cause, DECLINED_ADVICE))
}

/// Most of the call's time is left for running it.
async fn wait(admitted: &Admitted<'_>, book: &Book, nonce: u64) -> Result<(), CallError> {
    let now = Instant::now();
    let end = now + admitted.pipeline.settings.approval.wait.min((admitted.deadline - now) / 4);
    while Instant::now() + POLL_INTERVAL <= end {
        sleep(POLL_INTERVAL).await;
        if book.find(nonce).await?.is_none_or(|found| found.status != Status::Pending) {
            break;
        }
    }
    Ok(())
}

/// Whether the call is still the one that the person was asked about.
fn is_current(snapshot: &Snapshot, record: &Record) -> bool {
    snapshot.revisions() == record.revisions && snapshot.has_no_twin_but(record.twin)
}

/// No list holds the approvals that were given and not yet used, so revoking cannot withdraw them.
fn is_revoked(admitted: &Admitted<'_>, record: &Record) -> bool {
    admitted.pipeline.controls.revokes(admitted.principal(), Timestamp(record.created))
}

fn denial_stands(record: &Record) -> bool {
    record.state() == State::Denied && !Timestamp(record.expires).has_passed()
}

fn denied(record: &Record) -> CallError {
    let reason = record.denial.as_ref().map(|text| format!(" Their reason: {text:?}."));
    let cause = format!("A person denied this call.{}", reason.unwrap_or_default());
    CallError::new(Code::ApprovalDeclined, cause, DECLINED_ADVICE)
}
