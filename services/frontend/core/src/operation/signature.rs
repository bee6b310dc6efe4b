//! The parts of an operation's arguments and result that the frontend itself acts on.

use std::time::Duration;

use crate::json::Document;

use super::SessionUse;

pub const KEY_ARGUMENT: &str = "idempotency_key";
/// Both spellings that are accepted.
pub const KEY_NAMES: [&str; 2] = [KEY_ARGUMENT, "idempotencyKey"];

#[derive(Clone, Default)]
pub struct Signature {
    /// Handles among the arguments.
    pub loads: Vec<HandleField>,
    /// Handles in the result.
    pub stores: Vec<HandleField>,
    pub key: KeySource,
    /// Arguments that clients repeat in an `Mcp-Param-*` header: argument, then header suffix.
    pub headers: Vec<(String, String)>,
    /// Whether progress and log lines can come before the result.
    pub streams: bool,
    /// Whether the worker may stop in the middle of a call to ask questions.
    pub pauses: bool,
    /// Set if the worker keeps state between calls.
    pub session: Option<SessionUse>,
}

impl Signature {
    /// The members of a result that hold handles.
    pub fn result_handles(&self) -> Vec<&str> {
        self.stores.iter().map(|store| &*store.argument).collect()
    }
}

/// An argument, or a member of a result, that holds a handle.
#[derive(Clone)]
pub struct HandleField {
    /// Tells it from the operation's other fields, even after it is renamed.
    pub number: u32,
    /// The worker's name for it, such as `basket`.
    pub name: String,
    /// The model's name for it, such as `basket_id`.
    pub argument: String,
    /// Another name that is accepted, such as `basketId`.
    pub alias: String,
    pub description: String,
    /// The suffix of its `Mcp-Param-*` header, or empty.
    pub header: String,
    /// The name of the state's type, which the handle's signature covers.
    pub kind: String,
    /// How its values begin, such as `basket_`.
    pub prefix: String,
    pub ttl: Duration,
    pub optional: bool,
    /// Among the arguments: whether success closes it.
    pub closes: bool,
    /// In a result: the index in `loads` of the handle that it replaces. Otherwise it is a new one.
    pub replaces: Option<usize>,
}

/// Where a call's idempotency key comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum KeySource {
    /// A READ has none.
    #[default]
    None,
    /// The arguments that the tool's `key_fields` name.
    Fields,
    /// The host, or else the `idempotency_key` argument.
    Argument { required: bool },
}

/// Whether `arguments` fill in `idempotency_key`, for callers that would otherwise supply one.
pub fn has_key(arguments: &Document) -> bool {
    KEY_NAMES.iter().filter_map(|name| arguments.root().get(name)).any(|value| !value.is_blank())
}
