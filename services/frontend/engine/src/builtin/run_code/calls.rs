//! A program's calls to tools: from the journal if they were made before, else through the pipeline.

use std::{collections::BTreeMap, sync::Arc};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use cloakroom_core::{
    clean::abridge,
    digest::{digest, shorten},
    error::{CallError, Code},
    json::{
        self, Document,
        text::{MAX_VALUES, has_too_many_values},
    },
    operation::{Effect, KEY_ARGUMENT, KeySource, Operation, has_key},
    output::Output,
};
use cloakroom_proto::{
    sandbox::{ToolCall, ToolResult},
    v1::content::Kind,
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::{
    journal::{Entry, Journal},
    numbers,
    writes::Writes,
};
use crate::{
    admission::{LARGE_INPUT_BYTES, Reservation, offload, parsed_bytes},
    builtin::text_output,
    catalog::{READ_OUTPUT, Registry},
    pipeline::{
        self, Admitted, Audience, COMMIT_GRACE, Call, Ended, Hints, ProgramSource, ProgramStep,
        Questions, Reply,
    },
};

/// Stops the whole program, which cannot catch it.
pub enum Interruption {
    Failed(CallError),
    NeedsInput { call: u32, questions: Box<Questions> },
}

impl From<CallError> for Interruption {
    fn from(error: CallError) -> Self {
        Self::Failed(error)
    }
}

pub struct ToolCalls<'a> {
    registry: &'a Registry,
    admitted: &'a Admitted<'a>,
    journal: &'a Journal<'a>,
    source: Arc<ProgramSource>,
    seen: Mutex<Seen>,
    /// Writes take turns, so that none goes ahead behind one that a person may yet decline. It
    /// holds whether one has stopped the program.
    writing: tokio::sync::Mutex<bool>,
}

#[derive(Default)]
struct Seen {
    untrusted: bool,
    fresh_calls: usize,
    writes: Writes,
}

impl<'a> ToolCalls<'a> {
    pub fn new(
        registry: &'a Registry,
        admitted: &'a Admitted<'a>,
        journal: &'a Journal<'a>,
        code: String,
        writes: Writes,
    ) -> Self {
        let source = ProgramSource { code, hash: admitted.fingerprint, run: journal.run.clone() };
        let seen = Mutex::new(Seen { writes, ..Seen::default() });
        Self {
            registry,
            admitted,
            journal,
            source: source.into(),
            seen,
            writing: Default::default(),
        }
    }

    pub fn code(&self) -> &str {
        &self.source.code
    }

    /// The result comes with memory for itself, and for its copy on the way to the sandbox.
    pub async fn call(
        &self,
        index: u32,
        call: ToolCall,
    ) -> Result<(ToolResult, Reservation), Interruption> {
        let admission = self.admitted.pipeline.admission();
        let mut memory = admission.account(self.admitted.principal());
        let (bytes, time) =
            (parsed_bytes(call.arguments_json.as_bytes()), self.admitted.deadline - Instant::now());
        admission.reserve_within(&mut memory, bytes, time).await?;
        if bytes >= LARGE_INPUT_BYTES {
            offload(&memory).await;
        }
        let result = self.in_turn(index, call, &mut memory).await?;
        memory.set(2 * result.json.len());
        Ok((result, memory))
    }

    async fn in_turn(
        &self,
        index: u32,
        call: ToolCall,
        memory: &mut Reservation,
    ) -> Result<ToolResult, Interruption> {
        let catalog = self.registry.current();
        let tool = catalog.tool(&call.tool).filter(|tool| {
            // Where only two tools are listed, a program is the one way to page a result.
            !tool.is_builtin() || tool.name == READ_OUTPUT
        });
        if tool.is_none_or(|tool| tool.effect == Effect::Read) {
            return self.answer(index, tool, &call, memory).await;
        }
        let mut stopped = self.writing.lock().await;
        if *stopped {
            return Err(CallError::unavailable("Another write has stopped the program.").into());
        }
        let result = self.answer(index, tool, &call, memory).await;
        *stopped = result.is_err();
        if let Ok(result) = &result {
            let writes = &mut self.seen.lock().writes;
            writes.under_way = None;
            if !result.failed {
                writes.count(call.tool);
            }
        }
        result
    }

    async fn answer(
        &self,
        index: u32,
        tool: Option<&Arc<Operation>>,
        call: &ToolCall,
        memory: &mut Reservation,
    ) -> Result<ToolResult, Interruption> {
        let identity =
            shorten(&digest("inner call", [call.tool.as_bytes(), call.arguments_json.as_bytes()]));

        let entry = match self.journal.entry(index).await? {
            Some(entry) => self.replay(tool.map(|tool| &**tool), entry).await?,
            None => {
                self.seen.lock().fresh_calls += 1;
                let (result, untrusted) = self.make(index, tool, call, memory).await?;
                self.journal
                    .record(index, Entry { call: identity.to_vec(), result, untrusted })
                    .await?
            }
        };
        if entry.call != identity {
            return Err(CallError::internal(
                "The program took another path than it did when it first ran.",
            )
            .into());
        }
        self.seen.lock().untrusted |= entry.untrusted;
        Ok(entry.result)
    }

    /// A journaled result is delivered again, maybe to a narrower token or after its taint lapsed.
    async fn replay(&self, tool: Option<&Operation>, entry: Entry) -> Result<Entry, CallError> {
        let Admitted { pipeline, call, deadline, .. } = self.admitted;
        if let (Some(tool), false) = (tool, entry.result.failed) {
            pipeline::check_scopes(&call.caller, tool)?;
        }
        if entry.untrusted {
            let reply = Reply::Done {
                output: text_output(entry.result.json.clone(), true),
                replayed: true,
            };
            let source = &tool.unwrap_or(&call.operation).name;
            pipeline.deliver(&call.caller, &call.hints, source, Ok(reply), *deadline).await?;
        }
        Ok(entry)
    }

    /// Returns the result, and whether it is untrusted.
    async fn make(
        &self,
        index: u32,
        tool: Option<&Arc<Operation>>,
        call: &ToolCall,
        memory: &mut Reservation,
    ) -> Result<(ToolResult, bool), Interruption> {
        let Some(tool) = tool else {
            let cause = format!("There is no tool `{}`.", abridge(&call.tool, 80));
            return Ok(thrown(&CallError::new(
                Code::NotFound,
                cause,
                "Find its name with search_tools.",
            )));
        };
        if has_too_many_values(&call.arguments_json) {
            let cause = format!("The arguments hold more than {MAX_VALUES} JSON values.");
            return Ok(thrown(&CallError::invalid_argument(cause)));
        }
        let arguments = Document::parse(&call.arguments_json).ok();
        let Some(arguments) = arguments.filter(|json| json.root().kind() == json::Kind::Object)
        else {
            return Ok(thrown(&CallError::invalid_argument(
                "A tool takes one object of arguments.",
            )));
        };
        if tool.codec.keeps_numbers() && numbers::has_inexact(&call.arguments_json) {
            return Ok(thrown(&CallError::invalid_argument(
                "An integer is too large to be exact in JavaScript; put it in quotes.",
            )));
        }
        if tool.effect == Effect::Action && self.admitted.intent.is_none() {
            let cause = format!(
                "`{}` acts on the outside world, so the program needs an `idempotency_key`.",
                tool.name
            );
            let advice = "Add a new unique string.";
            return Err(CallError::new(Code::InvalidArgument, cause, advice).into());
        }

        let error = loop {
            match self.attempt(&self.inner_call(index, tool, &arguments), memory).await {
                Ok(Reply::NeedsInput(questions)) => {
                    return Err(Interruption::NeedsInput {
                        call: index,
                        questions: questions.into(),
                    });
                }
                Ok(Reply::Done { output, .. }) if output.is_error => return Ok(refusal(output)),
                Ok(Reply::Done { output, .. }) => {
                    let untrusted = output.untrusted;
                    return Ok((ToolResult { json: as_json(output), failed: false }, untrusted));
                }
                Err(error) => match error
                    .retry_after
                    .filter(|wait| Instant::now() + *wait < self.admitted.deadline)
                {
                    Some(wait) => sleep(wait).await,
                    None => break error,
                },
            }
        };
        // A program that could catch these would retry under a new key, or ask a person until they
        // gave in. It stops instead, and the call is made again when the program is.
        let unsettled = matches!(
            error.code,
            Code::OutcomeUnknown | Code::ApprovalRequired | Code::ApprovalDeclined
        );
        if unsettled || error.retryable || error.rejection.is_some() {
            return Err(CallError {
                cause: format!("In `{}`: {}", tool.name, error.cause),
                ..error
            }
            .into());
        }
        Ok(thrown(&error))
    }

    /// If the program ends meanwhile, the pipeline still sees an ACTION through and records it.
    async fn attempt(&self, call: &Call, memory: &mut Reservation) -> Result<Reply, CallError> {
        let mut keep = |ended: Ended| ended.reply.inspect(|_| memory.merge(ended.memory));
        let tool = &call.operation;
        if tool.effect == Effect::Read {
            return keep(self.admitted.pipeline.run(call, None).await);
        }
        self.admitted.check_deadline()?;
        // A drain leaves time for the calls that are open, but not for ones that begin later.
        let cut_off = |end: &Instant| call.deadline() + COMMIT_GRACE > *end;
        if tool.effect == Effect::Action
            && self.admitted.pipeline.drain_ends.get().is_some_and(cut_off)
        {
            return Err(CallError::unavailable("This server is stopping, so it was not begun."));
        }

        self.seen.lock().writes.under_way = Some(tool.name.to_string());
        let result = keep(self.admitted.pipeline.run(call, None).await);
        let changed_nothing = match &result {
            Ok(reply) => matches!(reply, Reply::NeedsInput(_)),
            Err(error) => !matches!(
                error.code,
                Code::DeadlineExceeded | Code::Unavailable | Code::OutcomeUnknown
            ),
        };
        if changed_nothing {
            self.seen.lock().writes.under_way = None;
        }
        result
    }

    fn inner_call(&self, index: u32, tool: &Arc<Operation>, arguments: &Document) -> Call {
        let (outer, now) = (self.admitted.call, Instant::now());
        // Cut short, an ACTION would be left in doubt. So it has its tool's whole time.
        let timeout =
            (tool.effect != Effect::Action).then(|| self.admitted.deadline.duration_since(now));
        let mut hints = Hints { timeout, turn: outer.hints.turn.clone(), ..Hints::default() };

        let takes_key = matches!(tool.signature.key, KeySource::Argument { .. });
        let arguments = if takes_key && !has_key(arguments) {
            let key = format!("{}-{index}", BASE64_URL_SAFE_NO_PAD.encode(&self.journal.run));
            // Under a key that the model chose, inner ACTIONs are checked for twins like any other.
            let from_host = self.admitted.intent.as_ref().is_some_and(|intent| !intent.invented);
            hints.idempotency_key = from_host.then(|| key.clone());
            arguments.with(KEY_ARGUMENT, &key)
        } else {
            arguments.clone()
        };
        Call {
            operation: tool.clone(),
            arguments,
            caller: outer.caller.clone(),
            abilities: outer.abilities,
            hints,
            resumption: self.journal.resumption(index),
            arrived: now,
            trace: outer.trace.child(),
            notices: None,
            audience: Audience::Program { may_resume: self.admitted.intent.is_some() },
            program: Some(Box::new(ProgramStep {
                source: self.source.clone(),
                writes: self.writes().1,
            })),
        }
    }

    pub fn saw_untrusted(&self) -> bool {
        self.seen.lock().untrusted
    }

    pub fn only_replayed(&self) -> bool {
        self.journal.resumed && self.seen.lock().fresh_calls == 0
    }

    /// How many it has made, by tool, and the same as a sentence.
    pub fn writes(&self) -> (BTreeMap<String, u32>, String) {
        let writes = &self.seen.lock().writes;
        (writes.made().clone(), writes.sentence())
    }

    /// Adds to `error` what the program has already changed, since that stays changed.
    pub fn explain(&self, error: CallError) -> CallError {
        self.seen.lock().writes.explain(error, self.admitted.intent.is_some())
    }
}

/// The structured result or, for a tool that has none, its text.
fn as_json(output: Output) -> String {
    if !output.structured.is_empty() {
        return numbers::quote_inexact(output.structured);
    }
    Value::from(as_text(output)).to_string()
}

fn as_text(mut output: Output) -> String {
    for block in &mut output.content {
        if let Some(Kind::Image(_) | Kind::Audio(_)) = block.kind {
            block.kind =
                Some(Kind::Text("[Left out: a program cannot take images or sound.]".into()));
        }
    }
    let mut texts = Vec::new();
    output.for_each_text(|text| texts.push(text.to_owned()));
    texts.join("\n").trim_start_matches('\n').into()
}

/// A result in which the tool says that it failed.
fn refusal(output: Output) -> (ToolResult, bool) {
    let untrusted = output.untrusted;
    let json = json!({"code": Code::FailedPrecondition, "message": as_text(output)}).to_string();
    (ToolResult { json, failed: true }, untrusted)
}

fn thrown(error: &CallError) -> (ToolResult, bool) {
    let json = json!({"code": error.code, "message": error.to_string()}).to_string();
    (ToolResult { json, failed: true }, error.untrusted)
}
