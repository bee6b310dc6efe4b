//! Plain data for pages and commands. Text in it may be an attacker's, and must stay text.

use cloakroom_core::time::Timestamp;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::approvals::{self, Book, Found, Reason, Status};

#[derive(Clone, Debug, Serialize)]
pub struct ApprovalSummary {
    pub id: String,
    pub status: Status,
    pub principal: String,
    /// The OAuth client, or empty.
    pub client: String,
    pub agent: Option<String>,
    pub tool: String,
    pub reasons: Vec<Reason>,
    pub created: Timestamp,
    pub expires: Timestamp,
    pub decided_by: Option<String>,
    /// The person's reason for a denial.
    pub denial: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Approval {
    #[serde(flatten)]
    pub summary: ApprovalSummary,
    /// Whole, and as the worker will get them, without handles.
    pub arguments: Map<String, Value>,
    pub preview: Option<Map<String, Value>>,
    /// Whether there is a preview that this person may not see.
    pub preview_withheld: bool,
    /// The source of the program that makes the call.
    pub program: Option<String>,
    /// The above as a client's form shows it: escaped, with long values cut.
    pub prompt: String,
    /// Whether a grant can come with it.
    pub grantable: bool,
    /// The arguments that a grant can hold fixed, including handles and those left out.
    pub fixable: Vec<String>,
    /// Those that hold a URL, so that a grant can fix the host alone.
    pub fixable_hosts: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Grant {
    pub id: String,
    pub client: String,
    pub agent: Option<String>,
    /// `None` for the rest of a program.
    pub tool: Option<String>,
    pub fixed: Vec<FixedArgument>,
    pub expires: Timestamp,
    pub granted_by: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct FixedArgument {
    pub argument: String,
    pub host_only: bool,
    /// The start of the value as JSON, or the URL's origin.
    pub value: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Taint {
    /// The agent that was last given untrusted content. `None` for calls that name no agent.
    pub agent: Option<String>,
    /// The tool whose result it was, if that is known.
    pub source: Option<String>,
    pub since: Option<Timestamp>,
    pub until: Timestamp,
}

impl ApprovalSummary {
    pub(super) fn new(book: &Book, Found { nonce, record, status, .. }: Found) -> Self {
        Self {
            id: book.id(nonce).approval(),
            status,
            reasons: record.reasons(),
            principal: record.principal,
            client: record.client,
            agent: record.agent,
            tool: record.tool,
            created: Timestamp(record.created),
            expires: Timestamp(record.expires),
            decided_by: record.decided_by,
            denial: record.denial,
        }
    }
}

impl Grant {
    pub(super) fn new(book: &Book, grant: approvals::Grant) -> Self {
        let fixed = grant.fixed.into_iter().map(|fixed| FixedArgument {
            argument: fixed.argument,
            host_only: fixed.host_only,
            value: fixed.shown,
        });
        Self {
            id: book.id(grant.nonce).grant(),
            client: grant.client,
            agent: grant.agent,
            tool: grant.tool,
            fixed: fixed.collect(),
            expires: Timestamp(grant.expires),
            granted_by: grant.granted_by,
        }
    }
}
