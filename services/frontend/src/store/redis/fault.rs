//! Why Redis did not give an answer, sorted by what may be done about it.

use redis::{ErrorKind, RedisError, ServerError, ServerErrorKind};

#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    /// The server must not be used as it is set up. At start-up this is fatal.
    #[error("{0}")]
    Unfit(String),
    /// Nothing ran, and the primary may be elsewhere by now.
    #[error("{0}")]
    Away(String),
    /// Nothing ran, since the slot is on its way to another node.
    #[error("the slot is moving")]
    Moving,
    /// Nothing ran, since the server has lost our script.
    #[error("the script is not loaded")]
    NoScript,
    /// Nothing ran, and sending it again would not help.
    #[error("{0}")]
    Refused(String),
    /// It was sent, and no reply came.
    #[error("{0}")]
    Lost(String),
    /// It failed at a point unknown, so it may have run in part.
    #[error("{0}")]
    Broke(String),
}

impl Fault {
    /// For an error that came before the request was sent.
    pub fn connecting(error: RedisError) -> Self {
        let denied = error.kind() == ErrorKind::AuthenticationFailed
            || matches!(error.code(), Some("WRONGPASS" | "NOAUTH" | "NOPERM"));
        if denied {
            Self::Unfit(format!(
                "Redis refused the login; check the store's user and password: {error}"
            ))
        } else {
            Self::Away(error.to_string())
        }
    }

    pub fn lost(error: RedisError) -> Self {
        Self::Lost(error.to_string())
    }

    pub fn answered(error: &ServerError) -> Self {
        use ServerErrorKind::*;
        let text = error.to_string();
        match error.kind() {
            Some(NoScript) => Self::NoScript,
            Some(Moved | Ask | TryAgain) => Self::Moving,
            Some(ReadOnly | MasterDown | ClusterDown) => Self::Away(text),
            Some(BusyLoading | CrossSlot) => Self::Refused(text),
            // Redis raises these before a script's first write, or not at all.
            _ if matches!(error.code(), "OOM" | "NOREPLICAS" | "MISCONF" | "BUSY") => {
                Self::Refused(text)
            }
            // Inside a script, one command may be denied after others have run.
            Some(NoPerm) if !text.contains("script") => Self::Refused(text),
            _ => Self::Broke(text),
        }
    }
}
