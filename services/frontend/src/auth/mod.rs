//! Who is calling: bearer tokens in, assertions to workers out.

mod caller;

use std::{sync::Arc, time::Duration};

pub use caller::{Caller, Principal, Scopes};
use http::HeaderValue;

use crate::signing::Keys;

/// The issuer of the tokens that `cloakroom token` prints.
const OWN_ISSUER: &str = "cloakroom";

#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {}

pub struct Authenticator {}

/// Why a request has no caller. It becomes a 401 with a challenge.
pub struct Unauthenticated {}

impl axum::response::IntoResponse for Unauthenticated {
    fn into_response(self) -> axum::response::Response {
        todo!()
    }
}

impl Authenticator {
    /// Requires a bearer token from `cloakroom token` or a configured issuer.
    pub fn bearer(config: &crate::Config, keys: Arc<Keys>) -> anyhow::Result<Self> {
        Ok(Self {})
    }

    /// For `dev` and `stdio`: a request with no token is the local user, who has every scope.
    pub fn local(config: &crate::Config, keys: Arc<Keys>) -> anyhow::Result<Self> {
        Ok(Self {})
    }

    /// Whether requests need no token, in which case only loopback hosts may be served.
    pub fn is_local(&self) -> bool {
        todo!()
    }

    pub async fn authenticate(
        &self,
        authorization: Option<&HeaderValue>,
    ) -> Result<Arc<Caller>, Unauthenticated> {
        todo!()
    }

    /// The `WWW-Authenticate` value of a 403 for a call that needs `scopes`.
    pub fn scope_challenge(&self, scopes: &[String]) -> HeaderValue {
        todo!()
    }
}

/// The documents under `/.well-known/`.
pub fn well_known(frontend: &crate::Frontend) -> axum::Router {
    axum::Router::new()
}

/// The token that `cloakroom token` prints.
pub fn mint_token(
    config: &crate::Config,
    keys: &Keys,
    subject: &str,
    scopes: &str,
    ttl: Duration,
) -> anyhow::Result<String> {
    todo!()
}

/// Signs and caches the JWTs that tell workers who is calling.
pub struct Assertions {}

impl Assertions {
    pub fn new(config: &crate::Config, keys: Arc<Keys>) -> Self {
        Self {}
    }

    /// The `cloakroom-assertion` for `worker`, valid for at least `lasting`.
    pub fn get(&self, caller: &Caller, worker: &str, lasting: Duration) -> HeaderValue {
        todo!()
    }
}
