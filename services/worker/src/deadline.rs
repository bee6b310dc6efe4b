//! When a call's time runs out.

use std::time::Duration;

use http::HeaderMap;
use tokio::time::Instant;
use tonic::Status;

#[derive(Clone, Copy)]
pub(crate) struct Deadline(Instant);

impl Deadline {
    /// Counts `grpc-timeout` from now.
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        let timeout = parse_timeout(headers.get("grpc-timeout")?.to_str().ok()?)?;
        Instant::now().checked_add(timeout).map(Self)
    }

    pub fn remaining(self) -> Duration {
        self.0.saturating_duration_since(Instant::now())
    }

    pub async fn passed(self) -> Status {
        tokio::time::sleep_until(self.0).await;
        Status::deadline_exceeded("the deadline passed")
    }
}

fn parse_timeout(text: &str) -> Option<Duration> {
    let (digits, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_hours(1),
        "M" => Duration::from_mins(1),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(digits.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_unit_is_read() {
        for text in ["1H", "60M", "3600S", "3600000m"] {
            assert_eq!(parse_timeout(text), Some(Duration::from_hours(1)), "{text}");
        }
        for text in ["2000u", "2000000n"] {
            assert_eq!(parse_timeout(text), Some(Duration::from_millis(2)), "{text}");
        }
    }

    #[test]
    fn a_malformed_timeout_is_no_timeout() {
        for text in ["", "S", "5", "5s", "-5S", "5é"] {
            assert_eq!(parse_timeout(text), None, "{text}");
        }
    }
}
