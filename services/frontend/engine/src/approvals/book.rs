//! One principal's approvals and grants in the store.

use std::time::Duration;

use cloakroom_core::{caller::Principal, error::CallError, role::Role, time::Timestamp};
use cloakroom_store::{
    Commit, Entry, Key, Kind, Outcome, Store, Tag, Usage, Write,
    stored::{self, Slot},
};
use prost::Message;
use tokio::time::Instant;

use super::{Details, Grant, Grants, Id, Latest, Record, State, Status};

/// Changes in the same commit as the records that it lists, so it can bound them.
#[derive(Clone, PartialEq, Message)]
struct Pending {
    /// When each expires, by its nonce.
    #[prost(btree_map = "fixed64, uint64", tag = "1")]
    expiries: std::collections::BTreeMap<u64, u64>,
}

pub struct Book {
    store: Store,
    owner: Tag,
    deadline: Instant,
}

/// An approval as it was read.
pub struct Found {
    pub nonce: u64,
    pub record: Record,
    pub status: Status,
    slot: Slot<()>,
}

/// How a pending approval ends.
pub struct Decision {
    pub state: State,
    pub by: Option<String>,
    pub denial: Option<String>,
    pub grant: Option<Grant>,
    pub grants_program: bool,
    /// Whether it is a yes in the client's own form.
    pub in_form: bool,
}

pub enum Opened {
    Yes(u64),
    /// Something that the commit expected has changed.
    Conflict,
    TooMany,
    OverLimit,
}

impl Decision {
    pub fn new(state: State, by: Option<&str>) -> Self {
        Self {
            state,
            by: by.map(Into::into),
            denial: None,
            grant: None,
            grants_program: false,
            in_form: false,
        }
    }
}

impl Found {
    /// The first answer stands, except that a form that was declined can still be accepted: its
    /// client could have it shown again anyway.
    pub fn is_open_to(&self, decision: &Decision) -> bool {
        let declined = self.status == Status::Denied && self.record.state() == State::Declined;
        self.status == Status::Pending
            || (decision.in_form && declined && !Timestamp(self.record.expires).has_passed())
    }

    /// The write that leads its call to it.
    pub fn as_latest(&self) -> Write {
        stored::put(&Latest { nonce: self.nonce }, remaining(self.record.kept_until))
    }
}

impl Book {
    pub fn new(store: Store, owner: Tag, deadline: Instant) -> Self {
        Self { store, owner, deadline }
    }

    pub fn of(store: &Store, principal: &Principal, deadline: Instant) -> Self {
        Self::new(store.clone(), Store::tag(principal), deadline)
    }

    pub fn id(&self, nonce: u64) -> Id {
        Id { read_role: self.store.role() == Role::Read, owner: self.owner, nonce }
    }

    pub async fn find(&self, nonce: u64) -> Result<Option<Found>, CallError> {
        let keys = [self.key_of(nonce, b"r"), self.key_of(nonce, b"")];
        let mut entries = self.store.read(&keys, &[], self.deadline).await?.entries.into_iter();
        let (Some(Some(Entry { version, value })), Some(used)) = (entries.next(), entries.next())
        else {
            return Ok(None);
        };
        let (record, [key, _]): (Record, _) = (stored::decode(value)?, keys);
        let slot = Slot { key, version: Some(version), value: None };
        Ok(Some(Found { nonce, status: record.status(used.is_some()), record, slot }))
    }

    pub async fn details(&self, nonce: u64) -> Result<Details, CallError> {
        let details = self.slot(self.key_of(nonce, b"d")).await?.value;
        details.ok_or_else(|| CallError::unavailable("The approval has just expired."))
    }

    pub async fn grants(&self) -> Result<Slot<Grants>, CallError> {
        self.slot(self.key(b"grants")).await
    }

    /// The approvals that wait for an answer.
    pub async fn pending(&self) -> Result<Vec<Found>, CallError> {
        let nonces = self.pending_list().await?.1.expiries.into_keys();
        let found =
            futures_util::future::try_join_all(nonces.map(|nonce| self.find(nonce))).await?;
        Ok(found.into_iter().flatten().filter(|found| found.status == Status::Pending).collect())
    }

    /// Stores a new approval as its call's `latest`, in the same step as `commit`.
    pub async fn open(
        &self,
        (record, details): (&Record, &Details),
        latest: &Slot<Latest>,
        max_pending: usize,
        mut commit: Commit,
    ) -> Result<Opened, CallError> {
        let (list, mut pending) = self.pending_list().await?;
        if pending.expiries.len() >= max_pending {
            return Ok(Opened::TooMany);
        }
        let (nonce, ttl) = (rand::random(), remaining(record.kept_until));
        pending.expiries.insert(nonce, record.expires);
        write_list(&list, &pending, &mut commit);
        commit.expect.push(latest.unchanged());
        commit.writes.extend([
            (latest.key.clone(), stored::put(&Latest { nonce }, ttl)),
            (self.key_of(nonce, b"r"), stored::put(record, ttl)),
            (self.key_of(nonce, b"d"), stored::put(details, ttl)),
        ]);
        if let Some(usage) = &mut commit.usage {
            let sizes = [0, record.encoded_len(), details.encoded_len()];
            usage.changes.push((Timestamp(record.kept_until), sizes.map(Usage::cost).iter().sum()));
        }
        Ok(match self.store.commit(&commit, self.deadline).await? {
            Outcome::Committed(_) => Opened::Yes(nonce),
            Outcome::Conflict | Outcome::Unknown => Opened::Conflict,
            Outcome::OverLimit => Opened::OverLimit,
        })
    }

    /// Ends an approval if it is still open to `decision`, and says whether this did.
    pub async fn decide(&self, nonce: u64, decision: &Decision) -> Result<bool, CallError> {
        loop {
            let open = |found: &Found| found.is_open_to(decision);
            let Some(Found { mut record, slot, .. }) = self.find(nonce).await?.filter(open) else {
                return Ok(false);
            };
            record.set_state(decision.state);
            (record.decided_by, record.denial) = (decision.by.clone(), decision.denial.clone());
            record.grants_program = decision.grants_program;
            // The caller gets as long to come back for the answer as the person had to give it.
            record.expires = Timestamp::now().0 + record.expires.saturating_sub(record.created);

            let mut commit = Commit { expect: vec![slot.unchanged()], ..Commit::default() };
            commit.writes.push((slot.key, stored::put(&record, remaining(record.kept_until))));
            let (list, mut pending) = self.pending_list().await?;
            pending.expiries.remove(&nonce);
            write_list(&list, &pending, &mut commit);
            if let Some(mut grant) = decision.grant.clone() {
                (grant.nonce, grant.granted_by) = (nonce, decision.by.clone().unwrap_or_default());
                Grants::edit(&self.grants().await?, &mut commit, |all| all.push(grant));
            }
            if self.commit(&commit).await? {
                return Ok(true);
            }
        }
    }

    /// False if something that it expects has changed.
    pub async fn commit(&self, commit: &Commit) -> Result<bool, CallError> {
        match self.store.commit(commit, self.deadline).await? {
            Outcome::Committed(_) => Ok(true),
            Outcome::Conflict if Instant::now() < self.deadline => Ok(false),
            _ => Err(CallError::unavailable("The store did not confirm the change.")),
        }
    }

    async fn pending_list(&self) -> Result<(Slot<Pending>, Pending), CallError> {
        let mut slot: Slot<Pending> = self.slot(self.key(b"pending")).await?;
        let mut pending = slot.value.take().unwrap_or_default();
        pending.expiries.retain(|_, expires| !Timestamp(*expires).has_passed());
        Ok((slot, pending))
    }

    async fn slot<T: Message + Default>(&self, key: Key) -> Result<Slot<T>, CallError> {
        let entry = self.store.get(&key, self.deadline).await?;
        Slot::new(key, entry)
    }

    fn key_of(&self, nonce: u64, suffix: &[u8]) -> Key {
        self.key(&[&nonce.to_be_bytes(), suffix].concat())
    }

    fn key(&self, id: &[u8]) -> Key {
        self.store.key_by_tag(Kind::Approval, &self.owner, id)
    }
}

fn write_list(slot: &Slot<Pending>, pending: &Pending, commit: &mut Commit) {
    let last = pending.expiries.values().max().copied().unwrap_or_default();
    commit.expect.push(slot.unchanged());
    commit.writes.push((slot.key.clone(), stored::put(pending, remaining(last))));
}

fn remaining(until: u64) -> Duration {
    Timestamp(until).since(Timestamp::now())
}
