//! Why an attempt failed, and what a client may do about it.

use std::{fmt, time::Duration};

use http::StatusCode;

/// Tool errors that promise that the call changed nothing.
const REFUSALS: &[&str] = &[
    "approval_declined",
    "approval_required",
    "failed_precondition",
    "handle_busy",
    "handle_expired",
    "handle_invalid",
    "invalid_argument",
    "not_found",
    "permission_denied",
    "rate_limited",
];

#[derive(Clone, Debug)]
pub struct Failure {
    /// Cloakroom's error code, or one of ours, such as `connect`, `http_503` or `rpc_-32602`.
    pub code: String,
    /// Short, and safe to print.
    pub message: String,
    pub status: Option<StatusCode>,
    pub retry: Retry,
    pub retry_after: Option<Duration>,
    /// Whether the call may have had its effect all the same.
    pub in_doubt: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    Never,
    /// The call may have run, so only one that is harmless to repeat is sent again.
    IfRepeatable,
    Safe,
}

impl Failure {
    pub const LATE: &str = "late";

    /// A final failure that says nothing about whether the call ran.
    pub fn new(code: &str, message: impl AsRef<str>) -> Self {
        Self {
            code: printable(code, 40),
            message: printable(message.as_ref(), 300),
            status: None,
            retry: Retry::Never,
            retry_after: None,
            in_doubt: true,
        }
    }

    pub fn unsent(code: &str, message: impl AsRef<str>) -> Self {
        Self::new(code, message).before_sending().retry(Retry::Safe)
    }

    pub fn disconnected(error: impl std::error::Error + Send + Sync + 'static) -> Self {
        let message = format!("{:#}", anyhow::Error::new(error));
        Self::new("disconnected", message).retry(Retry::IfRepeatable)
    }

    pub fn dropped() -> Self {
        Self::new("dropped", "Cut on purpose, by --drop.").retry(Retry::IfRepeatable)
    }

    pub fn late(deadline: Duration, patience: Duration) -> Self {
        let message = format!("No answer after {patience:?}, with a deadline of {deadline:?}.");
        Self::new(Self::LATE, message).retry(Retry::IfRepeatable)
    }

    pub fn bad_reply(cause: impl fmt::Display) -> Self {
        Self::new("bad_reply", cause.to_string())
    }

    pub fn http(status: StatusCode, body: &str, retry_after: Option<Duration>) -> Self {
        let retry = match status.as_u16() {
            429 => Retry::Safe,
            502..=504 => Retry::IfRepeatable,
            _ => Retry::Never,
        };
        let failure = Self::new(&format!("http_{}", status.as_u16()), body).retry(retry);
        Self { status: Some(status), retry_after, in_doubt: !status.is_client_error(), ..failure }
    }

    pub fn tool(code: &str, text: &str, retryable: bool, retry_after: Option<Duration>) -> Self {
        let failure =
            Self::new(code, text).retry(if retryable { Retry::Safe } else { Retry::Never });
        Self { retry_after, in_doubt: !REFUSALS.contains(&code), ..failure }
    }

    /// For a failure on the way to a call, such as in the handshake.
    pub fn before_sending(self) -> Self {
        let retry = if self.retry == Retry::Never { Retry::Never } else { Retry::Safe };
        Self { in_doubt: false, retry, ..self }
    }

    fn retry(self, retry: Retry) -> Self {
        Self { retry, ..self }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Cloakroom's messages start with their code.
        let prefix = format!("{}: ", self.code);
        write!(f, "{prefix}{}", self.message.strip_prefix(&prefix).unwrap_or(&self.message))
    }
}

impl std::error::Error for Failure {}

/// A server's text as one short line that cannot drive a terminal.
pub fn printable(text: &str, limit: usize) -> String {
    text.trim().chars().take(limit).map(|c| if c.is_control() { ' ' } else { c }).collect()
}
