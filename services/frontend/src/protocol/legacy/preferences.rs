//! What a session has asked for since it began: a log level, and resources to follow.

use std::time::Duration;

use bytes::Bytes;

use super::Session;
use crate::{
    Frontend,
    auth::Principal,
    error::CallError,
    protocol::{
        changes::MAX_RESOURCES,
        notices::Severity,
        records::{self, Footprint},
    },
    store::{Commit, Key, Store},
    stored::{self, Slot},
    time::Timestamp,
};

/// From the last change.
const TTL: Duration = Duration::from_hours(24 * 30);
const MAX_URI_BYTES: usize = 4096;

#[derive(Clone, PartialEq, prost::Message)]
pub struct Preferences {
    #[prost(enumeration = "Severity", optional, tag = "1")]
    log_level: Option<i32>,
    #[prost(string, repeated, tag = "2")]
    pub resources: Vec<String>,
    #[prost(uint64, tag = "3")]
    expires: u64,
}

impl Preferences {
    /// Also the channel that hears of each edit.
    pub fn key(store: &Store, principal: &Principal, session: &Session) -> Key {
        session.key(store, principal, "preferences", "")
    }

    pub async fn load(store: &Store, key: &Key) -> Result<Self, CallError> {
        Ok(records::load(store, key).await?.value.unwrap_or_default())
    }

    pub fn severity(&self) -> Severity {
        self.log_level.map_or(Severity::Info, |_| self.log_level())
    }

    fn footprint(&self) -> Footprint {
        Footprint::of(self, Timestamp(self.expires))
    }
}

pub enum Edit {
    LogLevel(Severity),
    Subscribe(String),
    Unsubscribe(String),
}

impl Edit {
    pub async fn apply(
        &self,
        frontend: &Frontend,
        principal: &Principal,
        session: &Session,
    ) -> Result<(), CallError> {
        let store = &frontend.store;
        let key = Preferences::key(store, principal, session);
        loop {
            let slot: Slot<Preferences> = records::load(store, &key).await?;
            let before = slot.value.as_ref().map(Preferences::footprint).unwrap_or_default();
            let mut edited = self.applied_to(slot.value.clone().unwrap_or_default())?;
            edited.expires = (Timestamp::now() + TTL).0;
            let commit = Commit {
                expect: vec![slot.unchanged()],
                writes: vec![(key.clone(), stored::put(&edited, TTL))],
                publish: vec![(key.clone(), Bytes::new())],
                usage: Some(records::usage(frontend, principal, before, edited.footprint())),
                replicated: false,
            };
            if records::commit(store, &commit).await?.is_some() {
                return Ok(());
            }
        }
    }

    fn applied_to(&self, mut preferences: Preferences) -> Result<Preferences, CallError> {
        let resources = &mut preferences.resources;
        match self {
            Self::LogLevel(level) => preferences.set_log_level(*level),
            Self::Unsubscribe(uri) => resources.retain(|followed| followed != uri),
            Self::Subscribe(uri) if resources.contains(uri) => {}
            Self::Subscribe(uri)
                if resources.len() < MAX_RESOURCES && uri.len() <= MAX_URI_BYTES =>
            {
                resources.push(uri.clone());
            }
            Self::Subscribe(_) => {
                return Err(CallError::invalid_argument(format!(
                    "A session may follow at most {MAX_RESOURCES} resources, each with a URI of at \
                     most {MAX_URI_BYTES} bytes."
                )));
            }
        }
        Ok(preferences)
    }
}
