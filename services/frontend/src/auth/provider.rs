//! Keeps an identity provider's keys: fetched on first use, and kept while the provider is down.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, bail, ensure};
use parking_lot::RwLock;
use serde_json::Value;
use tokio::{
    sync::{Mutex, OwnedMutexGuard},
    time::Instant,
};
use url::{Host, Url};

use super::{Config, IssuerConfig, challenge::Refusal, key_set::KeySet};
use crate::config::FilePath;

const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
const LARGEST_DOCUMENT: usize = 1024 * 1024;

pub struct Provider {
    issuer: String,
    source: Source,
    max_age: Duration,
    min_interval: Duration,
    /// The last good keys, and when they came.
    current: RwLock<Option<(Arc<KeySet>, Instant)>>,
    /// Held during a fetch, so that requests share it.
    last_fetch: Arc<Mutex<LastFetch>>,
}

enum Source {
    Discovery(Url),
    Url(Url),
    File(FilePath),
}

#[derive(Default)]
struct LastFetch {
    /// Tokens with made-up key ids must not become requests to the provider.
    quiet_until: Option<Instant>,
    failed: bool,
}

impl Provider {
    /// Fetches nothing, so a provider that is down does not stop the frontend from starting.
    pub fn new(issuer: &IssuerConfig, auth: &Config) -> anyhow::Result<Self> {
        let mut current = None;
        let source = match (&issuer.jwks_url, &issuer.jwks_file) {
            (Some(_), Some(_)) => bail!("set `jwks_url` or `jwks_file`, not both"),
            (Some(url), None) => Source::Url(url.clone()),
            (None, Some(file)) => {
                current = Some((Arc::new(read(file)?), Instant::now()));
                Source::File(file.clone())
            }
            (None, None) => Source::Discovery(secure_url(&issuer.issuer).context(
                "keys cannot be discovered from this `issuer`: set `jwks_url` or `jwks_file`",
            )?),
        };
        Ok(Self {
            issuer: issuer.issuer.clone(),
            source,
            max_age: auth.keys_max_age,
            min_interval: auth.keys_min_interval,
            current: RwLock::new(current),
            last_fetch: Arc::default(),
        })
    }

    /// The keys, fetched again first if they are old or lack `id`.
    pub async fn keys(self: &Arc<Self>, id: Option<&str>) -> Result<Arc<KeySet>, Refusal> {
        let last_fetch = match self.keys_with(id) {
            Some((keys, fetched)) if fetched.elapsed() < self.max_age => return Ok(keys),
            // One request renews old keys while the rest go on with them.
            Some((keys, _)) => match self.last_fetch.clone().try_lock_owned() {
                Ok(last_fetch) => last_fetch,
                Err(_) => return Ok(keys),
            },
            None => self.last_fetch.clone().lock_owned().await,
        };
        let fetched_meanwhile =
            self.keys_with(id).is_some_and(|(_, at)| at.elapsed() < self.max_age);
        let quiet = last_fetch.quiet_until.is_some_and(|until| Instant::now() < until);
        let failed = if fetched_meanwhile || quiet {
            last_fetch.failed
        } else {
            // Spawned, so that a client cannot spoil the fetch for others by hanging up.
            tokio::spawn(self.clone().renew(last_fetch)).await.unwrap_or(true)
        };
        match self.keys_with(id) {
            Some((keys, _)) => Ok(keys),
            None if failed => Err(Refusal::ProviderDown),
            None => Err(Refusal::Signature),
        }
    }

    fn keys_with(&self, id: Option<&str>) -> Option<(Arc<KeySet>, Instant)> {
        self.current.read().clone().filter(|(keys, _)| keys.knows(id))
    }

    /// Returns whether it failed.
    async fn renew(self: Arc<Self>, mut last_fetch: OwnedMutexGuard<LastFetch>) -> bool {
        let fetched = tokio::time::timeout(FETCH_TIMEOUT, self.fetch()).await;
        let fetched = fetched.context("the provider did not answer in time").flatten();
        let now = Instant::now();
        let (failed, first_keys) = match fetched {
            Ok(keys) => (false, self.current.write().replace((Arc::new(keys), now)).is_none()),
            Err(error) => {
                let error = format!("{error:#}");
                tracing::warn!(issuer = self.issuer, error, "cannot fetch an issuer's keys");
                (true, false)
            }
        };
        *last_fetch =
            LastFetch { quiet_until: (!first_keys).then(|| now + self.min_interval), failed };
        failed
    }

    async fn fetch(&self) -> anyhow::Result<KeySet> {
        let client =
            || reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).build();
        let jwks = match &self.source {
            Source::File(file) => return read(file),
            Source::Url(url) => get_json(&client()?, url).await?,
            Source::Discovery(issuer) => {
                let client = client()?;
                get_json(&client, &self.discover(&client, issuer).await?).await?
            }
        };
        KeySet::from_json(&jwks)
    }

    /// Tries RFC 8414 and OpenID Connect, in the order that MCP gives for clients.
    async fn discover(&self, client: &reqwest::Client, issuer: &Url) -> anyhow::Result<Url> {
        let tenant = issuer.path().trim_end_matches('/');
        let mut paths = vec![
            format!("/.well-known/oauth-authorization-server{tenant}"),
            format!("/.well-known/openid-configuration{tenant}"),
            format!("{tenant}/.well-known/openid-configuration"),
        ];
        paths.dedup();
        let mut failures = Vec::new();
        for path in paths {
            let mut url = issuer.clone();
            url.set_path(&path);
            let found = get_json(client, &url).await.and_then(|metadata| {
                let named = &metadata["issuer"];
                ensure!(*named == *self.issuer, "{url} is the metadata of the issuer {named}");
                secure_url(metadata["jwks_uri"].as_str().context("no `jwks_uri` in the metadata")?)
            });
            match found {
                Ok(jwks_url) => return Ok(jwks_url),
                Err(error) => failures.push(format!("{error:#}")),
            }
        }
        bail!("{}", failures.join("; "))
    }
}

/// Whoever could alter the keys on their way could sign in as anyone.
fn secure_url(text: &str) -> anyhow::Result<Url> {
    let url = Url::parse(text).with_context(|| format!("{text:?} is not a URL"))?;
    let loopback = url.host().is_some_and(|host| match host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(address) => address.is_loopback(),
        Host::Ipv6(address) => address.is_loopback(),
    });
    ensure!(url.scheme() == "https" || loopback, "{url} is not HTTPS");
    Ok(url)
}

async fn get_json(client: &reqwest::Client, url: &Url) -> anyhow::Result<Value> {
    let mut response = client.get(url.clone()).send().await?;
    ensure!(response.status().is_success(), "{url} answered {}", response.status());
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        ensure!(body.len() <= LARGEST_DOCUMENT, "{url} sent over {LARGEST_DOCUMENT} bytes");
    }
    serde_json::from_slice(&body).with_context(|| format!("{url} did not send JSON"))
}

fn read(file: &FilePath) -> anyhow::Result<KeySet> {
    let parse = || KeySet::from_json(&serde_json::from_slice(&std::fs::read(file)?)?);
    parse().with_context(|| format!("cannot read keys from {}", file.display()))
}
