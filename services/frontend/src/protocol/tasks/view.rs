//! A task as its client sees it.

use std::time::Duration;

use super::{record::Status, task::Task};
use crate::{
    error::{CallError, Code},
    pipeline::Reply,
    protocol::{
        Fault, Response,
        json::Json,
        response::Responder,
        results::{error_mark, replay_mark, tool_error, tool_output},
    },
    time::Timestamp,
};

const POLL_INTERVAL: Duration = Duration::from_secs(1);

pub fn created(task: &Task, responder: &Responder) -> Response {
    responder.result("task", 0, |json| summary(json, task, "working"), |_| {})
}

/// `reply` is the record's, once it has been through `pipeline::deliver`.
pub fn detailed(
    task: &Task,
    reply: Option<Result<Reply, CallError>>,
    responder: &Responder,
) -> Response {
    let (revision, trace_id) = (responder.revision, task.record.trace_id.as_str());
    responder.complete(|json| match &reply {
        None if task.record.status() == Status::Cancelled => summary(json, task, "cancelled"),
        None => summary(json, task, "working"),
        Some(Ok(Reply::NeedsInput(questions))) => {
            summary(json, task, "input_required");
            json.put("inputRequests", &questions.requests);
        }
        Some(Ok(Reply::Done { output, replayed })) => completed(
            json,
            task,
            |json| tool_output(json, output, revision),
            |meta| replay_mark(meta, *replayed),
        ),
        Some(Err(error)) => {
            // A tool that says no has completed. A task fails only if something broke.
            let broke =
                || (error.code == Code::Internal).then(|| Fault::failure(error, Some(trace_id)));
            match Fault::rejection(error, revision, Some(trace_id)).or_else(broke) {
                Some(fault) => {
                    summary(json, task, "failed");
                    json.put("statusMessage", &error.to_string());
                    fault.write(json);
                }
                None => completed(
                    json,
                    task,
                    |json| tool_error(json, error),
                    |meta| error_mark(meta, error, trace_id),
                ),
            }
        }
    })
}

fn completed(
    json: &mut Json,
    task: &Task,
    members: impl FnOnce(&mut Json),
    meta: impl FnOnce(&mut Json),
) {
    summary(json, task, "completed");
    json.key("result").object(|json| {
        json.put("resultType", "complete");
        members(json);
        json.object_unless_empty("_meta", meta);
    });
}

fn summary(json: &mut Json, task: &Task, status: &str) {
    let record = &task.record;
    json.put("taskId", &task.id);
    json.put("status", status);
    json.put("createdAt", &Timestamp(record.created).to_string());
    json.put("lastUpdatedAt", &Timestamp(record.updated).to_string());
    json.put("ttlMs", &(record.expires - record.created));
    json.put("pollIntervalMs", &POLL_INTERVAL.as_millis());
}
