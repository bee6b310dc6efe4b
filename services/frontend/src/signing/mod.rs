//! Signed, expiring values that any frontend can check: handles, session ids and the like.

use bytes::Bytes;

use crate::{auth::Principal, time::Timestamp};

#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {}

/// What a value is for. Nothing signed for one purpose is accepted for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Purpose {
    Handle,
    RequestState,
    Session,
    Task,
    Output,
}

/// What a signature covers besides the value. None of it travels in the value.
#[derive(Clone, Copy)]
pub struct Binding<'a> {
    pub purpose: Purpose,
    pub principal: &'a Principal,
    /// A handle's kind, a digest of a request, or empty.
    pub context: &'a [u8],
}

/// A value whose signature holds. The caller decides when to check `expires`.
#[derive(Clone, Debug)]
pub struct Opened {
    pub payload: Bytes,
    pub expires: Timestamp,
}

/// Damaged, forged, someone else's or for another purpose: these look alike.
#[derive(Debug)]
pub struct Invalid;

/// One private key that signs, and the public keys that verify.
pub struct Keys {}

impl Keys {
    pub fn load(config: &Config) -> anyhow::Result<Self> {
        todo!()
    }

    /// A new key that lives as long as this process.
    pub fn generate() -> Self {
        todo!()
    }

    /// Base64url; at most 110 characters for a payload of 8 bytes. `expires` is rounded up to a second.
    pub fn seal(&self, binding: Binding<'_>, payload: &[u8], expires: Timestamp) -> String {
        todo!()
    }

    /// Checks the signature, or finds the value in a bounded cache of checked and newly sealed ones.
    pub fn open(&self, binding: Binding<'_>, sealed: &str) -> Result<Opened, Invalid> {
        todo!()
    }

    /// The key for hashes of a principal's text that go to the store or the audit log. It is the
    /// same on every frontend and across key rotations, and is secret if `keys.pepper` is set.
    pub fn hash_key(&self, principal: &Principal) -> [u8; 32] {
        todo!()
    }
}
