//! A task's stored record and its state transitions, with no I/O.

use std::{sync::Arc, time::Duration};

use cloakroom_core::{
    caller::Caller,
    error::{CallError, Code},
    json::Document,
    operation::{Effect, Operation},
    output::Output,
    time::Timestamp,
    trace::Trace,
};
use cloakroom_engine::pipeline::{
    ACTION_RECORD_TTL, Audience, Call, Hints, Questions, Reply, Resumption, STATE_RECORD_TTL,
};
use cloakroom_proto::v1::Abilities;
use serde_json::{Map, Value};
use tokio::time::Instant;

/// How long a task is kept, beyond its tool's timeout.
const RETENTION: Duration = Duration::from_hours(24);
/// Limits resumptions, since the call itself may be what crashes its frontends.
const MAX_ATTEMPTS: u32 = 3;
/// Allows for clock skew between frontends, and for the time that resuming takes.
const RESUME_MARGIN: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
pub enum Status {
    Working = 0,
    InputRequired = 1,
    /// With a result or an error.
    Ended = 2,
    Cancelled = 3,
}

/// Fields of type `String` that hold JSON say so.
#[derive(Clone, PartialEq, prost::Message)]
pub struct TaskRecord {
    #[prost(enumeration = "Status", tag = "1")]
    pub status: i32,
    #[prost(string, tag = "2")]
    pub tool: String,
    /// The scopes that a token needs to access the task.
    #[prost(string, repeated, tag = "3")]
    pub scopes: Vec<String>,
    /// A running ACTION cannot be cancelled.
    #[prost(bool, tag = "4")]
    pub is_action: bool,
    #[prost(uint64, tag = "5")]
    pub created: u64,
    #[prost(uint64, tag = "6")]
    pub updated: u64,
    #[prost(uint64, tag = "7")]
    pub expires: u64,
    #[prost(string, tag = "8")]
    pub trace_id: String,
    /// Dropped when the task ends.
    #[prost(message, optional, tag = "9")]
    round: Option<Round>,
    #[prost(message, optional, tag = "10")]
    pub output: Option<Output>,
    #[prost(bool, tag = "11")]
    replayed: bool,
    /// A `CallError` as JSON.
    #[prost(string, tag = "12")]
    error: String,
}

/// The call as it is running now, or will run once its questions are answered.
#[derive(Clone, PartialEq, prost::Message)]
struct Round {
    /// A JSON object, like `answers` and `questions`.
    #[prost(string, tag = "1")]
    arguments: String,
    #[prost(message, optional, tag = "2")]
    abilities: Option<Abilities>,
    #[prost(uint64, optional, tag = "3")]
    timeout_ms: Option<u64>,
    #[prost(string, optional, tag = "4")]
    idempotency_key: Option<String>,
    #[prost(string, optional, tag = "5")]
    turn: Option<String>,
    #[prost(bool, tag = "6")]
    saw_untrusted: bool,
    #[prost(string, optional, tag = "7")]
    request_state: Option<String>,
    #[prost(string, tag = "8")]
    answers: String,
    /// The unanswered questions, under the names that the worker gave them.
    #[prost(string, tag = "9")]
    questions: String,
    #[prost(bool, tag = "10")]
    questions_untrusted: bool,
    /// The round's number. It prefixes question names, which must be unique within a task.
    #[prost(uint32, tag = "11")]
    number: u32,
    /// When the round's first attempt began. Its idempotency record, if any, was written later.
    #[prost(uint64, tag = "12")]
    started: u64,
    #[prost(uint32, tag = "13")]
    attempts: u32,
    #[prost(string, optional, tag = "14")]
    agent: Option<String>,
}

impl TaskRecord {
    /// For a call that is already running.
    pub fn new(call: &Call, started: Timestamp) -> Self {
        let Call { operation, hints, .. } = call;
        let round = Round {
            arguments: call.arguments.root().text().into(),
            abilities: Some(call.abilities),
            timeout_ms: hints.timeout.map(|limit| limit.min(operation.timeout).as_millis() as u64),
            idempotency_key: hints.idempotency_key.clone(),
            turn: hints.turn.clone(),
            saw_untrusted: hints.untrusted,
            request_state: call.resumption.state.clone(),
            answers: to_text(&call.resumption.answers),
            started: started.0,
            attempts: 1,
            agent: call.caller.agent.clone(),
            ..Round::default()
        };
        Self {
            tool: operation.name.clone(),
            scopes: operation.scopes.clone(),
            is_action: operation.effect == Effect::Action,
            created: started.0,
            updated: started.0,
            expires: (started + operation.timeout + RETENTION).0,
            trace_id: call.trace.id(),
            round: Some(round),
            ..Self::default()
        }
    }

    /// The call for the current round, with a new deadline and the token of the request that starts
    /// it.
    pub fn call(&self, operation: Arc<Operation>, caller: &Caller, trace: Trace) -> Call {
        let round = self.round.clone().unwrap_or_default();
        Call {
            operation,
            arguments: Document::parse(&round.arguments).unwrap_or_default(),
            // Under another agent, the call would not find its idempotency record.
            caller: Arc::new(Caller { agent: round.agent, ..caller.clone() }),
            abilities: round.abilities.unwrap_or_default(),
            hints: Hints {
                timeout: round.timeout_ms.map(Duration::from_millis),
                idempotency_key: round.idempotency_key,
                turn: round.turn,
                untrusted: round.saw_untrusted,
            },
            resumption: Resumption { state: round.request_state, answers: to_map(&round.answers) },
            arrived: Instant::now(),
            trace,
            notices: None,
            audience: Audience::Client,
            program: None,
        }
    }

    /// Records how a round ended.
    pub fn settle(&mut self, reply: Result<Reply, CallError>) {
        match reply {
            Ok(Reply::NeedsInput(questions)) => {
                self.set_status(Status::InputRequired);
                let round = self.round.get_or_insert_default();
                round.number += 1;
                round.request_state = Some(questions.state);
                round.questions = to_text(&questions.requests);
                round.questions_untrusted = questions.untrusted;
                round.answers.clear();
                // With no questions, the next poll finds the task without a lease and runs the next
                // round.
                if questions.requests.is_empty() {
                    self.begin_round(0);
                }
            }
            Ok(Reply::Done { output, replayed }) => {
                (self.output, self.replayed) = (Some(output), replayed);
                self.end(Status::Ended);
            }
            Err(error) => {
                self.error = serde_json::to_string(&error).expect("an error is plain data");
                self.end(Status::Ended);
            }
        }
    }

    pub fn end(&mut self, status: Status) {
        self.set_status(status);
        self.round = None;
    }

    /// Stores answers to open questions. Once all are answered, the task is working again.
    pub fn answer(&mut self, given: &Map<String, Value>) {
        let waiting = self.status() == Status::InputRequired;
        let Some(round) = self.round.as_mut().filter(|_| waiting) else { return };
        let (mut questions, mut answers) = (to_map(&round.questions), to_map(&round.answers));
        questions.retain(|name, _| match given.get(&round.public_name(name)) {
            Some(answer) => {
                answers.insert(name.clone(), answer.clone());
                false
            }
            None => true,
        });
        (round.questions, round.answers) = (to_text(&questions), to_text(&answers));
        if questions.is_empty() {
            self.begin_round(1);
        }
    }

    fn begin_round(&mut self, attempts: u32) {
        self.set_status(Status::Working);
        let round = self.round.get_or_insert_default();
        (round.started, round.attempts) = (Timestamp::now().0, attempts);
    }

    /// Prepares another attempt at a round that no frontend is running, or ends the task if that is
    /// unsafe. A write is retried only while its idempotency record is sure to exist.
    pub fn resume(&mut self, effect: Option<Effect>, now: Timestamp) {
        let round = self.round.get_or_insert_default();
        let age = now.since(Timestamp(round.started)) + RESUME_MARGIN;
        let safe = match effect {
            Some(_) if round.attempts == 0 => true,
            Some(Effect::Read) => true,
            Some(Effect::State) => age < STATE_RECORD_TTL,
            Some(Effect::Action) => age < ACTION_RECORD_TTL,
            None => false,
        };
        if safe && round.attempts < MAX_ATTEMPTS {
            if round.attempts == 0 {
                round.started = now.0;
            }
            round.attempts += 1;
            return;
        }
        let cause = "The server that ran this task stopped, and the task cannot be resumed.";
        self.settle(Err(match effect {
            Some(Effect::Read) => CallError::unavailable(cause),
            _ => CallError::new(
                Code::OutcomeUnknown,
                cause,
                "It may have taken effect, so find out before you repeat it.",
            ),
        }));
    }

    /// The reply for the client. `None` if the task is working or cancelled.
    pub fn reply(&self) -> Option<Result<Reply, CallError>> {
        match (self.status(), &self.round, &self.output) {
            (Status::InputRequired, Some(round), _) => {
                let questions = to_map(&round.questions).into_iter();
                Some(Ok(Reply::NeedsInput(Questions {
                    requests: questions
                        .map(|(name, ask)| (round.public_name(&name), ask))
                        .collect(),
                    state: String::new(),
                    approval: false,
                    untrusted: round.questions_untrusted,
                    writes: String::new(),
                })))
            }
            (Status::Ended, _, Some(output)) => {
                Some(Ok(Reply::Done { output: output.clone(), replayed: self.replayed }))
            }
            (Status::Ended, _, None) => Some(Err(serde_json::from_str(&self.error)
                .unwrap_or_else(|_| CallError::internal("The task's error cannot be read.")))),
            _ => None,
        }
    }
}

impl Round {
    fn public_name(&self, name: &str) -> String {
        format!("{}:{name}", self.number)
    }
}

fn to_text(object: &Map<String, Value>) -> String {
    serde_json::to_string(object).expect("JSON data can be written")
}

/// Empty text is an empty object.
fn to_map(text: &str) -> Map<String, Value> {
    serde_json::from_str(text).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn resumed(effect: Option<Effect>, age: Duration, attempts: u32) -> Option<Code> {
        let round = Round { started: 0, attempts, ..Round::default() };
        let mut record = TaskRecord { round: Some(round), ..TaskRecord::default() };
        record.resume(effect, Timestamp(0) + age);
        record.reply().map(|reply| reply.unwrap_err().code)
    }

    #[test]
    fn a_write_is_resumed_only_while_its_idempotency_record_must_exist() {
        let unknown = Some(Code::OutcomeUnknown);
        assert_eq!(resumed(Some(Effect::State), STATE_RECORD_TTL / 2, 1), None);
        assert_eq!(resumed(Some(Effect::State), STATE_RECORD_TTL, 1), unknown);
        assert_eq!(resumed(Some(Effect::Action), STATE_RECORD_TTL, 1), None);
        assert_eq!(resumed(Some(Effect::Action), ACTION_RECORD_TTL, 1), unknown);
        assert_eq!(resumed(Some(Effect::Read), ACTION_RECORD_TTL, 1), None);
    }

    #[test]
    fn a_task_ends_once_its_tool_is_gone_or_it_has_outlived_too_many_frontends() {
        assert_eq!(resumed(None, Duration::ZERO, 1), Some(Code::OutcomeUnknown));
        let exhausted = resumed(Some(Effect::Read), Duration::ZERO, MAX_ATTEMPTS);
        assert_eq!(exhausted, Some(Code::Unavailable));
    }
}
