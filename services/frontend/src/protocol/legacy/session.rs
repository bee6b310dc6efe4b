//! A session is its id: `<terms and tag>.<signature>`, which any frontend can read.
//!
//! Real clients do not start over after a 404, so an id must outlive the key that signed it. When
//! the signature cannot be checked, the tag vouches for it: a hash under the principal's hash key,
//! which rotation leaves alone. That is enough because a session grants nothing. It repeats what
//! its own caller declared, and names keys inside that caller's part of the store.

use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use cloakroom_proto::v1::Abilities;
use http::StatusCode;

use crate::{
    auth::Principal,
    digest::{digest, shorten},
    protocol::{fault::Fault, revision::Revision},
    signing::{Binding, Keys, Purpose},
    store::{Key, Kind, Store},
    time::Timestamp,
};

const FORMAT: u8 = 1;
/// Every signed value has an expiry. A session's is never checked: its token's is.
const LIFETIME: Duration = Duration::from_hours(24 * 365);

/// The format, the revision, the abilities, and random bytes that tell sessions apart.
type Terms = [u8; 15];

#[derive(Clone, Copy)]
pub struct Session {
    pub revision: Revision,
    pub abilities: Abilities,
    terms: Terms,
}

impl Session {
    pub fn new(revision: Revision, abilities: Abilities) -> Self {
        let Abilities { form, visit, sampling, roots } = abilities;
        let bits = [form, visit, sampling, roots]
            .into_iter()
            .rfold(0, |bits, able| bits << 1 | u8::from(able));
        let mut terms: Terms = rand::random();
        terms[..3].copy_from_slice(&[FORMAT, revision as u8, bits]);
        Self { revision, abilities, terms }
    }

    pub fn seal(&self, keys: &Keys, principal: &Principal) -> String {
        let signature =
            keys.seal(binding(principal, &self.terms), &[], Timestamp::now() + LIFETIME);
        let tag = tag(keys, principal, &self.terms, &signature);
        format!("{}.{signature}", BASE64_URL_SAFE_NO_PAD.encode([&self.terms[..], &tag].concat()))
    }

    pub fn open(keys: &Keys, principal: &Principal, id: &str) -> Result<Self, Fault> {
        Self::read(keys, principal, id).ok_or_else(|| {
            let why = "This session is unknown. Send `initialize` to begin another.";
            Fault::refusal(StatusCode::NOT_FOUND, why)
        })
    }

    fn read(keys: &Keys, principal: &Principal, id: &str) -> Option<Self> {
        let (head, signature) = id.split_once('.')?;
        let head = BASE64_URL_SAFE_NO_PAD.decode(head).ok()?;
        let (terms, claimed) = head.split_first_chunk()?;
        let signed = keys.open(binding(principal, terms), signature).is_ok();
        let [FORMAT, revision, bits, ..] = *terms else { return None };
        let revision = Revision::ALL.into_iter().find(|known| *known as u8 == revision)?;
        let [form, visit, sampling, roots] = std::array::from_fn(|bit| bits >> bit & 1 == 1);
        let abilities = Abilities { form, visit, sampling, roots };
        (revision.is_legacy() && (signed || claimed == tag(keys, principal, terms, signature)))
            .then_some(Self { revision, abilities, terms: *terms })
    }

    /// The key, and channel, of one of this session's records.
    pub fn key(&self, store: &Store, principal: &Principal, topic: &str, id: &str) -> Key {
        let name = digest(topic, [&self.terms[..], id.as_bytes()]);
        store.key(Kind::Session, principal, &shorten(&name))
    }
}

fn binding<'a>(principal: &'a Principal, terms: &'a Terms) -> Binding<'a> {
    Binding { purpose: Purpose::Session, principal, context: terms }
}

fn tag(keys: &Keys, principal: &Principal, terms: &Terms, signature: &str) -> [u8; 16] {
    shorten(&digest("session", [&keys.hash_key(principal)[..], terms, signature.as_bytes()]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_carries_its_terms_past_the_retirement_of_its_key() {
        let alice = Principal::new("issuer", "alice");
        let abilities = Abilities { form: true, sampling: true, ..Abilities::default() };
        let id = Session::new(Revision::June2025, abilities).seal(&Keys::generate(), &alice);

        let session = Session::read(&Keys::generate(), &alice, &id).unwrap();

        assert_eq!((session.revision, session.abilities), (Revision::June2025, abilities));
    }

    #[test]
    fn an_id_is_unknown_to_others_and_once_its_terms_or_signature_change() {
        let (keys, alice) = (Keys::generate(), Principal::new("issuer", "alice"));
        let id = Session::new(Revision::June2025, Abilities::default()).seal(&keys, &alice);

        assert!(Session::read(&keys, &alice, &id).is_some());
        assert!(Session::read(&keys, &Principal::new("issuer", "bob"), &id).is_none());
        let terms = 0..size_of::<Terms>() * 4 / 3;
        for index in terms.chain(id.find('.').unwrap()..id.len()) {
            let mut altered = id.clone();
            altered.replace_range(index..=index, if &id[index..=index] == "A" { "B" } else { "A" });
            assert!(Session::read(&keys, &alice, &altered).is_none(), "character {index}");
        }
    }
}
