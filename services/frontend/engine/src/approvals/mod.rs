//! Stored approvals and grants. The pipeline asks and spends; people answer through `operator`.
//!
//! ```text
//!            a person says yes               the call runs
//!   pending ───────────────────► approved ─────────────────► used
//!     │ │                           │
//!     │ └── says no ──► denied      └── time passes ──► expired
//!     └── time passes ──► expired;  the call changes, or its caller is revoked ──► withdrawn
//! ```
//!
//! All keys are under `Kind::Approval`, in the principal's slot, and each role has its own.
//!
//! | id | holds | lasts |
//! | --- | --- | --- |
//! | a nonce, then `r` | The [`Record`] | A while past its expiry |
//! | a nonce, then `d` | Its [`Details`], which may be large and never change | As long |
//! | a nonce | Nothing. It exists once the approval is used | Longer |
//! | a hash of a call | The nonce of its [`Latest`] approval | As long as the record |
//! | `pending` | The nonces that wait for an answer | Until the last expires |
//! | `grants` | Every [`Grant`] | Until the last expires |

mod book;
mod config;
mod grant;
mod id;
pub(crate) mod index;
pub(crate) mod prompt;
mod reason;
mod record;

pub(crate) use self::{
    book::{Book, Decision, Found, Opened},
    grant::{Grant, Grants, Use, origin},
    id::Id,
    record::{Details, Latest, Record, State},
};
pub use self::{
    config::{Approvers, Config, WebhookConfig},
    grant::GrantRequest,
    reason::Reason,
    record::Status,
};
