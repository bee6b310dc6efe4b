//! Says when each call may start. Fixed connections, a fixed rate and a ramp differ only here.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

#[derive(Default)]
pub struct Pacer {
    /// `None` lets every call start at once.
    schedule: Mutex<Option<Schedule>>,
    /// Only the first in line holds a slot, so a change of rate applies from the next call.
    line: tokio::sync::Mutex<()>,
    stop: CancellationToken,
}

struct Schedule {
    next: Instant,
    interval: Duration,
}

impl Pacer {
    /// Forgets the calls that were due and not sent.
    pub fn set_rate(&self, per_second: Option<f64>) {
        *self.schedule.lock() = per_second.map(|rate| Schedule {
            next: Instant::now(),
            interval: Duration::from_secs_f64(rate.recip()),
        });
    }

    /// Waits for the caller's turn, and returns the instant to time its call from.
    /// Returns `None`, at once, after the run has stopped.
    pub async fn turn(&self) -> Option<Instant> {
        let arrived = Instant::now();
        if self.schedule.lock().is_none() {
            return (!self.is_stopped()).then_some(arrived);
        }
        let _first = self.line.lock().await;
        let due = self.schedule.lock().as_mut().map_or(arrived, |schedule| {
            let due = schedule.next;
            schedule.next += schedule.interval;
            due
        });
        if due > Instant::now() {
            self.stop.run_until_cancelled(sleep_until(due)).await;
        }
        // A call that found no free connection waited for the server, and that wait is latency.
        // One that had a connection waited only for our timer, which ticks in milliseconds.
        (!self.is_stopped()).then(|| if due < arrived { due } else { Instant::now() })
    }

    /// How many calls are due and have found no free connection.
    pub fn backlog(&self) -> u64 {
        self.schedule.lock().as_ref().map_or(0, |schedule| {
            schedule.next.elapsed().div_duration_f64(schedule.interval) as u64
        })
    }

    pub fn stop(&self) {
        self.stop.cancel();
    }

    pub fn is_stopped(&self) -> bool {
        self.stop.is_cancelled()
    }

    pub async fn stopped(&self) {
        self.stop.cancelled().await;
    }

    /// Returns false if the run stopped first.
    pub async fn hold_for(&self, time: Duration) -> bool {
        self.stop.run_until_cancelled(tokio::time::sleep(time)).await.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn calls_held_up_by_a_stall_are_timed_from_when_they_were_due() {
        let pacer = Pacer::default();
        pacer.set_rate(Some(1000.0));
        let stall = Duration::from_millis(50);
        tokio::time::sleep(stall).await;

        assert!(pacer.backlog() >= 49);
        let (first, second) = (pacer.turn().await.unwrap(), pacer.turn().await.unwrap());
        assert!(first.elapsed() >= stall);
        assert_eq!(second - first, Duration::from_millis(1));
    }

    #[tokio::test]
    async fn stopping_releases_a_call_that_is_not_due_for_long() {
        let pacer = Pacer::default();
        pacer.set_rate(Some(0.001));
        assert!(pacer.turn().await.is_some());
        assert_eq!(tokio::join!(pacer.turn(), async { pacer.stop() }).0, None);
    }
}
