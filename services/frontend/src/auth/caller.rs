//! An authenticated party.

use std::sync::Arc;

use http::HeaderValue;

use crate::time::Timestamp;

/// The person or service that owns handles: an issuer and a subject.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Principal {
    name: Arc<str>,
    digest: [u8; 32],
}

impl Principal {
    pub fn new(issuer: &str, subject: &str) -> Self {
        todo!()
    }

    /// `<issuer>#<subject>`, each percent-encoded: visible ASCII, and unambiguous.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The name, as the `cloakroom-principal` metadata.
    pub fn header(&self) -> HeaderValue {
        todo!()
    }

    /// A hash of the name. Stored keys and signatures depend on it, so it never changes.
    pub fn digest(&self) -> &[u8; 32] {
        &self.digest
    }
}

/// A principal, acting through an OAuth client with some scopes.
#[derive(Clone, Debug)]
pub struct Caller {
    pub principal: Principal,
    /// The OAuth client's id, or empty.
    pub client: String,
    /// When the token lapses, and with it any stream that the caller holds open.
    pub expires: Timestamp,
}

impl Caller {
    pub fn has_scopes(&self, needed: &[String]) -> bool {
        todo!()
    }
}
