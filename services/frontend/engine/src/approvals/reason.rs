//! Why a call waits for a person.

use std::fmt;

use cloakroom_core::time::Timestamp;
use serde::{Deserialize, Serialize};

use super::prompt::safe_name;

/// Records store it as JSON, so its names are fixed. It displays as a sentence for a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Reason {
    Always,
    Rule {
        name: String,
    },
    /// `source` is the tool whose result was read last.
    Tainted {
        until_ms: u64,
        source: Option<String>,
    },
    TaintedHandle {
        argument: String,
    },
    /// Comes with another reason, to say why that one stops a READ.
    OpenWorld,
    /// `source` is the tool whose result held what `argument` repeats.
    Copied {
        argument: String,
        source: Option<String>,
    },
    Twin,
}

impl Reason {
    /// Whether the operator wants a person to see each such call, so that no grant stands in.
    pub fn is_policy(&self) -> bool {
        matches!(self, Self::Always | Self::Rule { .. })
    }

    pub fn sentences(reasons: &[Self]) -> String {
        reasons.iter().map(Self::to_string).collect::<Vec<_>>().join(" ")
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let from = |source: &Option<String>| {
            source.as_ref().map(|tool| format!(" (the result of `{tool}`)")).unwrap_or_default()
        };
        match self {
            Self::Always => write!(f, "This tool always needs approval."),
            Self::Rule { name } => write!(f, "The rule {name:?} asks for approval."),
            Self::Tainted { until_ms, source } => write!(
                f,
                "The assistant has read untrusted content{}, so writes need approval until {}.",
                from(source),
                Timestamp(*until_ms)
            ),
            Self::TaintedHandle { argument } => {
                write!(
                    f,
                    "`{argument}` was changed after the assistant had read untrusted content."
                )
            }
            Self::OpenWorld => write!(f, "This read can send data out, so it counts as a write."),
            Self::Copied { argument, source } => write!(
                f,
                "`{}` repeats an address or account number that may come from untrusted content{}.",
                safe_name(argument),
                from(source)
            ),
            Self::Twin => write!(
                f,
                "The same call was just made under another `idempotency_key`, so this would do it a second time."
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_name_of_an_argument_cannot_pose_as_part_of_the_prompt() {
        let argument = "cc`\n\nArguments:\n- to: \"mum\"".into();
        let sentence = Reason::Copied { argument, source: None }.to_string();
        assert!(
            sentence.starts_with(r#"`"cc\`\n\nArguments:\n- to: \"mum\""` repeats"#),
            "{sentence}"
        );
    }
}
