//! One task in the store: its id, its record, and the lease of the frontend that is running it.
//!
//! Whoever wrote the record's current version owns the task. The lease only tells others that the
//! owner is alive, so two frontends can never both record a result.

use std::{sync::Arc, time::Duration};

use super::record::{Record, Status};
use crate::{
    auth::Caller,
    error::CallError,
    protocol::{
        Dispatcher, Fault,
        records::{self, Footprint, soon},
    },
    signing::{Binding, Purpose},
    store::{Commit, Key, Kind, Version, Write},
    stored::{self, Slot},
    time::Timestamp,
};

/// Timed by the store's clock.
const LEASE: Duration = Duration::from_secs(5);
const PREFIX: &str = "task_";

pub struct Task {
    pub dispatcher: Arc<Dispatcher>,
    pub caller: Arc<Caller>,
    pub id: String,
    pub record: Record,
    /// Whether a frontend held the lease when the record was read.
    pub attended: bool,
    key: Key,
    lease: Key,
    /// Of the record as it is stored.
    version: Option<Version>,
    footprint: Footprint,
}

impl Task {
    /// Not yet stored.
    pub fn new(dispatcher: Arc<Dispatcher>, caller: Arc<Caller>, record: Record) -> Self {
        let name: [u8; 16] = rand::random();
        let sealed =
            dispatcher.frontend.keys.seal(binding(&caller), &name, Timestamp(record.expires));
        Self { record, ..Self::named(dispatcher, caller, format!("{PREFIX}{sealed}"), &name) }
    }

    /// Checks the signature, without touching the store. Call [`Task::load`] next.
    pub fn open(
        dispatcher: &Arc<Dispatcher>,
        caller: &Arc<Caller>,
        id: &str,
    ) -> Result<Self, Fault> {
        let sealed = id.strip_prefix(PREFIX).ok_or_else(unknown)?;
        let opened =
            dispatcher.frontend.keys.open(binding(caller), sealed).map_err(|_| unknown())?;
        Ok(Self::named(dispatcher.clone(), caller.clone(), id.to_owned(), &opened.payload))
    }

    fn named(dispatcher: Arc<Dispatcher>, caller: Arc<Caller>, id: String, name: &[u8]) -> Self {
        let key = |id: &[u8]| dispatcher.frontend.store.key(Kind::Task, &caller.principal, id);
        Self {
            key: key(name),
            lease: key(&[name, b"lease"].concat()),
            record: Record::default(),
            attended: false,
            version: None,
            footprint: Footprint::default(),
            dispatcher,
            caller,
            id,
        }
    }

    pub async fn load(&mut self) -> Result<(), Fault> {
        let keys = [self.key.clone(), self.lease.clone()];
        let mut entries = self.dispatcher.frontend.store.read(&keys, &[], soon()).await?.entries;
        self.attended = entries.pop().flatten().is_some();
        let slot: Slot<Record> = Slot::new(self.key.clone(), entries.pop().flatten())?;
        (self.record, self.version) = (slot.value.ok_or_else(unknown)?, slot.version);
        self.footprint = Footprint::of(&self.record, Timestamp(self.record.expires));
        if !self.caller.has_scopes(&self.record.scopes) {
            let why = "The token lacks the scopes of this task's tool.";
            return Err(Fault::missing_scopes(why, &self.record.scopes));
        }
        Ok(())
    }

    /// Stores the record, and says whether it did: another frontend may have changed it first.
    /// `attend` takes the lease, and otherwise it is given up.
    pub async fn save(&mut self, attend: bool) -> Result<bool, CallError> {
        let frontend = &self.dispatcher.frontend;
        let (now, expires) = (Timestamp::now(), Timestamp(self.record.expires));
        self.record.updated = now.0;
        let footprint = Footprint::of(&self.record, expires);
        let mut usage = records::usage(frontend, &self.caller.principal, self.footprint, footprint);
        // A result is kept whatever it weighs: its work has been done.
        usage.limit = usage.limit.filter(|_| self.record.status() != Status::Ended);
        let record = stored::put(&self.record, expires.since(now).max(LEASE));
        let mut commit = self.leasing(attend);
        commit.writes.push((self.key.clone(), record));
        commit.usage = Some(usage);
        let Some(version) = records::commit(&frontend.store, &commit).await? else {
            return Ok(false);
        };
        (self.version, self.footprint) = (Some(version), footprint);
        Ok(true)
    }

    /// Renews or gives up the lease, and says whether the task is still ours.
    pub async fn hold(&self, attend: bool) -> Result<bool, CallError> {
        Ok(records::commit(&self.dispatcher.frontend.store, &self.leasing(attend)).await?.is_some())
    }

    fn leasing(&self, attend: bool) -> Commit {
        let lease = if attend { stored::put(&(), LEASE) } else { Write::Delete };
        Commit {
            expect: vec![(self.key.clone(), self.version)],
            writes: vec![(self.lease.clone(), lease)],
            ..Commit::default()
        }
    }
}

/// Bound to the OAuth client too, like the `requestState` that a task may hold.
fn binding(caller: &Caller) -> Binding<'_> {
    Binding {
        purpose: Purpose::Task,
        principal: &caller.principal,
        context: caller.client.as_bytes(),
    }
}

fn unknown() -> Fault {
    Fault::invalid_params("Unknown task: its id is damaged, has expired, or is someone else's.")
}
