//! Writes down what a person is asked.

use std::time::Duration;

use cloakroom_core::{error::CallError, operation::KEY_ARGUMENT, time::Timestamp};
use serde_json::Value;

use super::preview;
use crate::{
    approvals::{Details, Reason, Record, prompt},
    pipeline::{admit::Admitted, snapshot::Snapshot},
    taint::Strings,
};

/// How long an approval can still be looked at, after the latest that it could expire.
const KEPT: Duration = Duration::from_mins(10);
/// Addresses that a grant can remember as seen.
const MOST_SEEN: usize = 100;

/// Also says whether their prompt quotes untrusted output.
pub async fn details(
    admitted: &Admitted<'_>,
    snapshot: &Snapshot,
    reasons: &[Reason],
) -> Result<(Details, bool), CallError> {
    let (operation, arguments) = (admitted.operation(), admitted.shown().to_map());
    let preview = preview::of(admitted, snapshot).await?;
    let fields = preview.as_ref().map(|preview| prompt::preview_fields(&preview.output));
    let why = Reason::sentences(reasons);
    let mut text = prompt::write(&operation.name, &why, &arguments);
    match preview.as_ref().zip(fields.as_ref()) {
        Some((preview, _)) if preview.is_withheld => text += prompt::PREVIEW_WITHHELD,
        Some((_, fields)) => text += &prompt::preview(fields),
        None => {}
    }
    let program = admitted.call.program.as_ref();
    let program_is_cut = program.is_some_and(|program| {
        !prompt::add_program(&mut text, &program.source.code, &program.writes)
    });
    let schema = operation.codec.input_schema();
    let names = schema["properties"].as_object().into_iter().flat_map(|all| all.keys());
    let unlisted = arguments.keys().filter(|name| schema["properties"].get(name).is_none());
    let details = Details {
        parameters: names.chain(unlisted).filter(|name| *name != KEY_ARGUMENT).cloned().collect(),
        arguments: Value::Object(arguments).to_string(),
        handles: handles(admitted).collect(),
        preview: fields.map(|fields| Value::Object(fields).to_string()),
        program: program.map(|program| program.source.code.clone()),
        prompt: text,
        program_is_cut,
    };
    Ok((details, preview.is_some_and(|it| it.output.untrusted && !it.is_withheld)))
}

pub fn record(
    admitted: &Admitted<'_>,
    snapshot: &Snapshot,
    reasons: &[Reason],
    details: &Details,
) -> Record {
    let Admitted { pipeline, call, .. } = *admitted;
    // An address in the part of a value that the prompt cuts has not been seen.
    let mut shown = Strings::default();
    shown.add_from(&details.prompt);
    shown.add_parent_urls();
    let seen = pipeline.taints.string_ids(admitted.principal(), &shown);
    let (now, ttl) = (Timestamp::now(), pipeline.settings.approval.request_ttl);
    Record {
        principal: admitted.principal().name().into(),
        client: call.caller.client.clone(),
        agent: call.caller.agent.clone(),
        tool: call.operation.name.clone(),
        reasons: serde_json::to_string(reasons).expect("reasons are plain data"),
        created: now.0,
        expires: (now + ttl).0,
        kept_until: (now + ttl + ttl + KEPT).0,
        revisions: snapshot.revisions(),
        twin: snapshot.newest_twin(),
        seen: seen.into_iter().take(MOST_SEEN).map(Vec::from).collect(),
        program: call.program.as_ref().map(|program| program.source.hash.into()),
        ..Record::default()
    }
}

/// Each handle's argument, with text that tells it from other handles and does not open it.
pub fn handles<'a>(admitted: &'a Admitted<'_>) -> impl Iterator<Item = (String, String)> + 'a {
    admitted.handles.iter().map(|handle| {
        let id = format!("handle {:016x}", u64::from_be_bytes(handle.id));
        (handle.argument(admitted.operation()).into(), id)
    })
}
