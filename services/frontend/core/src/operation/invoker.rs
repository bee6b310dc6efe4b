//! One attempt at a call to a worker, and the ways that it can end.

use std::time::Duration;

use bytes::Bytes;
use cloakroom_proto::v1::{InputAnswers, InputRequest};
use futures_util::future::BoxFuture;
use http::{HeaderMap, HeaderName, HeaderValue};
use tokio::time::Instant;

use super::{Arguments, Operation};
use crate::{
    assertions::Assertions,
    caller::{Caller, Principal},
    error::CallError,
    json::Document,
    output::{Notice, Output},
    trace::Trace,
};

const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("cloakroom-idempotency-key");

/// A reply up to this size needs no reservation.
pub const SMALL_REPLY_BYTES: usize = 16 * 1024;
/// How much of an ACTION's reply may be buffered while it waits for its reservation.
pub const ACTION_REPLY_BYTES: usize = 64 * 1024;

/// Sends one operation's calls to its worker.
pub trait Invoker: Send + Sync {
    /// Returns by the request's deadline. Dropping the future cancels the call.
    ///
    /// An ACTION must reach the worker at most once. Anything else may be sent again.
    fn call<'a>(
        &'a self,
        request: &'a Request<'a>,
        observer: &'a mut dyn Observer,
    ) -> BoxFuture<'a, Attempt>;

    /// How many calls one frontend may have running at the worker, over all of its operations.
    fn capacity(&self) -> usize;

    /// Asks the worker about types that `arguments` name and the codec does not know. Returns
    /// whether the codec knows more now, so that it may accept what it refused.
    fn learn<'a>(&'a self, _arguments: &'a Document, _deadline: Instant) -> BoxFuture<'a, bool> {
        Box::pin(async { false })
    }

    /// Asks the worker to announce changes to the resource that `arguments` name, if it has to be
    /// asked.
    fn watch(&self, _arguments: &Arguments, _watcher: &Principal) -> Option<Watch> {
        None
    }
}

/// Keeps a worker announcing changes to a resource, until it is dropped.
pub type Watch = Box<dyn Send + Sync>;

pub struct Request<'a> {
    pub operation: &'a Operation,
    /// From the operation's own codec.
    pub arguments: &'a Arguments,
    /// The state behind each handle that was sent, with its index in `Signature::loads`.
    pub states: &'a [(usize, &'a Bytes)],
    /// The session that `Signature::session` chose. If the worker has lost it, end the attempt as
    /// not sent, with the code `handle_expired`.
    pub session: Option<&'a Bytes>,
    /// Answers to the worker's questions. A preview has none.
    pub input: Option<&'a InputAnswers>,
    /// The same for every attempt at one intent. It is base64url.
    pub idempotency_key: Option<&'a str>,
    pub caller: &'a Caller,
    pub assertions: &'a Assertions,
    pub trace: &'a Trace,
    /// The timeout of the tool that was called, which the assertion must outlast.
    pub timeout: Duration,
    pub deadline: Instant,
    pub memory: &'a dyn ReplyMemory,
}

/// Where a reply gets its room.
pub trait ReplyMemory: Sync {
    /// Await this before reading a reply past [`SMALL_REPLY_BYTES`], and again as it grows. `bytes`
    /// is its whole size so far, uncompressed. On an error, end the attempt with that error.
    ///
    /// For an ACTION it may wait, and never fails.
    fn reserve(&self, bytes: usize) -> BoxFuture<'_, Result<(), CallError>>;
}

/// For replies that are no caller's, such as a worker's description of itself.
pub struct Unmetered;

impl ReplyMemory for Unmetered {
    fn reserve(&self, _: usize) -> BoxFuture<'_, Result<(), CallError>> {
        Box::pin(async { Ok(()) })
    }
}

/// Hears what happens before an attempt ends.
pub trait Observer: Send {
    /// The reply has begun, so the request has left the worker's queue.
    fn reply_began(&mut self);

    /// The notice is already cleaned, if the operation's output is untrusted.
    fn notice(&mut self, notice: Notice) -> BoxFuture<'_, ()>;

    /// Whether the client asked for progress or log lines.
    fn wants_notices(&self) -> bool;

    /// Puts questions to the client while the call waits at the worker. Only an operation that
    /// `Signature::pauses` may.
    fn ask(&mut self, questions: InputRequest) -> BoxFuture<'_, Resumed>;
}

/// How a pause ended.
pub struct Resumed {
    pub answers: Result<InputAnswers, CallError>,
    /// Replaces the request's, since the wait for a person does not count against the worker.
    pub deadline: Instant,
}

/// How an attempt ended. Each error is what the caller is told if nothing is left in doubt.
#[derive(Debug)]
pub enum Attempt {
    Answered(Answer),
    /// No worker saw the request.
    NotSent(CallError),
    /// Refused, perhaps before the worker looked at the idempotency key. This attempt did nothing,
    /// but the refusal says nothing about an earlier one.
    RefusedEarly(CallError),
    /// Refused by the worker itself, so no attempt under this key has had an effect.
    Refused(CallError),
    /// The request may have taken effect.
    MayHaveRun(CallError),
}

#[derive(Debug)]
pub enum Answer {
    Done {
        /// Without handles, which the engine adds. Untrusted text is cleaned.
        output: Output,
        /// The new state for each of `Signature::stores`. `None` changes nothing.
        states: Vec<Option<Bytes>>,
    },
    /// The worker did nothing, and has questions.
    NeedsInput(InputRequest),
}

impl Request<'_> {
    /// What every worker is told of a call: its trace, its caller and its key.
    pub fn metadata(&self) -> HeaderMap {
        let mut metadata = HeaderMap::with_capacity(8);
        self.trace.inject(&mut metadata);
        let worker = self.operation.worker().unwrap_or_default();
        self.assertions.identify(self.caller, worker, self.timeout, &mut metadata);
        if let Some(key) = self.idempotency_key {
            let key = HeaderValue::try_from(key).expect("base64url is visible ASCII");
            metadata.insert(IDEMPOTENCY_KEY, key);
        }
        metadata
    }
}

impl Attempt {
    /// For calls that are safe to repeat, so that it does not matter how they failed.
    pub fn into_result(self) -> Result<Answer, CallError> {
        match self {
            Self::Answered(answer) => Ok(answer),
            Self::NotSent(error)
            | Self::RefusedEarly(error)
            | Self::Refused(error)
            | Self::MayHaveRun(error) => Err(error),
        }
    }
}
