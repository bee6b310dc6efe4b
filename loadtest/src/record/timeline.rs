//! The run over time. Neighbouring points merge as it grows, so that their number is bounded.

use std::time::Duration;

use serde::Serialize;

use super::Tally;

const MAX_POINTS: usize = 600;

#[derive(Default)]
pub struct Timeline {
    pub current: Tally,
    pub retried: u64,
    pub points: Vec<Point>,
    /// A point holds two to the power of this many samples.
    halvings: u32,
    samples: u64,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Point {
    pub from_seconds: f64,
    pub until_seconds: f64,
    pub succeeded: u64,
    pub failed: u64,
    pub retried: u64,
    /// Of the worst second in the point, as is `p99_ms`.
    pub p50_ms: f64,
    pub p99_ms: f64,
}

impl Timeline {
    pub fn sample(&mut self, elapsed: Duration) -> Point {
        let sample = Point {
            from_seconds: self.points.last().map_or(0.0, |last| last.until_seconds),
            until_seconds: elapsed.as_secs_f64(),
            succeeded: self.current.succeeded(),
            failed: std::mem::take(&mut self.current.failed),
            retried: std::mem::take(&mut self.retried),
            p50_ms: self.current.quantile(0.5),
            p99_ms: self.current.quantile(0.99),
        };
        self.current.latencies.reset();

        if self.samples == (MAX_POINTS as u64) << self.halvings {
            self.points = self.points.chunks(2).map(|pair| pair[0].merge(pair[1])).collect();
            self.halvings += 1;
        }
        match self.points.last_mut() {
            Some(last) if !self.samples.is_multiple_of(1 << self.halvings) => {
                *last = last.merge(sample);
            }
            _ => self.points.push(sample),
        }
        self.samples += 1;
        sample
    }
}

impl Point {
    pub fn per_second(&self, count: u64) -> f64 {
        count as f64 / (self.until_seconds - self.from_seconds)
    }

    fn merge(self, next: Self) -> Self {
        Self {
            from_seconds: self.from_seconds,
            until_seconds: next.until_seconds,
            succeeded: self.succeeded + next.succeeded,
            failed: self.failed + next.failed,
            retried: self.retried + next.retried,
            p50_ms: self.p50_ms.max(next.p50_ms),
            p99_ms: self.p99_ms.max(next.p99_ms),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_run_keeps_its_counts_and_its_worst_second_in_few_points() {
        let mut timeline = Timeline::default();
        for second in 1..=1300 {
            timeline.current.succeed(Duration::from_millis(if second == 77 { 2 } else { 1 }));
            timeline.sample(Duration::from_secs(second));
        }
        let points = &timeline.points;
        assert_eq!(points.len(), 1300 / 4);
        assert!(points.iter().all(|point| point.per_second(point.succeeded) == 1.0));
        assert_eq!(points.iter().filter(|point| point.p99_ms == 2.0).count(), 1);
    }
}
