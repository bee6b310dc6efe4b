//! Who the calls come from.

use std::{num::NonZeroUsize, time::Duration};

use anyhow::Context;
use cloakroom_frontend::{Config, auth::mint_token, signing::Keys};
use http::HeaderValue;

use crate::Options;

/// How long a minted token outlives the planned end of its run.
const TOKEN_MARGIN: Duration = Duration::from_secs(12 * 3600);

/// Never empty.
pub struct Principals(Vec<Principal>);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Principal {
    pub authorization: Option<HeaderValue>,
}

impl Principals {
    pub fn new(options: &Options) -> anyhow::Result<Self> {
        let Some(file) = &options.config else {
            let only = options.token.as_deref().map(bearer).transpose()?;
            return Ok(Self(vec![only.unwrap_or_default()]));
        };
        let config = Config::load(Some(file), std::env::vars())?;
        let keys = Keys::load(&config.keys)?;
        let ttl = options.time_limit().unwrap_or_default() + TOKEN_MARGIN;
        // Subjects of this run alone, so that nobody else writes to the ledgers that it audits.
        let run: u32 = rand::random();
        let count = NonZeroUsize::get(options.principals.unwrap_or(options.connections));
        let minted = (0..count).map(|index| {
            let subject = format!("loadtest-{run:08x}-{index}");
            bearer(&mint_token(&config, &keys, &subject, &options.scopes, ttl)?)
        });
        minted.collect::<anyhow::Result<_>>().map(Self)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Wraps around, so any number names a principal.
    pub fn get(&self, index: usize) -> &Principal {
        &self.0[index % self.count()]
    }
}

fn bearer(token: &str) -> anyhow::Result<Principal> {
    let value = HeaderValue::try_from(format!("Bearer {}", token.trim()));
    let mut value = value.context("the token has characters that a header cannot hold")?;
    value.set_sensitive(true);
    Ok(Principal { authorization: Some(value) })
}
