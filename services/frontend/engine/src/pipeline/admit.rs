//! The checks that need no I/O: scopes, arguments, signatures and the idempotency key.

use std::{
    borrow::Cow,
    sync::{Arc, OnceLock, atomic::AtomicBool},
    time::Duration,
};

use cloakroom_core::{
    caller::{Caller, Principal},
    digest::{digest, shorten},
    error::{CallError, Code, Rejection},
    json::{Document, text::VALUE_BYTES},
    operation::{Arguments, Effect, KeySource, Operation, SessionChoice},
};
use cloakroom_store::{Commit, Key, Kind, Meter};
use parking_lot::Mutex;
use tokio::{sync::mpsc, time::Instant};

use super::{
    Call, Pipeline, Questions,
    handles::{self, Handle},
    identity::{Identity, Intent, Target},
    rounds::Round,
};
use crate::{admission::CallMemory, telemetry::Authority};

/// A call that has passed those checks. Nothing has been read or written yet.
pub struct Admitted<'a> {
    pub pipeline: &'a Arc<Pipeline>,
    pub call: &'a Call,
    pub deadline: Instant,
    pub arguments: Arguments,
    pub(crate) handles: Vec<Handle>,
    /// A hash of who calls which method, on which handles, with what data. A schema change can alter it.
    pub(crate) fingerprint: [u8; 32],
    pub(crate) identity: Identity,
    pub(crate) intent: Option<Intent>,
    pub(crate) round: Round,
    pub(crate) memory: &'a CallMemory<'a>,
    /// Whether it has already been counted against its rate limits.
    pub(super) has_tokens: bool,
    /// Whether a worker or a built-in tool has had the call, and so may be quoted in its error.
    pub(super) sent: AtomicBool,
    /// Takes the questions of a worker that pauses, each with the id of its pause.
    pub(super) pauses: Option<&'a mpsc::Sender<(u64, Questions)>>,
    /// How long the call has waited for answers to them.
    pub(super) paused: Mutex<Duration>,
    shown: OnceLock<Document>,
    /// For the audit line, which outlives this.
    authority: &'a Mutex<Option<Box<Authority>>>,
}

impl<'a> Admitted<'a> {
    pub(super) fn new(
        pipeline: &'a Arc<Pipeline>,
        call: &'a Call,
        memory: &'a CallMemory<'a>,
        authority: &'a Mutex<Option<Box<Authority>>>,
    ) -> Result<Self, CallError> {
        let (operation, principal) = (&*call.operation, &call.caller.principal);
        pipeline.controls.check_caller(&call.caller)?;
        check_scopes(&call.caller, operation)?;
        let arguments = operation.codec.prepare(&call.arguments)?;
        let handles = handles::verify(pipeline, principal, operation, &arguments.handles)?;

        let target = Target::new(&call.caller, operation, &handles);
        let (identity, fingerprint) = target.identity(&arguments);
        let intent = idempotency_key(call, &arguments)?
            .map(|(key, invented)| target.intent(&arguments, key, invented));
        let round = Round::resume(pipeline, call, &identity, &arguments)?;

        Ok(Self {
            pipeline,
            call,
            deadline: call.deadline(),
            arguments,
            handles,
            fingerprint,
            identity,
            intent,
            round,
            memory,
            has_tokens: false,
            sent: AtomicBool::new(false),
            pauses: None,
            paused: Mutex::default(),
            shown: OnceLock::new(),
            authority,
        })
    }

    pub fn operation(&self) -> &'a Operation {
        &self.call.operation
    }

    pub fn principal(&self) -> &'a Principal {
        &self.call.caller.principal
    }

    /// The arguments, as a person or a rule reads them.
    pub(super) fn shown(&self) -> Cow<'_, Document> {
        if let Some(shown) = self.shown.get() {
            return Cow::Borrowed(shown);
        }
        let shown = self.operation().codec.show(&self.arguments);
        // Many small values are slow to write again, and the memory reserved for each covers a copy.
        let values = self.call.arguments.count();
        match shown.count() <= values && shown.text_bytes() <= values * VALUE_BYTES / 2 {
            true => Cow::Borrowed(self.shown.get_or_init(|| shown)),
            false => Cow::Owned(shown),
        }
    }

    /// Notes for the audit line what has decided the call.
    pub(super) fn credit(&self, note: impl FnOnce(&mut Authority)) {
        note(self.authority.lock().get_or_insert_default());
    }

    pub(super) fn forget_credit(&self) {
        self.authority.lock().take();
    }

    /// One of the caller's keys in the store.
    pub fn key(&self, kind: Kind, id: &[u8]) -> Key {
        self.pipeline.store.key(kind, self.principal(), id)
    }

    /// Where the caller's own session is listed, if the call runs in one.
    pub(super) fn own_ledger(&self) -> Option<Key> {
        let operation = self.operation();
        operation.signature.session.as_ref().filter(|it| it.choice == SessionChoice::Own)?;
        Some(self.key(Kind::Ledger, operation.worker()?.as_bytes()))
    }

    /// The rate limits that this call counts against.
    pub fn meters(&self) -> Vec<Meter> {
        if self.has_tokens {
            return Vec::new();
        }
        let overall = &self.pipeline.settings.rate_limit;
        let tool = self.operation().rate_limit.unwrap_or_default();
        let mut meters = Vec::new();
        let mut add = |id: &[u8], per_second: f64, burst: u32, times: u32| {
            if per_second > 0.0 {
                let burst = if burst == 0 { per_second.ceil() as u32 } else { burst };
                let (per_second, burst) =
                    (per_second * f64::from(times), burst.saturating_mul(times));
                meters.push(Meter { key: self.key(Kind::Rate, id), per_second, burst });
            }
        };
        match &self.call.caller.agent {
            None => add(b"", overall.per_second, overall.burst, 1),
            Some(agent) => {
                let id = shorten(&digest("agent's rate", [agent.as_bytes()]));
                add(&id, overall.per_second, overall.burst, 1);
                add(b"all agents", overall.per_second, overall.burst, overall.agents.get());
            }
        }
        // A tool's own limit stays the principal's, so naming more agents does not raise it.
        add(self.operation().name.as_bytes(), tool.per_second, tool.burst, 1);
        meters
    }

    /// An empty commit that counts against what the caller may store.
    pub fn commit(&self) -> Commit {
        let Pipeline { store, settings, .. } = &**self.pipeline;
        let usage = store.usage(self.principal(), Vec::new(), settings.limits.principal_bytes);
        Commit { usage: Some(usage), ..Commit::default() }
    }

    /// Whether it closes a handle and makes none, so that the storage limit must not block it.
    pub fn frees_space(&self) -> bool {
        let signature = &self.operation().signature;
        self.handles.iter().any(|handle| signature.loads[handle.field].closes)
            && signature.stores.iter().all(|field| field.replaces.is_some())
    }

    pub fn over_limit(&self) -> CallError {
        let limit = self.pipeline.settings.limits.principal_bytes;
        let cause = format!(
            "You have reached the {limit} bytes that one caller may store (limits.principal_bytes)."
        );
        CallError::new(
            Code::RateLimited,
            cause,
            "Close handles that you no longer need, or wait for them to expire.",
        )
    }

    /// The deadline, put off by the time that the call has been paused.
    pub(super) fn extended_deadline(&self) -> Instant {
        self.deadline + *self.paused.lock()
    }

    pub fn check_deadline(&self) -> Result<(), CallError> {
        if Instant::now() < self.deadline { Ok(()) } else { Err(CallError::deadline_exceeded()) }
    }

    /// A call with a key checks this only after its replay lookup, so that a handle that has just
    /// expired cannot hide a payment that went through.
    pub fn check_expiry(&self) -> Result<(), CallError> {
        match self.handles.iter().find(|handle| handle.expires.has_passed()) {
            Some(handle) => Err(handle.expired(self.operation())),
            None => Ok(()),
        }
    }
}

pub fn check_scopes(caller: &Caller, operation: &Operation) -> Result<(), CallError> {
    let Operation { name, scopes, .. } = operation;
    if caller.has_scopes(scopes) {
        return Ok(());
    }
    let cause = format!("`{name}` needs a token with the scopes `{}`.", scopes.join(" "));
    let error = CallError::new(Code::PermissionDenied, cause, "Ask the user to grant them.");
    Err(error.rejecting(Rejection::Scopes(scopes.clone())))
}

/// The key, and whether the model chose it.
fn idempotency_key<'k>(
    call: &'k Call,
    arguments: &'k Arguments,
) -> Result<Option<(&'k [u8], bool)>, CallError> {
    let from_host = call.hints.idempotency_key.as_deref().filter(|key| !key.is_empty());
    match (&call.operation.signature.key, from_host, arguments.key.as_deref()) {
        (KeySource::None, ..) => Ok(None),
        (KeySource::Fields, _, fields) => Ok(Some((fields.unwrap_or_default(), false))),
        (_, Some(key), _) => Ok(Some((key.as_bytes(), false))),
        (_, None, Some(key)) => Ok(Some((key, true))),
        (_, None, None) if call.operation.effect == Effect::Action => Err(CallError::new(
            Code::InvalidArgument,
            "`idempotency_key` is missing.",
            "Add a new unique string, and reuse it if you repeat this call.",
        )),
        (_, None, None) => Ok(None),
    }
}
