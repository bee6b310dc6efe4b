//! What frontends leave in the store for each other, so that one that starts while a worker is down
//! or mid-rollout serves what the others do. The catalog works without it.

use std::time::Duration;

use prost::Message;
use tokio::time::Instant;

use crate::{
    store::{Commit, Key, Kind, Outcome, Store},
    stored,
};

const TTL: Duration = Duration::from_secs(7 * 24 * 3600);
/// How often a record is written again, to keep it from expiring and to replace one that was lost.
const RENEWAL: Duration = Duration::from_secs(600);
const TIMEOUT: Duration = Duration::from_secs(2);
/// After a failure the store is left alone for this long, so that it holds up little else.
const PAUSE: Duration = Duration::from_secs(5);

/// One shared record.
pub(super) struct Shelf {
    store: Store,
    key: Key,
    /// The hash of what we last wrote, and when.
    written: Option<([u8; 32], Instant)>,
    failed: Option<Instant>,
}

/// The store did not answer.
pub(super) struct Away;

impl Shelf {
    pub fn new(store: &Store, id: &str) -> Self {
        Self {
            key: store.shared_key(Kind::Catalog, id.as_bytes()),
            store: store.clone(),
            written: None,
            failed: None,
        }
    }

    /// A record that this release cannot read counts as none.
    pub async fn get<T: Message + Default>(&mut self) -> Result<Option<T>, Away> {
        let entry = self.store.get(&self.key, self.deadline()?).await.map_err(|_| self.fail())?;
        Ok(entry.and_then(|entry| stored::decode(entry.value).ok()))
    }

    /// Writes `record`, unless `version` of it was written lately.
    pub async fn keep(&mut self, version: [u8; 32], record: &impl Message) -> Result<(), Away> {
        if self.written.is_some_and(|(hash, at)| hash == version && at.elapsed() < RENEWAL) {
            return Ok(());
        }
        let deadline = self.deadline()?;
        let writes = vec![(self.key.clone(), stored::put(record, TTL))];
        match self.store.commit(&Commit { writes, ..Commit::default() }, deadline).await {
            Ok(Outcome::Committed(_)) => self.written = Some((version, Instant::now())),
            _ => return Err(self.fail()),
        }
        Ok(())
    }

    fn deadline(&self) -> Result<Instant, Away> {
        match self.failed {
            Some(failed) if failed.elapsed() < PAUSE => Err(Away),
            _ => Ok(Instant::now() + TIMEOUT),
        }
    }

    fn fail(&mut self) -> Away {
        self.failed = Some(Instant::now());
        Away
    }

    /// Whether this frontend has written the record.
    pub fn is_ours(&self) -> bool {
        self.written.is_some()
    }

    /// Has the next [`Self::keep`] write, whatever was written before.
    pub fn forget(&mut self) {
        self.written = None;
    }
}
