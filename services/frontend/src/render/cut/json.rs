//! Cuts JSON so that it still fits its schema: no value changes its type, and no output schema
//! requires a member or an item.
//!
//! It parses one level at a time, and only where it must cut, so a large result is never a tree.

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::{Value, value::RawValue};

use super::{MIN_ROOM, cut_text, share};

/// A member of an object, or an item of a list, which has no name.
type Entry<'a> = (Option<String>, &'a RawValue);

/// The members of the object `json`, to go between braces within `room`. `pinned` ones stay whole.
pub fn root(json: &str, pinned: &[&str], room: usize, gaps: &mut Vec<String>) -> String {
    let is_pinned = |(name, _): &Entry<'_>| name.as_deref().is_some_and(|n| pinned.contains(&n));
    let (pinned, rest): (Vec<_>, Vec<_>) = entries(json).into_iter().partition(is_pinned);
    let mut kept: Vec<_> = pinned.iter().map(|entry| label(entry) + entry.1.get()).collect();
    let room = room.saturating_sub(kept.iter().map(|member| member.len() + 1).sum());
    kept.extend(cut_entries(&rest, room, "", gaps));
    kept.join(",")
}

pub fn quote(text: &str) -> String {
    Value::from(text).to_string()
}

fn cut_value(json: &str, room: usize, path: &str, gaps: &mut Vec<String>) -> Option<String> {
    match json.bytes().next()? {
        _ if json.len() <= room => Some(json.to_owned()),
        _ if json.len() < MIN_ROOM || room < MIN_ROOM / 2 => None,
        b'"' => {
            let text: String = serde_json::from_str(json).ok()?;
            cut_text(&text, room - r#""""#.len(), escaped_len).map(|text| quote(&text))
        }
        b'[' => Some(format!("[{}]", cut_entries(&entries(json), room, path, gaps).join(","))),
        b'{' => Some(format!("{{{}}}", cut_entries(&entries(json), room, path, gaps).join(","))),
        _ => None,
    }
}

/// What stays of `entries`, such that with commas and brackets it fits in `room`.
fn cut_entries(all: &[Entry<'_>], room: usize, path: &str, gaps: &mut Vec<String>) -> Vec<String> {
    let is_list = matches!(all.first(), Some((None, _)));
    // A few whole items say more than many cut ones, whereas each field says something else.
    let floor = if is_list { room / 8 } else { room / 32 };
    let sizes: Vec<_> = all.iter().map(|e| label(e).len() + e.1.get().len() + 1).collect();
    let rooms = share(&sizes, room.saturating_sub("[]".len()), floor);

    let (mut kept, mut first_gap, position) = (Vec::new(), None, gaps.len());
    for (index, (entry, room)) in all.iter().zip(rooms).enumerate() {
        let value = room.checked_sub(sizes[index] - entry.1.get().len()).and_then(|room| {
            let path = match &entry.0 {
                Some(name) => format!("{path}.{name:.40}"),
                None => format!("{path}[{index}]"),
            };
            cut_value(entry.1.get(), room, &path, gaps)
        });
        match value {
            Some(value) => kept.push(label(entry) + &value),
            None => _ = first_gap.get_or_insert(index),
        }
    }
    if let Some(first) = first_gap {
        let place = path.strip_prefix('.').unwrap_or("The result");
        let (missing, total) = (all.len() - kept.len(), all.len());
        let what = if is_list { "items" } else { "members" };
        let gap = format!("{place} lacks {missing} of {total} {what}, after the first {first}.");
        gaps.insert(position, gap);
    }
    kept
}

fn label((name, _): &Entry<'_>) -> String {
    name.as_deref().map(|name| quote(name) + ":").unwrap_or_default()
}

/// At least as many bytes as JSON takes to write `c`.
fn escaped_len(c: char) -> usize {
    match c {
        '"' | '\\' | '\n' | '\r' | '\t' => 2,
        ..' ' => r"\u0000".len(),
        _ => c.len_utf8(),
    }
}

/// The entries of an object or list, in order.
fn entries(json: &str) -> Vec<Entry<'_>> {
    struct Members;

    impl<'a> Visitor<'a> for Members {
        type Value = Vec<Entry<'a>>;

        fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            formatter.write_str("an object")
        }

        fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Self::Value, M::Error> {
            std::iter::from_fn(|| map.next_entry().transpose()).collect()
        }
    }

    if json.starts_with('[') {
        let items: Vec<&RawValue> = serde_json::from_str(json).unwrap_or_default();
        return items.into_iter().map(|item| (None, item)).collect();
    }
    serde_json::Deserializer::from_str(json).deserialize_map(Members).unwrap_or_default()
}
