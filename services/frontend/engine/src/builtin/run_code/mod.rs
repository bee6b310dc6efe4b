//! `run_code`: has the sandbox run a program, and makes the program's calls through the pipeline.
//!
//! A program is resumed by running it again from the start. It is deterministic, and calls that
//! were already made are answered from its journal, so it arrives where it was.

mod calls;
mod journal;
mod numbers;
mod sandbox;
mod writes;

use std::{sync::Arc, time::Duration};

use cloakroom_core::{
    clean::clean,
    error::{CallError, Code},
};
use cloakroom_proto::{
    builtin::RunCodeRequest,
    sandbox::{Finish, MOST_CALLS, ToolResult, run_response::Kind},
};
use futures_util::{StreamExt, future::BoxFuture};
use tokio::{
    sync::mpsc,
    time::{sleep_until, timeout_at},
};

use self::{
    calls::{Interruption, ToolCalls},
    journal::Journal,
    writes::Writes,
};
use super::{request, text_output};
use crate::{
    admission::Reservation,
    catalog::Registry,
    pipeline::{self, Admitted, BuiltinTool, Pipeline, Questions, Reply},
};

pub use self::sandbox::{Responses, Results, Sandbox};

/// Inner calls that run at once.
const PARALLEL_CALLS: usize = 16;
/// A program stops this long before a drain ends, so that it can still say what it has changed.
const BEFORE_DRAIN_ENDS: Duration = Duration::from_millis(250);

pub struct RunCode {
    pub registry: Arc<Registry>,
    pub sandbox: Option<Box<dyn Sandbox>>,
}

impl BuiltinTool for RunCode {
    fn call<'a>(&'a self, admitted: &'a Admitted<'a>) -> BoxFuture<'a, Result<Reply, CallError>> {
        Box::pin(run(self, admitted))
    }
}

async fn run(tool: &RunCode, admitted: &Admitted<'_>) -> Result<Reply, CallError> {
    let RunCodeRequest { code } = request(admitted)?;
    let writes = Writes::resuming(journal::writes_before_pause(admitted)?);
    let explain = |error| writes.explain(error, admitted.intent.is_some());
    let sandbox = tool.sandbox.as_deref().ok_or_else(sandbox::missing).map_err(explain)?;
    let journal = Journal::open(admitted).await.map_err(explain)?;
    let calls = ToolCalls::new(&tool.registry, admitted, &journal, code, writes);

    let ran = tokio::select! {
        biased;
        ran = timeout_at(admitted.deadline, drive(sandbox, admitted, &calls, &journal)) => ran,
        error = drain_is_ending(admitted.pipeline) => Ok(Err(error.into())),
    };
    let untrusted = calls.saw_untrusted();
    let error = match ran.unwrap_or_else(|_| Err(CallError::deadline_exceeded().into())) {
        Ok(Finish { text, failed: false }) => {
            let text = match (text.is_empty(), untrusted) {
                (true, _) => "The program ended, and returned nothing.".to_owned(),
                (false, true) => clean(&text).into_owned(),
                (false, false) => text,
            };
            return Ok(Reply::Done {
                output: text_output(text, untrusted),
                replayed: calls.only_replayed(),
            });
        }
        Ok(Finish { text, .. }) => {
            let advice = "Correct the program. It is then a new one, and needs a new `idempotency_key` if it had one.";
            CallError { untrusted, ..CallError::new(Code::InvalidArgument, clean(&text), advice) }
        }
        Err(Interruption::Failed(error)) => error,
        Err(Interruption::NeedsInput { call, questions }) => {
            let (made, writes) = calls.writes();
            let state = journal.pause(call, &questions.state, made).await;
            let questions = Questions { writes, ..*questions };
            let state = state.map_err(|error| calls.explain(error))?;
            return Ok(Reply::NeedsInput(pipeline::ask_for_program(admitted, questions, state)));
        }
    };
    Err(calls.explain(error))
}

async fn drain_is_ending(pipeline: &Pipeline) -> CallError {
    pipeline.draining.cancelled().await;
    if let Some(end) = pipeline.drain_ends.get() {
        sleep_until(*end - BEFORE_DRAIN_ENDS).await;
    }
    CallError::unavailable("The server shut down before the program finished.")
}

async fn drive(
    sandbox: &dyn Sandbox,
    admitted: &Admitted<'_>,
    calls: &ToolCalls<'_>,
    journal: &Journal<'_>,
) -> Result<Finish, Interruption> {
    let (results, answers) = mpsc::unbounded_channel();
    let program = journal.program(calls.code().to_owned());
    let responses = sandbox.run(program, answers, &admitted.call.trace, admitted.deadline).await?;

    // Results go back in the order of the calls, however they finish. That keeps runs alike.
    let steps = responses.enumerate().map(|(index, response)| async move {
        match response? {
            Kind::Call(call) if index < MOST_CALLS => {
                calls.call(index as u32, call).await.map(Step::Answer)
            }
            Kind::Call(_) => {
                Err(CallError::internal("The sandbox let a program make too many calls.").into())
            }
            Kind::Finish(finish) => Ok(Step::Finish(finish)),
        }
    });
    let mut steps = std::pin::pin!(steps.buffered(PARALLEL_CALLS));
    while let Some(step) = steps.next().await {
        match step? {
            // If the sandbox has stopped listening, its next response says why.
            Step::Answer(result) => drop(results.send(result)),
            Step::Finish(finish) => return Ok(finish),
        }
    }
    Err(CallError::unavailable("The sandbox stopped before the program did.").into())
}

enum Step {
    Answer((ToolResult, Reservation)),
    Finish(Finish),
}
