//! Single values.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use super::ArgumentError;

pub fn boolean(value: &Value) -> Result<bool, ArgumentError> {
    match value {
        Value::Bool(flag) => Some(*flag),
        Value::String(text) => text.trim().to_ascii_lowercase().parse().ok(),
        _ => None,
    }
    .ok_or_else(|| ArgumentError::expected("true or false", value))
}

pub fn not_a_string(value: &Value) -> ArgumentError {
    ArgumentError::expected("a string, in quotes", value)
}

/// Only padded, standard base64: a laxer reading would take much plain text for it. Text can
/// be given as an approval prompt shows it.
pub fn bytes(value: &Value) -> Result<Vec<u8>, ArgumentError> {
    if let (Some(text), Some(1)) = (value["text"].as_str(), value.as_object().map(|all| all.len()))
    {
        return Ok(text.into());
    }
    let decoded = value.as_str().and_then(|text| BASE64_STANDARD.decode(text).ok());
    decoded
        .ok_or_else(|| ArgumentError::expected(r#"padded base64, such as "aGk=" for "hi""#, value))
}

/// What a loosely spelt name stands for. With two matches it would be a guess.
pub fn sole<T>(mut matches: impl Iterator<Item = T>) -> Option<T> {
    matches.next().filter(|_| matches.next().is_none())
}
