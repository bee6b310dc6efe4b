//! Passes a letter from whichever frontend received it to the one whose call waits for it.
//!
//! A letter is stored and then announced, and its reader subscribes and then looks. So it is
//! found whichever of them comes first, and even if the announcement is lost.

use std::time::Duration;

use bytes::Bytes;
use serde_json::Value;
use tokio::time::sleep;

use crate::{
    Frontend,
    auth::Principal,
    error::CallError,
    protocol::records::{self, Footprint, soon},
    store::{Commit, Key, Store, Version},
    stored,
    time::Timestamp,
};

/// Long enough for a reader to get over a failover of the store.
const TTL: Duration = Duration::from_secs(120);
const RETRY: Duration = Duration::from_millis(500);

#[derive(Clone, PartialEq, prost::Message)]
pub struct Letter {
    /// Unset: a letter is expected here, and has not come.
    #[prost(string, optional, tag = "1")]
    pub text: Option<String>,
}

/// Replaces `over`, the version of the box that the sender saw. If it has changed, the first
/// letter stands.
pub async fn post(
    frontend: &Frontend,
    principal: &Principal,
    key: Key,
    over: Option<Version>,
    text: String,
) -> Result<(), CallError> {
    let letter = Letter { text: Some(text) };
    let footprint = Footprint::of(&letter, Timestamp::now() + TTL);
    let commit = Commit {
        expect: vec![(key.clone(), over)],
        writes: vec![(key.clone(), stored::put(&letter, TTL))],
        publish: vec![(key, Bytes::new())],
        usage: Some(records::usage(frontend, principal, Footprint::default(), footprint)),
        replicated: false,
    };
    records::commit(&frontend.store, &commit).await.map(drop)
}

/// Waits for ever, through any outage of the store.
pub async fn receive(store: &Store, key: &Key) -> String {
    let attempt = async || -> Result<String, CallError> {
        let mut announcements = store.subscribe(key, soon()).await?;
        loop {
            if let Some(Letter { text: Some(text) }) = records::load(store, key).await?.value {
                return Ok(text);
            }
            announcements.next().await;
        }
    };
    loop {
        match attempt().await {
            Ok(text) => return text,
            Err(_) => sleep(RETRY).await,
        }
    }
}

/// A request id with its escapes in one form, since a client may spell it in two ways.
pub fn address(id: &str) -> String {
    serde_json::from_str::<Value>(id).map_or_else(|_| id.to_owned(), |id| id.to_string())
}
