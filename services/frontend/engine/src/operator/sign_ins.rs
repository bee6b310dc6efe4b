//! What the store must remember of the console's signed links and sessions: that one has ended.

use std::time::Duration;

use cloakroom_core::{digest::digest, time::Timestamp};
use cloakroom_store::{Commit, Key, Kind, stored};

use super::{Error, Operator};
use crate::{records, telemetry::OperatorAction};

/// A frontend whose clock is behind takes a value for a little longer.
const SKEW: Duration = Duration::from_mins(5);

impl Operator {
    /// Ends the link or session `id`. Of all who try, only the first gets `true`.
    pub async fn spend(&self, id: &str, expires: Timestamp) -> Result<bool, Error> {
        let (key, ttl) = (self.spent_key(id), expires.since(Timestamp::now()) + SKEW);
        let (expect, writes) = (vec![(key.clone(), None)], vec![(key, stored::put(&(), ttl))]);
        Ok(records::commit(&self.store, &Commit { expect, writes, ..Commit::default() }).await?)
    }

    pub async fn is_spent(&self, id: &str) -> Result<bool, Error> {
        Ok(records::read::<()>(&self.store, &self.spent_key(id)).await?.value.is_some())
    }

    pub fn signed_in(&self, principal: &str, as_operator: bool) {
        let action = if as_operator { "sign_in_as_operator" } else { "sign_in" };
        self.audit.operator_acted(&OperatorAction::new(principal, action, principal));
    }

    pub fn signed_out(&self, principal: &str) {
        self.audit.operator_acted(&OperatorAction::new(principal, "sign_out", principal));
    }

    fn spent_key(&self, id: &str) -> Key {
        self.store.shared_key(Kind::Session, &digest("console", [id.as_bytes()]))
    }
}
