//! Cuts JSON so that it still fits its schema: no value changes its type, and no output schema
//! requires a member or an item.
//!
//! It parses one level at a time, and only where it must cut, so a large result is never a tree.

use std::collections::VecDeque;

use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::{Value, value::RawValue};

use super::{MIN_ROOM, cut_text, share};

/// A member of an object, or an item of a list, which has no name.
type Entry<'a> = (Option<String>, &'a RawValue);

/// No more entries can be kept than there are bytes of room, so the rest are only counted.
#[derive(Default)]
struct Entries<'a> {
    ends: Vec<Entry<'a>>,
    /// How many lie between the two halves of `ends`.
    skipped: usize,
}

/// The members of the object `json`, to go between braces within `room`. `pinned` ones stay whole.
pub fn root(json: &str, pinned: &[&str], room: usize, gaps: &mut Vec<String>) -> String {
    let is_pinned = |(name, _): &Entry<'_>| name.as_deref().is_some_and(|n| pinned.contains(&n));
    let (pinned, rest): (Vec<_>, Vec<_>) =
        entries(json, usize::MAX).ends.into_iter().partition(is_pinned);
    let mut kept: Vec<_> = pinned.iter().map(|entry| label(entry) + entry.1.get()).collect();
    let room = room.saturating_sub(kept.iter().map(|member| member.len() + 1).sum());
    kept.extend(cut_entries(Entries { ends: rest, skipped: 0 }, room, "", gaps));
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
        b'[' => Some(format!("[{}]", cut_entries(entries(json, room), room, path, gaps).join(","))),
        b'{' => {
            Some(format!("{{{}}}", cut_entries(entries(json, room), room, path, gaps).join(",")))
        }
        _ => None,
    }
}

/// What stays of `entries`, such that with commas and brackets it fits in `room`.
fn cut_entries(
    entries: Entries<'_>,
    room: usize,
    path: &str,
    gaps: &mut Vec<String>,
) -> Vec<String> {
    let Entries { ends: all, skipped } = entries;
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
                None if index < all.len() / 2 => format!("{path}[{index}]"),
                None => format!("{path}[{}]", index + skipped),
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
        let total = all.len() + skipped;
        let missing = total - kept.len();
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

/// The entries of an object or list, in order. Of many, only the first `most` and the last `most`.
fn entries(json: &str, most: usize) -> Entries<'_> {
    struct Ends(usize);

    impl Ends {
        fn keep<'a, E>(
            self,
            mut next: impl FnMut() -> Result<Option<Entry<'a>>, E>,
        ) -> Result<Entries<'a>, E> {
            let (mut head, mut tail, mut skipped) = (Vec::new(), VecDeque::new(), 0);
            while let Some(entry) = next()? {
                if head.len() < self.0 {
                    head.push(entry);
                    continue;
                }
                if tail.len() == self.0 {
                    tail.pop_front();
                    skipped += 1;
                }
                tail.push_back(entry);
            }
            head.extend(tail);
            Ok(Entries { ends: head, skipped })
        }
    }

    impl<'a> Visitor<'a> for Ends {
        type Value = Entries<'a>;

        fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            formatter.write_str("an object or a list")
        }

        fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Self::Value, M::Error> {
            self.keep(|| map.next_entry())
        }

        fn visit_seq<S: SeqAccess<'a>>(self, mut list: S) -> Result<Self::Value, S::Error> {
            self.keep(|| Ok(list.next_element()?.map(|item| (None, item))))
        }
    }

    serde_json::Deserializer::from_str(json).deserialize_any(Ends(most)).unwrap_or_default()
}
