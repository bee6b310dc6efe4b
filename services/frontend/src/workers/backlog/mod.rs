//! Refuses calls that would only run out of time in a worker's queue.
//!
//! Left alone, an overloaded worker's queue grows until every call reaches the front just as its
//! deadline passes, and from then on almost none succeeds.

mod queue;
#[cfg(test)]
mod tests;
mod throttle;

use std::collections::HashMap;

use http::uri::PathAndQuery;
use parking_lot::Mutex;
use tokio::time::Instant;

use self::queue::{Ending, Queue, Ticket};
use super::{Failure, Fate, Replies};
use crate::{auth::Principal, error::Code};

/// The queue of each of a worker's methods.
#[derive(Default)]
pub struct Backlog(Mutex<HashMap<PathAndQuery, Queue>>);

/// A call's place in its method's queue, given up when dropped.
pub struct Place<'a> {
    backlog: &'a Backlog,
    method: &'a PathAndQuery,
    ticket: Ticket,
    ending: Ending,
}

impl Backlog {
    /// `None` if the call should be refused.
    pub fn join<'a>(
        &'a self,
        method: &'a PathAndQuery,
        principal: &Principal,
        deadline: Instant,
    ) -> Option<Place<'a>> {
        let caller = u64::from_le_bytes(std::array::from_fn(|at| principal.digest()[at]));
        let now = Instant::now();
        let ticket =
            self.0.lock().entry(method.clone()).or_default().join(caller, now, deadline)?;
        Some(Place { backlog: self, method, ticket, ending: Ending::Other })
    }
}

impl Place<'_> {
    pub fn end(mut self, result: &Result<Replies, Failure>) {
        self.ending = match result {
            Ok(_) => Ending::Answered(Instant::now()),
            Err(Failure { fate: Fate::Unknown, error }) if error.code == Code::DeadlineExceeded => {
                Ending::Late
            }
            Err(_) => Ending::Other,
        };
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        if let Some(queue) = self.backlog.0.lock().get_mut(self.method) {
            queue.leave(&self.ticket, self.ending);
        }
    }
}
