//! Refuses a call that would spend too much of its time queueing at the worker.
//!
//! Left alone, an overloaded worker's queue grows until every call reaches the front just as its
//! deadline passes, and then almost none succeeds.

mod queue;
#[cfg(test)]
mod tests;

use std::{collections::HashMap, time::Duration};

use http::uri::PathAndQuery;
use parking_lot::Mutex;
use tokio::time::Instant;

use self::queue::{Queue, Ticket};
use super::{Failure, Fate, Replies};
use crate::auth::Principal;

/// The queue of each method that has calls in flight. An idle method is forgotten.
#[derive(Default)]
pub struct Backlog(Mutex<HashMap<PathAndQuery, Queue>>);

/// A call's place in its method's queue, given up when dropped.
pub struct Place<'a> {
    backlog: &'a Backlog,
    method: &'a PathAndQuery,
    ticket: Ticket,
    sent: Instant,
    /// How long the call took, and whether it succeeded.
    ending: Option<(Duration, bool)>,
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
        let sent = Instant::now();
        let ticket =
            self.0.lock().entry(method.clone()).or_default().join(caller, deadline - sent)?;
        Some(Place { backlog: self, method, ticket, sent, ending: None })
    }
}

impl Place<'_> {
    /// A call that was not sent, or not waited for, says nothing of the queue.
    pub fn end(mut self, result: &Result<Replies, Failure>) {
        if !matches!(result, Err(Failure { fate: Fate::NotSent, .. })) {
            self.ending = Some((self.sent.elapsed(), result.is_ok()));
        }
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut queues = self.backlog.0.lock();
        match queues.get_mut(self.method) {
            Some(queue) if queue.len() > 1 => queue.leave(self.ticket, self.ending),
            _ => _ = queues.remove(self.method),
        }
    }
}
