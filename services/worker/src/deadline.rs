//! When a call's time runs out.

use std::time::Duration;

use cloakroom_proto::timeout;
use http::HeaderMap;
use tokio::time::Instant;
use tonic::Status;

#[derive(Clone, Copy)]
pub(crate) struct Deadline(Instant);

impl Deadline {
    /// Counts `grpc-timeout` from now.
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        let timeout = timeout::parse(headers.get("grpc-timeout")?.to_str().ok()?)?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_unit_is_read() {
        for text in ["1H", "60M", "3600S", "3600000m"] {
            assert_eq!(timeout::parse(text), Some(Duration::from_hours(1)), "{text}");
        }
        for text in ["2000u", "2000000n"] {
            assert_eq!(timeout::parse(text), Some(Duration::from_millis(2)), "{text}");
        }
    }

    #[test]
    fn a_malformed_timeout_is_no_timeout() {
        for text in ["", "S", "5", "5s", "-5S", "5é", "123456789S"] {
            assert_eq!(timeout::parse(text), None, "{text}");
        }
    }
}
