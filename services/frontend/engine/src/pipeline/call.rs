//! What goes into the pipeline and what comes out, in no revision's wording.

use std::{sync::Arc, time::Duration};

use cloakroom_core::{
    caller::Caller,
    error::CallError,
    json::Document,
    operation::{Operation, Watch},
    output::{Notice, Output},
    trace::Trace,
};
use cloakroom_proto::v1::Abilities;
use cloakroom_store::Key;
use serde_json::{Map, Value};
use tokio::{sync::mpsc, time::Instant};

use crate::taint::Reader;

/// One round of one call to a tool, resource, prompt or completion.
#[derive(Clone)]
pub struct Call {
    pub operation: Arc<Operation>,
    /// An object.
    pub arguments: Document,
    pub caller: Arc<Caller>,
    /// What the client can be asked.
    pub abilities: Abilities,
    pub hints: Hints,
    pub resumption: Resumption,
    /// When the request's first bytes came, which is when its budget started.
    pub arrived: Instant,
    pub trace: Trace,
    /// Where progress and logs go. They are dropped when it is full.
    pub notices: Option<mpsc::Sender<Notice>>,
    pub audience: Audience,
    /// The program that makes this call, if one does.
    pub program: Option<Box<ProgramStep>>,
}

/// How far a program has come, for the person whom its call may ask.
#[derive(Clone)]
pub struct ProgramStep {
    pub source: Arc<ProgramSource>,
    /// A sentence on what it has changed so far, after a space, or empty.
    pub writes: String,
}

pub struct ProgramSource {
    pub code: String,
    pub hash: [u8; 32],
    /// The same for as long as the program resumes, and new when it starts afresh.
    pub run: Vec<u8>,
}

/// What the host, not the model, says about a call.
#[derive(Clone, Debug, Default)]
pub struct Hints {
    pub timeout: Option<Duration>,
    pub idempotency_key: Option<String>,
    /// Narrows the taint to one turn of a conversation.
    pub turn: Option<String>,
    /// The model has seen untrusted content from elsewhere.
    pub untrusted: bool,
}

/// The client's return to a call that needed input. Empty in the first round.
#[derive(Clone, Debug, Default)]
pub struct Resumption {
    pub state: Option<String>,
    pub answers: Map<String, Value>,
}

/// Who reads the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Audience {
    /// A client, so the result is cut to size.
    Client,
    /// A `run_code` program, which gets it whole.
    Program {
        /// Whether a retry of the program may make this call again.
        may_resume: bool,
    },
}

/// How a round ended.
pub struct Ended {
    pub reply: Result<Reply, CallError>,
    /// Keep this for as long as the reply, or what is made of it.
    pub memory: crate::admission::Reservation,
}

#[derive(Clone, Debug)]
pub enum Reply {
    Done { output: Output, replayed: bool },
    NeedsInput(Questions),
}

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Questions {
    /// MCP requests, `{"method", "params"}`, by the name that their answers come back under.
    pub requests: Map<String, Value>,
    /// The signed `requestState`.
    pub state: String,
    /// Whether this is our own request for approval, not a worker's for input.
    pub approval: bool,
    /// Whether they quote untrusted output, so that delivering them taints the caller.
    pub untrusted: bool,
    /// For a paused program, as in [`ProgramStep`]. An error that ends the pause must say it.
    pub writes: String,
}

/// What announces changes to a resource.
pub struct Watched {
    /// One for each of its handles.
    pub channels: Vec<Key>,
    pub at_worker: Option<Watch>,
}

impl Call {
    pub(crate) fn reader(&self) -> Reader<'_> {
        Reader { caller: &self.caller, turn: self.hints.turn.as_deref() }
    }

    pub fn deadline(&self) -> Instant {
        let limit = self.operation.timeout;
        self.arrived + self.hints.timeout.map_or(limit, |asked| asked.min(limit))
    }
}
