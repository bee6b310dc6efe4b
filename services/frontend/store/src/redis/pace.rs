//! Spaces out large commits, so that other callers' commands get to Redis between them.
//!
//! Redis copies and hashes each argument of a script, and serves nobody else meanwhile. A small
//! call needs a few round trips, and would wait for one large commit at each of them.

use std::time::Duration;

use tokio::{
    sync::{Mutex, MutexGuard},
    time::{Instant, sleep_until, timeout},
};

pub const LARGE_COMMIT_BYTES: usize = 512 * 1024;
/// For each [`LARGE_COMMIT_BYTES`]. It is somewhat less than Redis takes to store them.
const REST: Duration = Duration::from_millis(1);
const LONGEST_REST: Duration = Duration::from_millis(10);
const LONGEST_WAIT: Duration = Duration::from_millis(500);

/// Holds when the next large commit may go.
#[derive(Default)]
pub struct Pace(Mutex<Option<Instant>>);

pub struct Turn<'a> {
    next: MutexGuard<'a, Option<Instant>>,
    rest: Duration,
}

impl Pace {
    /// The wait is short, and ends with or without a turn, because a commit that comes too late
    /// leaves its call in doubt.
    pub async fn turn(&self, bytes: usize, deadline: Instant) -> Option<Turn<'_>> {
        let rest = LONGEST_REST.min(REST * (bytes / LARGE_COMMIT_BYTES) as u32);
        let turn = async {
            let next = self.0.lock().await;
            if let Some(next) = *next {
                sleep_until(next).await;
            }
            Turn { next, rest }
        };
        timeout(LONGEST_WAIT.min((deadline - Instant::now()) / 4), turn).await.ok()
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        *self.next = Some(Instant::now() + self.rest);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_large_commit_waits_for_the_one_before_and_a_rest_but_not_past_its_time() {
        let (pace, later) = (Pace::default(), Instant::now() + Duration::from_mins(1));
        let first = pace.turn(8 * LARGE_COMMIT_BYTES, later).await.unwrap();
        assert!(pace.turn(LARGE_COMMIT_BYTES, Instant::now() + REST).await.is_none());

        let ended = Instant::now();
        drop(first);
        let _second = pace.turn(LARGE_COMMIT_BYTES, later).await.unwrap();
        assert!(ended.elapsed() >= 8 * REST);
    }
}
