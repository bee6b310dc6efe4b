//! Queues one frontend's writes to a handle.
//!
//! The commit's own check is what keeps writes safe. But left to race, n writers would call the
//! worker about n²/2 times; queued, only one per frontend is in the race.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;
use tokio::{
    sync::{Mutex as Queue, OwnedMutexGuard},
    time::{Instant, timeout_at},
};

use crate::error::CallError;

type Id = [u8; 8];

#[derive(Default)]
pub struct Turnstiles {
    lines: Mutex<HashMap<Id, Line>>,
}

#[derive(Default)]
struct Line {
    queue: Arc<Queue<()>>,
    calls: usize,
}

/// A place in a queue, given up when dropped.
pub struct Turn<'a> {
    turnstiles: &'a Turnstiles,
    id: Id,
    front: Option<OwnedMutexGuard<()>>,
}

impl Turnstiles {
    pub async fn enter(&self, id: Id, deadline: Instant) -> Result<Turn<'_>, CallError> {
        let queue = {
            let mut lines = self.lines.lock();
            let line = lines.entry(id).or_default();
            line.calls += 1;
            line.queue.clone()
        };
        let mut turn = Turn { turnstiles: self, id, front: None };
        turn.front = Some(
            timeout_at(deadline, queue.lock_owned())
                .await
                .map_err(|_| CallError::deadline_exceeded())?,
        );
        Ok(turn)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let mut lines = self.turnstiles.lines.lock();
        if let Some(line) = lines.get_mut(&self.id) {
            line.calls -= 1;
            if line.calls == 0 {
                lines.remove(&self.id);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::error::Code;

    #[tokio::test]
    async fn a_write_waits_for_its_own_handle_only_and_leaves_nothing_behind() {
        let turnstiles = Turnstiles::default();
        let soon = || Instant::now() + Duration::from_millis(5);
        let first = turnstiles.enter([1; 8], soon()).await.unwrap();

        assert!(turnstiles.enter([2; 8], soon()).await.is_ok());
        assert_eq!(
            turnstiles.enter([1; 8], soon()).await.err().unwrap().code,
            Code::DeadlineExceeded
        );
        drop(first);
        assert!(turnstiles.enter([1; 8], soon()).await.is_ok());
        assert!(turnstiles.lines.lock().is_empty());
    }
}
