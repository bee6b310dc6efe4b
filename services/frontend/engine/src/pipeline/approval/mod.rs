//! The gate: whether a call may run now, is refused, or waits for a person.
//!
//! Most calls pass on what their snapshot already holds. The rest go on to `waiting`.

mod ask;
mod describe;
mod form;
mod permit;
mod preview;
mod reasons;
mod waiting;

use cloakroom_core::{
    digest::{digest, shorten},
    error::{CallError, Code},
    json::{Document, Node},
    operation::{Approval, Effect, Kind, Operation},
};
use cloakroom_store::Key;

pub use self::permit::Permit;
use super::{Reply, admit::Admitted, snapshot::Snapshot};
use crate::{
    rules::{Facts, Ruling, Then},
    taint::{CopyCheck, TaintCheck, holds_url, might_be_url},
};

/// What must be read to judge one call. The default reads nothing.
#[derive(Default)]
pub struct Gate {
    pub taint: TaintCheck,
    pub copies: CopyCheck,
    /// Leads to the call's approval, if it has been asked about.
    pub latest: Option<Key>,
    /// Whether a taint stops it.
    guarded: bool,
    ruled: bool,
    /// Whether it has already waited for its pending approval.
    waited: bool,
}

pub enum Verdict {
    /// If the snapshot now has a permit, the call must spend it.
    Run,
    /// Something has changed, so read a new snapshot.
    Again,
    Ask(Box<Reply>),
}

impl Gate {
    pub fn new(admitted: &Admitted<'_>) -> Self {
        let Admitted { pipeline, call, .. } = *admitted;
        let operation = admitted.operation();
        let (effect, ruled) =
            (operation.effect, pipeline.settings.rules.of(operation).next().is_some());
        let guarded = match (effect, operation.approval) {
            (Effect::Read, _) => operation.open_world.unwrap_or_else(|| names_a_url(admitted)),
            (_, Approval::Never) | (Effect::State, Approval::Deferred) => false,
            _ => true,
        };
        let mut gate = Self { guarded, ruled, ..Self::default() };
        if guarded || ruled || effect != Effect::Read {
            gate.taint = TaintCheck::new(&pipeline.taints, call.reader());
        }
        if guarded && effect != Effect::State {
            gate.copies = CopyCheck::new(&pipeline.taints, call.reader(), &admitted.shown());
        }
        if guarded || ruled || effect == Effect::Action {
            gate.latest = Some(latest_key(admitted));
        }
        gate
    }

    pub fn reads_nothing(&self) -> bool {
        self.taint.marks.is_empty()
    }

    /// Call it after the replay lookup: a replay needs no approval, and no rule sees it.
    pub async fn check(
        &mut self,
        admitted: &Admitted<'_>,
        snapshot: &mut Snapshot,
    ) -> Result<Verdict, CallError> {
        admitted.forget_credit();
        let ruling = self.apply_rules(admitted, snapshot)?;
        let copied = self.copies.copied(&snapshot.found);
        let stops = reasons::find(admitted, snapshot, self.guarded, ruling, copied);
        let asked_before = snapshot.latest.as_ref().is_some_and(|slot| slot.value.is_some());
        if stops.reasons.is_empty() && !asked_before && !admitted.round.has_ticket() {
            return Ok(Verdict::Run);
        }
        Box::pin(waiting::resolve(admitted, snapshot, &stops, &mut self.waited)).await
    }

    /// Fails if a rule denies the call.
    pub fn apply_rules<'a>(
        &self,
        admitted: &Admitted<'a>,
        snapshot: &Snapshot,
    ) -> Result<Option<Ruling<'a>>, CallError> {
        if !self.ruled {
            return Ok(None);
        }
        let ruling = judge(admitted, snapshot, admitted.operation(), &admitted.shown());
        let Some(Ruling { name, then, failed }) = ruling else { return Ok(None) };
        admitted.credit(|authority| authority.rule = Some(name.into()));
        if then != Then::Deny {
            return Ok(ruling);
        }
        let because =
            if failed { ", since it cannot be evaluated for these arguments" } else { "" };
        Err(CallError::new(
            Code::PermissionDenied,
            format!("The rule {name:?} denies this call{because}."),
            "Tell the user. Only the server's operator can change that.",
        ))
    }
}

fn judge<'a>(
    admitted: &Admitted<'a>,
    snapshot: &Snapshot,
    operation: &Operation,
    arguments: &Document,
) -> Option<Ruling<'a>> {
    admitted.pipeline.settings.rules.judge(&Facts {
        operation,
        arguments: arguments.root(),
        caller: &admitted.call.caller,
        tainted: snapshot.taint.is_some() || snapshot.states().any(|state| state.tainted),
    })
}

fn names_a_url(admitted: &Admitted<'_>) -> bool {
    let operation = admitted.operation();
    // A person types the arguments of a prompt or a completion, so no model can leak through them.
    if operation.is_builtin() || matches!(operation.kind, Kind::Prompt { .. } | Kind::Completion) {
        return false;
    }
    // Most arguments cannot hold one, and need not be rendered.
    let might = admitted.call.arguments.root().all().filter_map(Node::as_str).any(might_be_url);
    might && admitted.shown().root().members().any(|(name, value)| holds_url(name, value))
}

/// Leaves out the idempotency key, since a model often invents a new one when it repeats a call.
fn latest_key(admitted: &Admitted<'_>) -> Key {
    let Admitted { call, identity, .. } = admitted;
    let fields =
        Vec::from_iter(identity.handle_fields.iter().flat_map(|field| field.to_be_bytes()));
    let agent = call.caller.agent.as_deref().unwrap_or_default();
    let names = [&call.operation.name, &call.caller.client, agent].map(str::as_bytes);
    let id = digest("approval", [&identity.hash[..], &fields].into_iter().chain(names));
    admitted.key(cloakroom_store::Kind::Approval, &shorten(&id))
}
