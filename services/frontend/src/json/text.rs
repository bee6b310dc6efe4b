//! Looks through JSON text without building its tree, which can take a hundred times the memory.

use std::{borrow::Cow, iter};

/// The most that we build a tree of, for one request.
pub const MAX_VALUES: usize = 500_000;

/// Roughly what one value takes in a tree.
pub const VALUE_BYTES: usize = 128;

/// How many values and keys `json` holds. Of malformed text, no fewer than a parser would build.
pub fn count_values(json: &[u8]) -> usize {
    tokens(json).count()
}

pub fn has_too_many_values(json: &str) -> bool {
    json.len() > MAX_VALUES && count_values(json.as_bytes()) > MAX_VALUES
}

/// Every key, string and number in well-formed `json`, with escapes undone.
pub fn texts(json: &str) -> impl Iterator<Item = Cow<'_, str>> {
    tokens(json.as_bytes()).filter_map(|token| match token {
        [b'"', ..] if token.contains(&b'\\') => serde_json::from_slice(token).ok(),
        [b'"', plain @ .., b'"'] => str::from_utf8(plain).ok().map(Cow::from),
        [b'-' | b'0'..=b'9', ..] => str::from_utf8(token).ok().map(Cow::from),
        _ => None,
    })
}

/// Each opening bracket, string and literal.
fn tokens(mut rest: &[u8]) -> impl Iterator<Item = &[u8]> {
    let separates = |byte: &u8| matches!(byte, b',' | b':' | b']' | b'}' | ..=b' ');
    iter::from_fn(move || {
        rest = &rest[rest.iter().position(|byte| !separates(byte))?..];
        let length = match rest[0] {
            b'[' | b'{' => 1,
            b'"' => string_length(rest),
            _ => rest.iter().position(separates).unwrap_or(rest.len()),
        };
        rest.split_off(..length)
    })
}

fn string_length(text: &[u8]) -> usize {
    let mut at = 1;
    while at < text.len() {
        match text[at] {
            b'"' => return at + 1,
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    const JSON: &str = r#"{"a": [-1.5e3, true, null, {}], "b,[\"": "\\", "\u00e9": "{1, 2}"}"#;

    #[test]
    fn what_is_inside_a_string_is_not_counted() {
        assert_eq!(count_values(JSON.as_bytes()), 11);
        assert_eq!(count_values(br#"[0, "cut short\"#), 3);
    }

    #[test]
    fn texts_are_keys_strings_and_numbers_without_escapes() {
        assert_eq!(Vec::from_iter(texts(JSON)), ["a", "-1.5e3", "b,[\"", "\\", "é", "{1, 2}"]);
    }
}
