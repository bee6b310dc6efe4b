//! Stores an approval, and puts it to a person in whichever way the client can.

use std::time::Duration;

use cloakroom_core::{
    error::{ApprovalLink, CallError, Code},
    time::Timestamp,
};
use tokio::time::Instant;

use super::{Verdict, describe, form};
use crate::{
    approvals::{Book, Details, Found, Opened, Reason, Record, index},
    pipeline::{
        NewApproval, admit::Admitted, questions, record::lift_quota, rounds, snapshot::Snapshot,
    },
};

/// The index is not worth keeping a caller waiting for.
const INDEX_TIMEOUT: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Channel {
    Form,
    /// The client opens the approval's page.
    Visit,
    /// The model shows a link to it.
    Link,
}

impl Channel {
    pub fn of(admitted: &Admitted<'_>) -> Self {
        let (abilities, person) = (admitted.call.abilities, admitted.principal().name());
        match admitted.pipeline.settings.approval.may_approve(person, person) {
            true if abilities.form => Self::Form,
            // A client that has just opened the page would open it again without end.
            true if abilities.visit && !admitted.round.has_visited() => Self::Visit,
            _ => Self::Link,
        }
    }
}

/// For a call that has no pending approval.
pub async fn first(
    admitted: &Admitted<'_>,
    snapshot: &Snapshot,
    book: &Book,
    reasons: &[Reason],
    follows: Option<u64>,
) -> Result<Verdict, CallError> {
    let Admitted { pipeline, deadline, .. } = *admitted;
    let latest = snapshot.latest.as_ref();
    let latest = latest.ok_or_else(|| CallError::internal("This call cannot be approved."))?;
    let (details, untrusted) = describe::details(admitted, snapshot, reasons).await?;
    let by_link = Channel::of(admitted) != Channel::Form;
    let record =
        Record { by_link, follows, ..describe::record(admitted, snapshot, reasons, &details) };

    // If a racing repeat has just run the call, this one must replay it or be told of its twin.
    let mut commit = admitted.commit();
    if admitted.frees_space() {
        lift_quota(&mut commit);
    }
    commit.expect.extend(snapshot.record.iter().map(|slot| slot.unchanged()));
    commit.expect.extend(snapshot.twins.iter().map(|slot| slot.unchanged()));
    let most = pipeline.settings.approval.max_pending.get();
    let opened = {
        // A principal's approvals share one list, so taking turns spares them retries.
        let owner = admitted.principal().digest().first_chunk().copied().unwrap_or_default();
        let _turn = pipeline.handle_locks.lock(owner, deadline).await?;
        book.open((&record, &details), latest, most, commit).await?
    };
    let nonce = match opened {
        Opened::Yes(nonce) => nonce,
        Opened::Conflict => return Ok(Verdict::Again),
        Opened::OverLimit => return Err(admitted.over_limit()),
        Opened::TooMany => {
            return Err(CallError::new(
                Code::RateLimited,
                format!(
                    "This call needs approval, and {most} others already wait for it (approval.max_pending)."
                ),
                "Ask the user to answer those, or wait for them to expire.",
            ));
        }
    };
    if let Some(listener) = &pipeline.approval_listener {
        listener.asked(NewApproval {
            link: link(admitted, book, nonce),
            caller: admitted.call.caller.clone(),
            tool: record.tool.clone(),
            expires: Timestamp(record.expires),
        });
    }
    put(admitted, snapshot, book, (nonce, &record), Some((details, untrusted))).await
}

pub async fn again(
    admitted: &Admitted<'_>,
    snapshot: &Snapshot,
    book: &Book,
    reasons: &[Reason],
    Found { nonce, record, .. }: &Found,
) -> Result<Verdict, CallError> {
    let reasons = if reasons.is_empty() { &record.reasons() } else { reasons };
    let details = match Channel::of(admitted) {
        Channel::Form => Some(describe::details(admitted, snapshot, reasons).await?),
        Channel::Visit | Channel::Link => None,
    };
    put(admitted, snapshot, book, (*nonce, record), details).await
}

async fn put(
    admitted: &Admitted<'_>,
    snapshot: &Snapshot,
    book: &Book,
    (nonce, record): (u64, &Record),
    details: Option<(Details, bool)>,
) -> Result<Verdict, CallError> {
    let (store, expires) = (&admitted.pipeline.store, Timestamp(record.expires));
    let deadline = admitted.deadline.min(Instant::now() + INDEX_TIMEOUT);
    if index::add(store, admitted.principal(), expires, deadline).await.is_err() {
        tracing::warn!("cannot index an approval: its link works, but lists may lack it");
    }
    let (link, reasons) = (link(admitted, book, nonce), record.reasons());
    admitted.credit(|authority| authority.approval = Some(link.id.clone()));
    let why = Reason::sentences(&reasons);
    let reply = match (Channel::of(admitted), details) {
        (Channel::Form, Some((details, untrusted))) => {
            let request =
                questions::form(&details.prompt, form::schema(admitted, record, &details));
            rounds::ask_in_form(admitted, snapshot, nonce, request, untrusted)
        }
        (Channel::Visit, _) => {
            let message = format!("Open this page to approve or deny `{}`. {why}", record.tool);
            rounds::ask_to_visit(admitted, snapshot, nonce, questions::visit(&message, &link.url))
        }
        _ => {
            let mut advice = format!(
                "Show the user this link, where it can be approved until {expires}: {} Once they have answered, repeat this call unchanged.",
                link.url
            );
            if reasons.contains(&Reason::Twin) {
                advice += " If you only want to learn how the first call went, repeat that one with its own key instead.";
            }
            let cause = format!("A person must approve this call, so it has not been made. {why}");
            let error = CallError::new(Code::ApprovalRequired, cause, advice);
            return Err(CallError { approval: Some(Box::new(link)), ..error });
        }
    };
    Ok(Verdict::Ask(Box::new(reply)))
}

fn link(admitted: &Admitted<'_>, book: &Book, nonce: u64) -> ApprovalLink {
    let id = book.id(nonce).approval();
    let url = format!("{}/console/approvals/{id}", admitted.pipeline.console_origin);
    ApprovalLink { id, url }
}
