//! The one way that a call runs: admit it, run it as its effect requires, deliver the reply.

mod action;
mod admit;
mod approval;
mod attempt;
mod audit;
mod call;
mod claim;
mod config;
mod handle_locks;
pub(crate) mod handles;
mod identity;
mod notices;
mod parts;
mod pause;
mod questions;
mod read;
mod record;
pub mod resolve;
mod rounds;
mod session;
mod settle;
mod snapshot;
mod state;
mod taint;

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

pub use admit::Admitted;
pub(crate) use admit::check_scopes;
pub use call::*;
use cloakroom_core::{
    caller::Caller,
    error::{CallError, Code},
    operation::{Backend, Effect},
};
pub use config::{RateLimitConfig, Settings};
use parking_lot::Mutex;
pub use parts::{ApprovalListener, BuiltinTool, BuiltinTools, NewApproval, Pipeline};
use prost::Message;
pub use record::{ACTION_RECORD_TTL, STATE_RECORD_TTL};
pub(crate) use record::{charge, check_same_call};
pub(crate) use rounds::ask_for_program;
use tokio::{
    sync::mpsc,
    time::{Instant, timeout_at},
};
use tokio_util::sync::CancellationToken;

use self::audit::Audit;
use crate::{
    admission::{CallMemory, LARGE_INPUT_BYTES, Movable, Reservation, offload},
    taint::Reader,
};

/// How long past its deadline an ACTION may take to record its outcome.
pub const COMMIT_GRACE: Duration = Duration::from_secs(2);

impl Pipeline {
    /// Runs one round of a call, and audits it. It returns by the deadline, or [`COMMIT_GRACE`] after
    /// it for an ACTION. Dropping the future cancels a READ or a STATE write; an ACTION goes on.
    ///
    /// `place` is held until the work ends. A program's calls have none, since the program has one.
    pub async fn run(self: &Arc<Self>, call: &Call, place: Option<Reservation>) -> Ended {
        let (is_action, pauses) =
            (call.operation.effect == Effect::Action, call.operation.signature.pauses);
        if !is_action && !pauses {
            return audited(self, call, None, None).await;
        }
        let abandoned = CancellationToken::new();
        let on_drop = abandoned.clone().drop_guard();
        let (asker, questions) = pauses.then(|| mpsc::channel(1)).unzip();
        let detached = self.detached.spawn(Movable::new(Box::pin({
            let (pipeline, call) = (self.clone(), call.clone());
            async move {
                let _place = place;
                let work = audited(&pipeline, &call, Some(&abandoned), asker.as_ref());
                if is_action { Some(work.await) } else { abandoned.run_until_cancelled(work).await }
            }
        })));
        let ended = match questions {
            None => detached.await.ok().flatten(),
            Some(questions) => {
                Box::pin(pause::first_round(self, call, detached, questions, on_drop)).await
            }
        };
        let ended = ended.unwrap_or_else(|| {
            let cause = "The server failed while it ran this call.";
            let reply = Err(CallError::new(Code::OutcomeUnknown, cause, action::REPEAT_UNCHANGED));
            Ended { reply, memory: self.admission.account(&call.caller.principal) }
        });
        if ended.memory.amount() >= LARGE_INPUT_BYTES {
            offload(&ended.memory).await;
        }
        ended
    }

    /// Checks a resource's scopes and handles, and returns what announces changes to it.
    pub fn watch(self: &Arc<Self>, call: &Call) -> Result<Watched, CallError> {
        let authority = Mutex::default();
        let memory = CallMemory::new(&self.admission, &call.caller.principal, &call.operation);
        let admitted = Admitted::new(self, call, &memory, &authority)?;
        admitted.check_expiry()?;
        let at_worker = match &call.operation.backend {
            Backend::Worker { invoker, .. } => {
                invoker.watch(&admitted.arguments, admitted.principal())
            }
            Backend::Builtin => None,
        };
        let channels = admitted.handles.into_iter().map(|handle| handle.key).collect();
        Ok(Watched { channels, at_worker })
    }

    /// Hands out a result that was kept for later, as a task's is. If it is untrusted, this records
    /// the taint again, and withholds the result if that fails.
    pub async fn deliver(
        &self,
        caller: &Caller,
        hints: &Hints,
        tool: &str,
        result: Result<Reply, CallError>,
        deadline: Instant,
    ) -> Result<Reply, CallError> {
        let reader = Reader { caller, turn: hints.turn.as_deref() };
        taint::deliver(&self.taints, reader, tool, result, deadline).await
    }
}

/// An ACTION is not dropped when its caller goes away, so `abandoned` tells it that instead.
async fn audited(
    pipeline: &Arc<Pipeline>,
    call: &Call,
    abandoned: Option<&CancellationToken>,
    pauses: Option<&mpsc::Sender<(u64, Questions)>>,
) -> Ended {
    let (admission, principal) = (&pipeline.admission, &call.caller.principal);
    let memory = CallMemory::new(admission, principal, &call.operation);
    let authority = Mutex::default();
    let mut audit = Audit::begin(pipeline, call, &authority);
    let mut sent = false;
    let result = async {
        // A write needs the store anyway, so it never runs without knowing what is revoked.
        if call.operation.effect != Effect::Read && !pipeline.controls.is_loaded() {
            let refresh = Box::pin(pipeline.controls.refresh(&pipeline.store));
            let refreshed = timeout_at(call.deadline(), refresh).await;
            refreshed.unwrap_or_else(|_| {
                Err(CallError::unavailable("The server cannot reach its store."))
            })?;
        }
        // The host reports untrusted content only once, so record it before anything can fail.
        if call.hints.untrusted {
            let strings = Default::default();
            Box::pin(pipeline.taints.mark(call.reader(), None, &strings, call.deadline())).await?;
        }
        admission.check_rate(principal)?;
        let answers = &call.resumption.answers;
        memory.begin(&call.operation, &call.arguments, answers, call.deadline()).await?;
        let refused = |_: &CallError| admission.count_refusal(principal);
        let admit = || Admitted::new(pipeline, call, &memory, &authority);
        let mut admitted = match (admit(), &call.operation.backend) {
            (Err(error), Backend::Worker { invoker, .. })
                if error.code == Code::InvalidArgument =>
            {
                let learned = invoker.learn(&call.arguments, call.deadline()).await;
                if learned { admit() } else { Err(error) }
            }
            (admitted, _) => admitted,
        }
        .inspect_err(refused)?;
        audit.admitted(&admitted);
        admitted.pauses = pauses;
        // Large arguments take long to search, so the rate limit comes first.
        if memory.is_large() {
            Box::pin(read::take_tokens(&admitted, &admitted.meters()))
                .await
                .inspect_err(refused)?;
            admitted.has_tokens = true;
        }
        // Rarer paths are boxed, to keep the common future small enough to move cheaply.
        let result = match (&call.operation.backend, call.operation.effect) {
            (Backend::Builtin, _) => {
                let tool = pipeline.builtins.get(call.operation.name.as_str());
                let tool =
                    tool.ok_or_else(|| CallError::internal("This built-in tool is missing."))?;
                pipeline.controls.check_enabled(&call.operation)?;
                read::admit_builtin(&admitted).await?;
                admitted.sent.store(true, Relaxed);
                tool.call(&admitted).await
            }
            _ if let Some(id) = admitted.round.pause() => {
                Box::pin(read::take_tokens(&admitted, &admitted.meters())).await?;
                Box::pin(pause::resume(&admitted, id)).await
            }
            (_, Effect::Read) => read::run(&admitted).await,
            (_, Effect::State) => state::run(&admitted).await,
            (_, Effect::Action) => Box::pin(action::run(&admitted, abandoned)).await,
        };
        sent = admitted.sent.load(Relaxed);
        finish(&admitted, result).await
    }
    .await;
    if let (Err(error), false) = (&result, sent) {
        audit.explain(error);
    }
    let reply = match result {
        Ok(Reply::Done { output, .. }) if !memory.may_deliver(|| output.encoded_len()) => {
            let cause = "The call took effect, but the server has no room to deliver its result \
                         (`limits.memory_bytes`).";
            Err(CallError::overloaded(cause))
        }
        reply => reply,
    };
    audit.end(&reply);
    Ended { memory: memory.end(reply.is_ok()), reply }
}

/// Records the taint and then cuts the result to size. In the other order, untrusted content could
/// be read through `read_output` before the taint exists.
async fn finish(
    admitted: &Admitted<'_>,
    result: Result<Reply, CallError>,
) -> Result<Reply, CallError> {
    let Admitted { pipeline, call, .. } = *admitted;
    let (principal, operation) = (admitted.principal(), &*call.operation);
    let deadline = match operation.effect {
        Effect::Action => admitted.extended_deadline() + COMMIT_GRACE,
        Effect::Read | Effect::State => admitted.extended_deadline(),
    };
    let unrepeatable = operation.effect == Effect::State
        && admitted.intent.is_none()
        && matches!(result, Ok(Reply::Done { .. }));

    match pipeline.deliver(&call.caller, &call.hints, &operation.name, result, deadline).await {
        Ok(Reply::Done { output, replayed }) if call.audience == Audience::Client => {
            let output = pipeline.pages(principal).fit(operation, output, deadline).await;
            Ok(Reply::Done { output, replayed })
        }
        Err(withheld) if unrepeatable => {
            Err(CallError::new(Code::OutcomeUnknown, withheld.cause, state::LOOK_FIRST))
        }
        result => result,
    }
}
