//! The READ whose result an approval shows, and whether the caller may see it.

use cloakroom_core::{
    error::CallError,
    json::Document,
    operation::{Answer, Operation},
    output::Output,
    role::Role,
};

use super::judge;
use crate::{
    pipeline::{admit::Admitted, attempt, snapshot::Snapshot},
    rules::Then,
};

pub struct Preview {
    pub output: Output,
    /// The caller could not make this READ itself, so it is only for those who approve for it.
    pub is_withheld: bool,
}

/// A failed preview fails the call, so that nobody approves without it.
pub async fn of(
    admitted: &Admitted<'_>,
    snapshot: &Snapshot,
) -> Result<Option<Preview>, CallError> {
    let Some(preview) = &admitted.operation().preview else { return Ok(None) };
    let is_withheld = !may_call(admitted, snapshot, preview);
    match attempt::preview(admitted, snapshot, preview).await {
        Ok(Answer::Done { output, .. }) => Ok(Some(Preview { output, is_withheld })),
        Ok(Answer::NeedsInput(_)) => Err(CallError::internal(
            "The tool's preview asked for input, which a preview cannot do.",
        )),
        // A worker's message can tell as much as its result.
        Err(error) if is_withheld => {
            Err(CallError { cause: "The tool's preview failed.".into(), untrusted: false, ..error })
        }
        Err(error) => Err(error),
    }
}

fn may_call(admitted: &Admitted<'_>, snapshot: &Snapshot, preview: &Operation) -> bool {
    let Admitted { pipeline, call, .. } = *admitted;
    let mut scopes = preview.scopes.clone();
    // Clients of a write server are not told to ask for `read`, so they would all approve unseen.
    scopes.retain(|scope| scope != "read" || pipeline.store.role() != Role::Write);
    call.caller.has_scopes(&scopes)
        && pipeline.controls.is_enabled(preview)
        && judge(admitted, snapshot, preview, &Document::default())
            .is_none_or(|it| it.then != Then::Deny)
}
