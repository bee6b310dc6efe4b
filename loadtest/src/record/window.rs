//! The calls of one stretch of a run: the warm-up, the measurement, or a step of a ramp.

use std::{collections::BTreeMap, time::Duration};

use hdrhistogram::Histogram;
use serde::Serialize;
use tokio::time::Instant;

use super::Cases;
use crate::client::Failure;

/// Servers choose their error codes. Past this many, the rest are counted as `other`.
const MAX_CODES: usize = 50;
const LONGEST_LATENCY: Duration = Duration::from_secs(24 * 3600);

pub struct Window {
    opened: Instant,
    pub calls: u64,
    /// In the order of first use. There are few, so a search is as fast as a map.
    pub tools: Vec<(String, Tally)>,
    pub errors: BTreeMap<String, Cases>,
    pub retries: BTreeMap<String, Cases>,
}

pub struct Tally {
    /// Of successful calls, in microseconds.
    pub latencies: Histogram<u64>,
    pub failed: u64,
}

/// In milliseconds.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Latency {
    pub p50: f64,
    pub p90: f64,
    pub p99: f64,
    pub p99_9: f64,
    pub max: f64,
}

impl Default for Window {
    fn default() -> Self {
        let (tools, errors, retries) = Default::default();
        Self { opened: Instant::now(), calls: 0, tools, errors, retries }
    }
}

impl Window {
    /// Leaves out a success that began in an earlier window, whose rate it belongs to.
    pub(super) fn succeeded(&mut self, label: &str, since: Instant, latency: Duration) {
        if since >= self.opened {
            self.count(label).succeed(latency);
        }
    }

    /// A failure counts wherever it began: a call that hangs from the warm-up on must show.
    pub(super) fn failed(&mut self, label: &str, failure: &Failure) {
        self.count(label).failed += 1;
        count_code(&mut self.errors, failure);
    }

    pub(super) fn retried(&mut self, failure: &Failure) {
        count_code(&mut self.retries, failure);
    }

    fn count(&mut self, label: &str) -> &mut Tally {
        self.calls += 1;
        let index = self.tools.iter().position(|(name, _)| name == label).unwrap_or_else(|| {
            self.tools.push((label.to_owned(), Tally::default()));
            self.tools.len() - 1
        });
        &mut self.tools[index].1
    }

    pub fn total(&self) -> Tally {
        self.tools.iter().fold(Tally::default(), |mut total, (_, tally)| {
            total.latencies += &tally.latencies;
            total.failed += tally.failed;
            total
        })
    }
}

fn count_code(codes: &mut BTreeMap<String, Cases>, failure: &Failure) {
    let has_room = codes.len() < MAX_CODES || codes.contains_key(&failure.code);
    let code = if has_room { &failure.code } else { "other" };
    codes.entry(code.to_owned()).or_insert_with(|| Cases::new(&failure.message)).count += 1;
}

impl Default for Tally {
    fn default() -> Self {
        let latencies = Histogram::new_with_max(LONGEST_LATENCY.as_micros() as u64, 3);
        Self { latencies: latencies.expect("the bounds are valid"), failed: 0 }
    }
}

impl Tally {
    pub(super) fn succeed(&mut self, latency: Duration) {
        self.latencies.saturating_record(latency.as_micros() as u64);
    }

    pub fn succeeded(&self) -> u64 {
        self.latencies.len()
    }

    pub fn failed_share(&self) -> f64 {
        self.failed as f64 / (self.succeeded() + self.failed).max(1) as f64
    }

    /// The latency in milliseconds that this share of successful calls stayed within.
    pub fn quantile(&self, share: f64) -> f64 {
        self.latencies.value_at_quantile(share) as f64 / 1000.0
    }

    pub fn latency(&self) -> Latency {
        let [p50, p90, p99, p99_9, max] = [0.5, 0.9, 0.99, 0.999, 1.0].map(|q| self.quantile(q));
        Latency { p50, p90, p99, p99_9, max }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_that_invents_error_codes_cannot_fill_memory() {
        let mut window = Window::default();
        for code in 0..1000 {
            window.failed("tool", &Failure::new(&code.to_string(), "no"));
        }
        assert_eq!(window.errors.len(), MAX_CODES + 1);
        assert_eq!(window.errors["other"].count, 1000 - MAX_CODES as u64);
    }
}
