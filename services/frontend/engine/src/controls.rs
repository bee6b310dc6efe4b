//! What operators have switched off or revoked. Each frontend holds a copy, so a call reads no store.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{
            AtomicBool,
            Ordering::{Acquire, Release},
        },
    },
    time::Duration,
};

use arc_swap::ArcSwap;
use cloakroom_core::{
    caller::{Caller, Principal},
    error::{CallError, Code},
    operation::{self, Operation},
    time::Timestamp,
};
use cloakroom_store::{Commit, Key, Kind, Store, Version, stored};
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::watch;

use crate::records;

/// Every frontend holds all revocations, and they never lapse.
const MOST_REVOCATIONS: usize = 50_000;

#[derive(Clone, PartialEq, prost::Message)]
pub struct ControlsRecord {
    /// By the tool's name.
    #[prost(btree_map = "string, message", tag = "1")]
    pub disabled: BTreeMap<String, Order>,
    /// By the principal's name.
    #[prost(btree_map = "string, message", tag = "2")]
    pub revoked: BTreeMap<String, Order>,
}

/// Who switched a tool off or revoked a caller, and when.
#[derive(Clone, PartialEq, prost::Message, Serialize)]
pub struct Order {
    #[prost(string, tag = "1")]
    pub by: String,
    #[prost(uint64, tag = "2")]
    #[serde(serialize_with = "records::as_time")]
    pub time: u64,
}

impl Order {
    pub(crate) fn now(by: &str) -> Self {
        Self { by: by.into(), time: Timestamp::now().0 }
    }

    pub fn at(&self) -> Timestamp {
        Timestamp(self.time)
    }
}

/// One frontend's copy.
#[derive(Default)]
pub struct Controls {
    current: ArcSwap<ControlsRecord>,
    version: Mutex<Option<Version>>,
    changes: watch::Sender<()>,
    is_loaded: AtomicBool,
}

impl Controls {
    /// Catches up with the store. While that fails, the last copy stays in force.
    pub async fn refresh(&self, store: &Store) -> Result<(), CallError> {
        let [record, marker] = keys(store);
        let version = store.get(&marker, records::deadline()).await?.map(|entry| entry.version);
        if version != *self.version.lock() {
            let slot = records::read(store, &record).await?;
            let mut version = self.version.lock();
            self.current.store(Arc::new(slot.value.unwrap_or_default()));
            *version = slot.version;
            self.changes.send_replace(());
        }
        self.is_loaded.store(true, Release);
        Ok(())
    }

    /// False on a frontend that started while the store was down, until it has read the store.
    pub(crate) fn is_loaded(&self) -> bool {
        self.is_loaded.load(Acquire)
    }

    /// Hears of each change after this moment.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// Whether a token or handle that `principal` was given at `issued` has been revoked since.
    pub fn revokes(&self, principal: &Principal, issued: Timestamp) -> bool {
        self.current.load().revokes(principal, issued)
    }

    pub(crate) fn check_caller(&self, caller: &Caller) -> Result<(), CallError> {
        if !self.revokes(&caller.principal, caller.issued) {
            return Ok(());
        }
        let cause = "The server's operator has revoked this token.";
        Err(CallError::new(Code::PermissionDenied, cause, "Ask the user to sign in again."))
    }

    pub(crate) fn is_enabled(&self, Operation { name, kind, .. }: &Operation) -> bool {
        !(self.current.load().disabled.contains_key(name) && matches!(kind, operation::Kind::Tool))
    }

    pub(crate) fn check_enabled(&self, operation: &Operation) -> Result<(), CallError> {
        if self.is_enabled(operation) {
            return Ok(());
        }
        let cause = format!("The server's operator has switched `{}` off.", operation.name);
        let advice = "Tell the user. It cannot be called until it is switched on again.";
        Err(CallError::new(Code::PermissionDenied, cause, advice))
    }
}

impl ControlsRecord {
    pub async fn read(store: &Store) -> Result<Self, CallError> {
        let [record, _] = keys(store);
        Ok(records::read(store, &record).await?.value.unwrap_or_default())
    }

    pub fn revokes(&self, principal: &Principal, issued: Timestamp) -> bool {
        self.revoked.get(principal.name()).is_some_and(|order| issued.0 <= order.time)
    }

    pub(crate) async fn change(store: &Store, change: impl Fn(&mut Self)) -> Result<(), CallError> {
        let [key, marker] = keys(store);
        loop {
            let slot = records::read::<Self>(store, &key).await?;
            let expect = vec![slot.unchanged()];
            let mut record = slot.value.unwrap_or_default();
            change(&mut record);
            if record.revoked.len() > MOST_REVOCATIONS {
                let cause = format!("At most {MOST_REVOCATIONS} callers can be revoked.");
                return Err(CallError::new(Code::FailedPrecondition, cause, "Rotate the keys."));
            }
            let writes = vec![
                (key.clone(), stored::put(&record, Duration::MAX)),
                (marker.clone(), stored::put(&(), Duration::MAX)),
            ];
            let commit = Commit { expect, writes, ..Commit::default() };
            if records::commit(store, &commit).await? {
                return Ok(());
            }
        }
    }
}

/// The record, and an empty marker that is written with it and so has its version, for polling.
/// They are of the one kind that a read server may read and may not write.
fn keys(store: &Store) -> [Key; 2] {
    ["controls", "controls-version"].map(|id| store.shared_key(Kind::Handle, id.as_bytes()))
}
