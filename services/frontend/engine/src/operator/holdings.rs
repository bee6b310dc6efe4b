//! What a principal has in the store, and how an operator takes it away.

use cloakroom_core::{caller::Principal, error::CallError, time::Timestamp};
use cloakroom_store::{Commit, Key, Kind, Usage};
use serde::Serialize;

use super::{Actor, Error, Operator, deadline};
use crate::{
    activity::HandleEntry,
    approvals::{self, Decision},
    controls::{ControlsRecord, Order},
    fleet,
    pipeline::handles::{Change, Loaded, State},
    records, sessions,
    telemetry::OperatorAction,
};

/// States can be large, so only this many are in memory at once.
const STATES_AT_ONCE: usize = 20;

#[derive(Serialize)]
pub struct Holdings {
    /// Those of its newest handles that are still open.
    pub handles: Vec<OpenHandle>,
    /// What counts against `limits.principal_bytes`.
    pub stored_bytes: u64,
    pub revoked: Option<Order>,
}

#[derive(Serialize)]
pub struct OpenHandle {
    #[serde(flatten)]
    pub entry: HandleEntry,
    pub bytes: usize,
    pub tainted: bool,
    /// Whether a claim holds it.
    pub locked: bool,
}

impl Operator {
    pub async fn holdings(&self, actor: &Actor, caller: &Principal) -> Result<Holdings, Error> {
        self.may_see(actor, caller.name()).then_some(()).ok_or(Error::Forbidden)?;
        let mut controls = ControlsRecord::read(&self.store).await?;
        let mut handles = Vec::new();
        for entries in fleet::handles::newest(&self.store, caller).await?.chunks(STATES_AT_ONCE) {
            let keys: Vec<_> = entries.iter().map(|entry| self.state_key(caller, entry)).collect();
            let states = records::read_all::<State>(&self.store, &keys).await?;
            handles.extend(entries.iter().zip(states).filter_map(|(entry, state)| {
                let state = state.filter(|it| !controls.revokes(caller, Timestamp(it.minted)))?;
                let (bytes, locked) = (state.message.len(), !state.locked_by.is_empty());
                Some(OpenHandle { entry: entry.clone(), bytes, tainted: state.tainted, locked })
            }));
        }
        let usage = self.store.key(Kind::Usage, caller, b"");
        let stored_bytes = self.store.used(&usage, deadline()).await.map_err(CallError::from)?;
        Ok(Holdings { handles, stored_bytes, revoked: controls.revoked.remove(caller.name()) })
    }

    /// `id` is as [`Self::holdings`] gives it.
    pub async fn close_handle(
        &self,
        actor: &Actor,
        caller: &Principal,
        id: &str,
    ) -> Result<(), Error> {
        const NOT_FOUND: Error = Error::NotFound("handle");
        self.check_operator(actor)?;
        let listed = fleet::handles::newest(&self.store, caller).await?;
        let entry = listed.iter().find(|entry| entry.name() == id.trim()).ok_or(NOT_FOUND)?;
        loop {
            let slot = records::read::<State>(&self.store, &self.state_key(caller, entry)).await?;
            if !slot.value.as_ref().ok_or(NOT_FOUND)?.locked_by.is_empty() {
                let why = "a call that is running or in doubt holds that handle: settle it first";
                return Err(Error::Conflict(why.into()));
            }
            if let (Some(worker), Some(state)) = (&entry.session_at, &slot.value) {
                let book = sessions::Book::new(&self.store, caller, worker);
                book.retire(&state.message, deadline()).await?;
            }
            let key = self.store.key(Kind::Usage, caller, b"");
            let usage = Some(Usage { key, changes: Vec::new(), limit: None });
            let mut commit = Commit { usage, ..Commit::default() };
            let loaded = Loaded { slot, expires: Timestamp(entry.expires) };
            loaded.write(&Change::Close, false, &mut commit);
            if records::commit(&self.store, &commit).await? {
                break;
            }
        }
        self.audit.operator_acted(&OperatorAction {
            handle: Some(&entry.name()),
            ..OperatorAction::new(actor.name(), "close_handle", caller.name())
        });
        Ok(())
    }

    /// Ends every token, handle, session, approval, grant and console sign-in that `caller` has been given until now.
    pub async fn revoke(&self, actor: &Actor, caller: &Principal) -> Result<(), Error> {
        self.check_operator(actor)?;
        let order = Order::now(actor.name());
        let revoke = |controls: &mut ControlsRecord| {
            controls.revoked.insert(caller.name().into(), order.clone());
        };
        ControlsRecord::change(&self.store, revoke).await?;
        self.audit.operator_acted(&OperatorAction::new(actor.name(), "revoke", caller.name()));
        // These go first, since approving one can give a grant.
        let withdrawn = Decision::new(approvals::State::Withdrawn, Some(actor.name()));
        for store in self.stores() {
            let book = approvals::Book::of(&store, caller, deadline());
            for found in book.pending().await? {
                book.decide(found.nonce, &withdrawn).await?;
            }
        }
        for grant in self.grants(actor, caller).await? {
            match self.withdraw_grant(actor, &grant.id).await {
                Ok(()) | Err(Error::NotFound(_)) => {}
                Err(error) => return Err(error),
            }
        }
        for store in self.stores() {
            for worker in fleet::frontends::worker_names(&store).await? {
                let book = sessions::Book::new(&store, caller, &worker);
                book.retire_until(order.at(), deadline()).await?;
            }
        }
        Ok(())
    }

    fn state_key(&self, owner: &Principal, entry: &HandleEntry) -> Key {
        self.store.key(Kind::Handle, owner, &entry.id.to_be_bytes())
    }
}
