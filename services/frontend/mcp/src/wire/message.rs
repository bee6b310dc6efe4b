//! JSON-RPC messages. Their contents stay text, so that nothing is rounded or built needlessly.

use std::borrow::Cow;

use cloakroom_core::json::{parse_tree, text::count_values};
use serde::{Deserialize, Deserializer};
use serde_json::{Value, value::RawValue};

/// The most values that we build a tree of, or blocks from, for one message. A tree can take a
/// hundred times the memory of its text, which is all that has been reserved.
pub const MOST_VALUES: usize = 50_000;

/// Any message from a server.
#[derive(Deserialize)]
pub struct Message<'a> {
    #[serde(borrow)]
    pub id: Option<&'a RawValue>,
    #[serde(borrow)]
    pub method: Option<Cow<'a, str>>,
    #[serde(borrow)]
    pub params: Option<&'a RawValue>,
    #[serde(borrow)]
    pub result: Option<&'a RawValue>,
    pub error: Option<RpcError>,
}

#[derive(Debug, Deserialize)]
pub struct RpcError {
    pub code: i64,
    #[serde(default)]
    pub message: String,
    #[serde(default, deserialize_with = "small_tree")]
    pub data: Value,
}

impl RpcError {
    pub const INVALID_REQUEST: i64 = -32600;
    pub const METHOD_NOT_FOUND: i64 = -32601;
    pub const INVALID_PARAMS: i64 = -32602;
    pub const PARSE_ERROR: i64 = -32700;
    pub const RESOURCE_NOT_FOUND: i64 = -32002;
    pub const HEADER_MISMATCH: i64 = -32020;
    pub const MISSING_CAPABILITY: i64 = -32021;
    pub const UNSUPPORTED_REVISION: i64 = -32022;
    pub const VISIT_REQUIRED: i64 = -32042;
}

impl Message<'_> {
    /// Null if it has none, or they are too large.
    pub fn parsed_params(&self) -> Value {
        self.params.map(tree).unwrap_or_default()
    }
}

fn tree(json: &RawValue) -> Value {
    let small = Some(json.get()).filter(|json| count_values(json.as_bytes()) <= MOST_VALUES);
    small.and_then(|json| parse_tree(json).ok()).unwrap_or_default()
}

fn small_tree<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
    <&RawValue>::deserialize(deserializer).map(tree)
}

/// `text` as a JSON string.
pub fn quoted(text: &str) -> String {
    serde_json::to_string(text).expect("any text can be JSON")
}
