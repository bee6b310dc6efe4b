//! What is stored of one approval. The field numbers are fixed.

use std::collections::BTreeMap;

use cloakroom_core::time::Timestamp;
use serde::Serialize;
use serde_json::{Map, Value};

use super::Reason;

#[derive(Clone, Copy, Debug, PartialEq, Eq, prost::Enumeration)]
pub enum State {
    Pending = 0,
    Approved = 1,
    /// Repeats of the call are refused until the approval expires.
    Denied = 2,
    /// Refused in the client's own dialog. That person is at hand, so a new call asks again.
    Declined = 3,
    /// The call has changed, or has run without it.
    Withdrawn = 4,
}

/// Where an approval stands now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Pending,
    /// The call will run when it is repeated.
    Approved,
    Used,
    Denied,
    Expired,
    Withdrawn,
}

#[derive(Clone, PartialEq, prost::Message)]
pub struct Record {
    #[prost(enumeration = "State", tag = "1")]
    pub state: i32,
    #[prost(string, tag = "2")]
    pub principal: String,
    #[prost(string, tag = "3")]
    pub client: String,
    #[prost(string, optional, tag = "4")]
    pub agent: Option<String>,
    #[prost(string, tag = "5")]
    pub tool: String,
    /// A JSON list of [`Reason`]s.
    #[prost(string, tag = "6")]
    pub reasons: String,
    #[prost(uint64, tag = "7")]
    pub created: u64,
    #[prost(uint64, tag = "8")]
    pub expires: u64,
    /// When its keys go.
    #[prost(uint64, tag = "9")]
    pub kept_until: u64,
    /// The revisions of the handles' state that the person is asked about.
    #[prost(fixed64, repeated, tag = "10")]
    pub revisions: Vec<u64>,
    /// The newest twin that the person is told of.
    #[prost(fixed64, optional, tag = "11")]
    pub twin: Option<u64>,
    /// Whether the caller was given a link, and so will repeat the call for its answer.
    #[prost(bool, tag = "12")]
    pub by_link: bool,
    /// The ids of the addresses and account numbers that the prompt shows.
    #[prost(bytes = "vec", repeated, tag = "13")]
    pub seen: Vec<Vec<u8>>,
    /// A hash of the program that makes the call.
    #[prost(bytes = "vec", optional, tag = "14")]
    pub program: Option<Vec<u8>>,
    #[prost(string, optional, tag = "15")]
    pub decided_by: Option<String>,
    /// The person's reason for a denial.
    #[prost(string, optional, tag = "16")]
    pub denial: Option<String>,
    /// Whether the run of the program that uses this approval gets a grant.
    #[prost(bool, tag = "17")]
    pub grants_program: bool,
    /// The same call's previous approval, if it was used when this one was asked for. An ACTION
    /// that is not sent gives its approval back, and this then leads to it.
    #[prost(fixed64, optional, tag = "18")]
    pub follows: Option<u64>,
}

/// What the person is shown.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Details {
    /// A JSON object, as `Codec::show` gives it.
    #[prost(string, tag = "1")]
    pub arguments: String,
    /// What tells each handle from another, by its argument's name.
    #[prost(btree_map = "string, string", tag = "2")]
    pub handles: BTreeMap<String, String>,
    /// The names of all the arguments that the tool takes.
    #[prost(string, repeated, tag = "3")]
    pub parameters: Vec<String>,
    /// A JSON object. The caller may see it only if `prompt` has it.
    #[prost(string, optional, tag = "4")]
    pub preview: Option<String>,
    /// The source of the program that makes the call.
    #[prost(string, optional, tag = "5")]
    pub program: Option<String>,
    /// All of it as plain text, with long values cut.
    #[prost(string, tag = "6")]
    pub prompt: String,
    /// Whether `prompt` leaves out part of the program.
    #[prost(bool, tag = "7")]
    pub program_is_cut: bool,
}

/// Leads from a call to its approval.
#[derive(Clone, PartialEq, prost::Message)]
pub struct Latest {
    #[prost(fixed64, tag = "1")]
    pub nonce: u64,
}

impl Record {
    /// A state that this release does not know counts as withdrawn.
    pub fn status(&self, used: bool) -> Status {
        match State::try_from(self.state) {
            _ if used => Status::Used,
            Ok(State::Denied | State::Declined) => Status::Denied,
            Ok(State::Withdrawn) | Err(_) => Status::Withdrawn,
            _ if Timestamp(self.expires).has_passed() => Status::Expired,
            Ok(State::Pending) => Status::Pending,
            Ok(State::Approved) => Status::Approved,
        }
    }

    pub fn reasons(&self) -> Vec<Reason> {
        serde_json::from_str(&self.reasons).unwrap_or_default()
    }
}

impl Details {
    pub fn arguments(&self) -> Map<String, Value> {
        serde_json::from_str(&self.arguments).unwrap_or_default()
    }

    /// The arguments and the handles, which a grant can hold fixed.
    pub fn fixable(&self) -> Map<String, Value> {
        let handles = self.handles.iter().map(|(name, id)| (name.clone(), id.as_str().into()));
        self.arguments().into_iter().chain(handles).collect()
    }
}

impl Status {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Approved => "approved",
            Self::Used => "used",
            Self::Denied => "denied",
            Self::Expired => "expired",
            Self::Withdrawn => "withdrawn",
        }
    }
}
