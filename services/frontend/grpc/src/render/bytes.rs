//! Bytes as text.

use std::{borrow::Cow, collections::HashMap};

use cloakroom_core::{
    clean::clean,
    json::parse_tree,
    json::text::{has_too_many_values, integers},
};
use serde_json::{Number, Value};

/// proto2 does not check its strings, and one in Latin-1 is no reason to lose a whole reply.
pub fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    // This check is the faster one, and nearly always passes.
    str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

/// `None` unless a person could see all of it.
pub fn visible(bytes: &[u8]) -> Option<&str> {
    str::from_utf8(bytes).ok().filter(|text| !text.is_empty() && clean(text) == *text)
}

/// `None` too if a tree would round one of its integers.
pub fn json(bytes: &[u8]) -> Option<Value> {
    let text = str::from_utf8(bytes).ok().filter(|text| !has_too_many_values(text))?;
    let fits = |digits: &str| digits.parse().ok().and_then(Number::from_i128).is_some();
    parse_tree(text).ok().filter(|_| integers(text).all(|span| fits(&text[span])))
}

/// The keys of one map. Those that differ only in bytes that are not UTF-8 are numbered.
#[derive(Default)]
pub struct Keys<'a>(Option<HashMap<String, HashMap<&'a [u8], usize>>>);

impl<'a> Keys<'a> {
    pub fn text(&mut self, key: &'a [u8]) -> Cow<'a, str> {
        let text = lossy(key);
        let Cow::Owned(replaced) = &text else { return text };
        let alike = self.0.get_or_insert_default().entry(replaced.clone()).or_default();
        let next = alike.len() + 1;
        match *alike.entry(key).or_insert(next) {
            1 => text,
            number => format!("{text} ({number})").into(),
        }
    }
}
