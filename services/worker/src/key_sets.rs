//! The frontends' public keys, fetched when first needed and kept fresh.

use std::{convert::Infallible, time::Duration};

use futures_util::future::join_all;
use jsonwebtoken::{DecodingKey, jwk::JwkSet};
use parking_lot::RwLock;
use tokio::{sync::Mutex, time::Instant};
use tonic::Status;
use url::Url;

const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
/// However many unknown keys are named, fetches are this far apart.
const FETCH_SPACING: Duration = Duration::from_secs(1);
/// How soon a key that was withdrawn stops working.
const REFRESH: Duration = Duration::from_mins(5);

pub(crate) struct KeySets {
    client: reqwest::Client,
    sources: Vec<Source>,
    last_fetch: Mutex<Option<Fetch>>,
}

struct Source {
    url: Url,
    /// The last good answer, which stays while the URL is down.
    keys: RwLock<JwkSet>,
}

#[derive(Clone, Copy)]
struct Fetch {
    started: Instant,
    complete: bool,
}

impl KeySets {
    pub fn new(urls: Vec<Url>) -> reqwest::Result<Self> {
        let source = |url| Source { url, keys: RwLock::new(JwkSet { keys: Vec::new() }) };
        Ok(Self {
            client: reqwest::Client::builder().timeout(FETCH_TIMEOUT).build()?,
            sources: urls.into_iter().map(source).collect(),
            last_fetch: Mutex::default(),
        })
    }

    /// `None` only if every key set was read after this was called, so a new key never fails a call.
    pub async fn find(&self, id: &str) -> Result<Option<DecodingKey>, Status> {
        if let Some(key) = self.known(id) {
            return Ok(Some(key));
        }
        let asked = Instant::now();
        let mut last = self.last_fetch.lock().await;
        if let Some(key) = self.known(id) {
            return Ok(Some(key));
        }
        let complete = self.refresh(&mut last, asked).await;
        match self.known(id) {
            None if !complete => Err(Status::unavailable("the frontend's keys cannot be fetched")),
            key => Ok(key),
        }
    }

    pub async fn keep_fresh(&self) -> Infallible {
        loop {
            tokio::time::sleep(REFRESH).await;
            self.refresh(&mut *self.last_fetch.lock().await, Instant::now()).await;
        }
    }

    fn known(&self, id: &str) -> Option<DecodingKey> {
        let key = |source: &Source| DecodingKey::from_jwk(source.keys.read().find(id)?).ok();
        self.sources.iter().find_map(key)
    }

    /// Whether every source answered. All who `asked` before a fetch started share it.
    async fn refresh(&self, last: &mut Option<Fetch>, asked: Instant) -> bool {
        if let Some(fetch) = *last {
            if fetch.started >= asked {
                return fetch.complete;
            }
            tokio::time::sleep_until(fetch.started + FETCH_SPACING).await;
        }
        // Noted first, so that a caller who gives up half way has still used the turn.
        let fetch = last.insert(Fetch { started: Instant::now(), complete: false });
        let answers = join_all(self.sources.iter().map(|source| self.fetch(source))).await;
        fetch.complete = answers.iter().all(Result::is_ok);
        fetch.complete
    }

    async fn fetch(&self, source: &Source) -> reqwest::Result<()> {
        let request = self.client.get(source.url.clone());
        let keys = async { request.send().await?.error_for_status()?.json().await }.await;
        *source.keys.write() = keys.inspect_err(|error| {
            tracing::warn!(error = error as &dyn std::error::Error, "cannot fetch a key set");
        })?;
        Ok(())
    }
}
