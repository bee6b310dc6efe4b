//! The tasks extension, for calls that outlast a request. Any frontend serves any task.
//!
//! No token is ever stored. When a task's frontend dies, the next poll resumes the task with its
//! own token, through the pipeline, whose rules for retries prevent a second effect.

mod record;
mod runner;
mod task;
mod view;

use std::sync::Arc;

use serde_json::{Map, Value, json};

pub use self::runner::call;
use self::{record::Status, task::Task};
use super::{
    Arrival, Dispatcher, Exchange, Fault, Response, calls,
    client::Terms,
    message::{Params, required},
    records::soon,
    response::Responder,
};
use crate::{
    error::{CallError, Code, Rejection},
    pipeline::{self, Hints, Reply},
    telemetry::Trace,
    time::Timestamp,
};

fn extension() -> Value {
    json!({ "extensions": { "io.modelcontextprotocol/tasks": {} } })
}

/// The refusal of a tool that runs only as a task.
pub fn unsupported() -> CallError {
    CallError::new(
        Code::FailedPrecondition,
        "This tool runs as a task, and the client has not declared the tasks extension.",
        "Call it from a client that supports `io.modelcontextprotocol/tasks`.",
    )
    .rejecting(Rejection::Capabilities(extension()))
}

pub fn require_extension(terms: Terms) -> Result<(), Fault> {
    let why = "The client has not declared the extension `io.modelcontextprotocol/tasks`.";
    terms.has_tasks.then_some(()).ok_or_else(|| Fault::missing_capabilities(why, extension()))
}

enum Request {
    Get,
    Update(Map<String, Value>),
    Cancel,
}

pub fn route(
    dispatcher: &Arc<Dispatcher>,
    arrival: &Arrival<'_>,
    terms: Terms,
    method: &str,
    params: Params<'_>,
    responder: Responder,
) -> Result<Exchange, Fault> {
    let request = match method {
        "tasks/get" => Request::Get,
        "tasks/update" => {
            Request::Update(calls::checked_answers(params.input_responses.unwrap_or_default())?)
        }
        "tasks/cancel" => Request::Cancel,
        _ => return Err(Fault::method_not_found(method, terms.revision)),
    };
    require_extension(terms)?;
    let task =
        Task::open(dispatcher, arrival.caller, required(params.task_id.as_deref(), "taskId")?)?;
    let mut meta = params.meta.unwrap_or_default();
    let (trace, hints) = (calls::trace(arrival, &meta), calls::hints(arrival, &mut meta)?);
    let work = async move {
        let response = serve(task, request, trace, hints, &responder).await;
        Some(response.unwrap_or_else(|fault| responder.fault(fault)))
    };
    // Stopping between taking the lease and running the call would waste an attempt.
    Ok(Exchange::quiet(work).outliving_connection(&dispatcher.frontend.detached))
}

async fn serve(
    mut task: Task,
    request: Request,
    trace: Trace,
    hints: Hints,
    responder: &Responder,
) -> Result<Response, Fault> {
    let frontend = task.dispatcher.frontend.clone();
    let round = loop {
        task.load().await?;
        let tool = frontend.catalog.current().tool(&task.record.tool).cloned();
        let before = task.record.clone();
        let (record, working) = (&mut task.record, before.status() == Status::Working);
        match &request {
            Request::Get if working && !task.attended => {
                record.resume(tool.as_ref().map(|tool| tool.effect), Timestamp::now());
            }
            Request::Update(answers) => record.answer(answers),
            // Nothing is called cancelled that may yet change the outside world.
            Request::Cancel if working && !record.is_action => record.end(Status::Cancelled),
            Request::Cancel if record.status() == Status::InputRequired => {
                record.end(Status::Cancelled);
            }
            Request::Get | Request::Cancel => {}
        }
        if task.record == before {
            break None;
        }
        let start = match tool.filter(|_| task.record.status() == Status::Working) {
            Some(tool) => Some((tool, task.dispatcher.admit(&task.caller.principal)?)),
            None => None,
        };
        if task.save(start.is_some()).await? {
            break start.map(|(tool, seat)| {
                let call = task.record.call(tool, task.caller.clone(), trace);
                runner::round(task.dispatcher.clone(), call, seat, matches!(request, Request::Get))
            });
        }
    };
    let response = match request {
        Request::Get => view::detailed(&task, delivered(&task, &hints).await?, responder),
        Request::Update(_) | Request::Cancel => responder.complete(|_| {}),
    };
    if let Some(round) = round {
        runner::spawn(task, round);
    }
    Ok(response)
}

/// What the task has to show. It taints the caller each time that it leaves, or does not leave.
async fn delivered(task: &Task, hints: &Hints) -> Result<Option<Result<Reply, CallError>>, Fault> {
    let Some(reply) = task.record.reply() else { return Ok(None) };
    let kept_error = reply.as_ref().err().cloned();
    let frontend = &task.dispatcher.frontend;
    match pipeline::deliver(frontend, &task.caller.principal, hints, reply, soon()).await {
        // This is the poll's failure, and must not pass for the task's.
        Err(withheld) if Some(&withheld) != kept_error.as_ref() => Err(withheld.into()),
        reply => Ok(Some(reply)),
    }
}
