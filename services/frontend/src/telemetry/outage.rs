//! Keeps an outage, which fails every call, from flooding the log.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

const LOG_INTERVAL: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct OutageLog {
    last_line: Mutex<Option<Instant>>,
}

impl OutageLog {
    /// Whether to log this failure. The metrics and the audit log have them all.
    pub fn is_due(&self) -> bool {
        let mut last_line = self.last_line.lock();
        let due = last_line.is_none_or(|last| last.elapsed() >= LOG_INTERVAL);
        if due {
            *last_line = Some(Instant::now());
        }
        due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn an_outage_is_logged_at_once_and_then_at_intervals() {
        let log = OutageLog::default();
        for _ in 0..2 {
            assert!(log.is_due());
            tokio::time::advance(LOG_INTERVAL / 2).await;
            assert!(!log.is_due());
            tokio::time::advance(LOG_INTERVAL / 2).await;
        }
    }
}
