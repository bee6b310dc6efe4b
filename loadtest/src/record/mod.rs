//! Counts what happened, in memory that does not grow with the length of the run.

mod timeline;
mod window;

use std::{collections::BTreeMap, time::Duration};

use parking_lot::Mutex;
use serde::Serialize;
use tokio::{sync::Notify, time::Instant};

use self::timeline::Timeline;
pub use self::{
    timeline::Point,
    window::{Latency, Tally, Window},
};
use crate::client::Failure;

#[derive(Default)]
pub struct Recorder {
    state: Mutex<State>,
    enough: Notify,
}

#[derive(Default)]
struct State {
    window: Window,
    timeline: Timeline,
    checks: Checks,
    /// The number of calls in the window that someone is waiting for.
    awaited: Option<u64>,
}

/// A promise that the server broke, or that could not be checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(into = "&str")]
pub enum Violation {
    LostWrite,
    DuplicateWrite,
    LostPayment,
    DuplicatePayment,
    WrongPayment,
    PastDeadline,
    UnexpectedResult,
    AuditFailed,
}

/// What was checked over the whole run, warm-up included.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Checks {
    pub baskets: u64,
    pub payments: u64,
    /// Writes that were never acknowledged or refused. Either outcome is accepted for each.
    pub writes_in_doubt: u64,
    pub violations: BTreeMap<Violation, Cases>,
}

/// How often one kind of thing happened, and the first time.
#[derive(Clone, Debug, Serialize)]
pub struct Cases {
    pub count: u64,
    pub example: String,
}

impl Recorder {
    pub fn succeeded(&self, label: &str, since: Instant) {
        let latency = since.elapsed();
        let mut state = self.state.lock();
        state.timeline.current.succeed(latency);
        state.window.succeeded(label, since, latency);
        self.announce(&state);
    }

    pub fn failed(&self, label: &str, failure: &Failure) {
        let mut state = self.state.lock();
        state.timeline.current.failed += 1;
        state.window.failed(label, failure);
        self.announce(&state);
    }

    /// An attempt failed, and another follows.
    pub fn retried(&self, failure: &Failure) {
        let mut state = self.state.lock();
        state.timeline.retried += 1;
        state.window.retried(failure);
    }

    pub fn violation(&self, violation: Violation, count: u64, example: &str) {
        let violations = &mut self.state.lock().checks.violations;
        violations.entry(violation).or_insert_with(|| Cases::new(example)).count += count;
    }

    pub fn checked(&self, count: impl FnOnce(&mut Checks)) {
        count(&mut self.state.lock().checks);
    }

    /// Ends the window, and starts the next.
    pub fn take_window(&self) -> Window {
        std::mem::take(&mut self.state.lock().window)
    }

    /// Waits until the window holds this many calls.
    pub async fn reached(&self, calls: u64) {
        self.state.lock().awaited = Some(calls);
        self.enough.notified().await;
    }

    fn announce(&self, state: &State) {
        if state.awaited.is_some_and(|calls| state.window.calls >= calls) {
            self.enough.notify_one();
        }
    }

    /// Ends the current point of the timeline.
    pub fn sample(&self, elapsed: Duration) -> Point {
        self.state.lock().timeline.sample(elapsed)
    }

    pub fn timeline(&self) -> Vec<Point> {
        self.state.lock().timeline.points.clone()
    }

    pub fn checks(&self) -> Checks {
        self.state.lock().checks.clone()
    }

    pub fn violation_count(&self) -> u64 {
        self.state.lock().checks.violations.values().map(|cases| cases.count).sum()
    }
}

impl Cases {
    fn new(example: &str) -> Self {
        Self { count: 0, example: example.to_owned() }
    }
}

impl From<Violation> for &str {
    fn from(violation: Violation) -> Self {
        match violation {
            Violation::LostWrite => "lost_write",
            Violation::DuplicateWrite => "duplicate_write",
            Violation::LostPayment => "lost_payment",
            Violation::DuplicatePayment => "duplicate_payment",
            Violation::WrongPayment => "wrong_payment",
            Violation::PastDeadline => "past_deadline",
            Violation::UnexpectedResult => "unexpected_result",
            Violation::AuditFailed => "audit_failed",
        }
    }
}
