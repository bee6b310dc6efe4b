//! JSON as its text and a flat index. It takes two allocations where a tree takes one for each
//! value, and its numbers stay as they were written.

use std::{fmt, iter};

use serde::{Deserialize, Deserializer, de::Error};
use serde_json::{Map, Value, value::RawValue};

use super::text::{Lexeme, lex};

/// As deep as serde_json reads.
const MAX_DEPTH: usize = 127;

/// The default is an empty object.
#[derive(Clone)]
pub struct Document {
    /// The JSON, and after it each string that has escapes, with them undone.
    text: String,
    /// Every value and name, in the order of the text.
    entries: Vec<Entry>,
}

#[derive(Clone, Copy)]
struct Entry {
    kind: Kind,
    /// Where it is in `text`. For a string, that is without its quotes.
    start: u32,
    end: u32,
    /// The entry that follows all that is inside this one.
    next: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Null,
    Bool,
    Number,
    String,
    List,
    Object,
}

/// One value in a [`Document`]. It displays as JSON.
#[derive(Clone, Copy)]
pub struct Node<'a> {
    document: &'a Document,
    at: usize,
}

impl Document {
    pub fn parse(json: &str) -> serde_json::Result<Self> {
        serde_json::from_str(json)
    }

    pub fn root(&self) -> Node<'_> {
        Node { document: self, at: 0 }
    }

    /// How many values and names it holds.
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// This object, with the member `name` set to `value`, or left out.
    #[must_use]
    pub fn with(&self, name: &str, value: Option<&str>) -> Self {
        let others = self.root().members().filter(|(other, _)| *other != name);
        let others = others.map(|(name, value)| format!("{}:{value}", Value::from(name)));
        let own = value.map(|value| format!("{}:{}", Value::from(name), Value::from(value)));
        Self::written(&format!("{{{}}}", Vec::from_iter(others.chain(own)).join(",")))
    }

    /// Of text that we wrote ourselves.
    fn written(json: &str) -> Self {
        Self::index(json, usize::MAX).expect("it has only whole characters")
    }

    /// `json` must be well formed.
    fn index(json: &str, max_depth: usize) -> serde_json::Result<Self> {
        let mut text = String::from(json);
        let mut entries = Vec::<Entry>::with_capacity((json.len() / 8).clamp(8, 1 << 17));
        // Until a list or object ends, its `next` is the one around it.
        let (mut open, mut depth) = (0, 0);
        for (lexeme, mut span) in lex(json.as_bytes()) {
            let mut next = entries.len() + 1;
            let kind = match lexeme {
                Lexeme::Close => {
                    let entry = &mut entries[open];
                    (open, depth) = (entry.next as usize, depth - 1);
                    (entry.end, entry.next) = (span.end as u32, next as u32 - 1);
                    continue;
                }
                Lexeme::Open if depth == max_depth => {
                    return Err(Error::custom(format_args!("more than {max_depth} levels deep")));
                }
                Lexeme::Open => {
                    next = std::mem::replace(&mut open, entries.len());
                    depth += 1;
                    if json.as_bytes()[span.start] == b'[' { Kind::List } else { Kind::Object }
                }
                Lexeme::PlainString => {
                    span = span.start + 1..span.end - 1;
                    Kind::String
                }
                Lexeme::EscapedString => {
                    let start = text.len();
                    text += &serde_json::from_str::<String>(&json[span])?;
                    span = start..text.len();
                    Kind::String
                }
                Lexeme::Literal => match json.as_bytes()[span.start] {
                    b'n' => Kind::Null,
                    b't' | b'f' => Kind::Bool,
                    _ => Kind::Number,
                },
            };
            let (start, end, next) = (span.start as u32, span.end as u32, next as u32);
            entries.push(Entry { kind, start, end, next });
        }
        Ok(Self { text, entries })
    }
}

impl Default for Document {
    fn default() -> Self {
        Self::written("{}")
    }
}

impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        let json = <&RawValue>::deserialize(json)?.get();
        // Offsets have 32 bits, and undoing escapes can nearly double the text.
        i32::try_from(json.len()).map_err(|_| Error::custom("more than 2 GiB of JSON"))?;
        Self::index(json, MAX_DEPTH).map_err(Error::custom)
    }
}

impl From<&Value> for Document {
    fn from(value: &Value) -> Self {
        Self::written(&value.to_string())
    }
}

impl From<Map<String, Value>> for Document {
    fn from(object: Map<String, Value>) -> Self {
        Self::from(&Value::Object(object))
    }
}

impl<'a> Node<'a> {
    #[inline]
    pub fn kind(self) -> Kind {
        self.entry().kind
    }

    /// What a string says. Of any other value, its JSON as it was written.
    #[inline]
    pub fn text(self) -> &'a str {
        let Entry { start, end, .. } = *self.entry();
        &self.document.text[start as usize..end as usize]
    }

    #[inline]
    pub fn as_str(self) -> Option<&'a str> {
        (self.kind() == Kind::String).then(|| self.text())
    }

    /// Whether it is `null`, or a string of white space. Models fill with those what they mean to
    /// leave out.
    #[inline]
    pub fn is_blank(self) -> bool {
        self.as_str().map_or(self.kind() == Kind::Null, |text| text.trim_start().is_empty())
    }

    /// PHP and Lua write an empty object as `[]`, so that counts as one.
    #[inline]
    pub fn is_object(self) -> bool {
        self.kind() == Kind::Object || self.kind() == Kind::List && self.items().next().is_none()
    }

    /// A list's items, or an object's names and values in turn.
    #[inline]
    pub fn items(self) -> impl Iterator<Item = Self> {
        let (mut at, end) = (self.at + 1, self.entry().next as usize);
        iter::from_fn(move || {
            let item = (at < end).then_some(Self { at, ..self })?;
            at = item.entry().next as usize;
            Some(item)
        })
    }

    /// An object's members. A name may repeat, and then its last value is the one that counts.
    #[inline]
    pub fn members(self) -> impl Iterator<Item = (&'a str, Self)> {
        let mut parts = self.items();
        iter::from_fn(move || Some((parts.next()?.text(), parts.next()?)))
    }

    pub fn get(self, name: &str) -> Option<Self> {
        self.members().filter(|(other, _)| *other == name).map(|(_, value)| value).last()
    }

    /// This value, and every name and value inside it.
    pub fn all(self) -> impl Iterator<Item = Self> {
        (self.at..self.entry().next as usize).map(move |at| Self { at, ..self })
    }

    /// This rounds numbers to 64 bits. One that is too large even for that becomes a string.
    #[inline]
    pub fn to_value(self) -> Value {
        let text = self.text();
        match self.kind() {
            Kind::Null => Value::Null,
            Kind::Bool => (text == "true").into(),
            Kind::Number => match text.parse::<u64>() {
                Ok(natural) => natural.into(),
                Err(_) => text.parse().map_or_else(|_| text.into(), Value::Number),
            },
            Kind::String => text.into(),
            Kind::List => self.items().map(Self::to_value).collect(),
            Kind::Object => self.members().map(|(name, value)| (name, value.to_value())).collect(),
        }
    }

    #[inline]
    fn entry(self) -> &'a Entry {
        &self.document.entries[self.at]
    }
}

impl fmt::Display for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.as_str() {
            Some(text) => Value::from(text).fmt(f),
            None => f.write_str(self.text()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const JSON: &str = r#"{"a": [-1.5e3, true, null, {}, []], "b,[\"": "\\", "\u00e9": "{1, 2}"}"#;

    #[test]
    fn it_reads_what_a_tree_does() {
        for json in [JSON, "7", r#""a\nb""#, "[[[1], 2], 3]", r#"{"a": 1, "b": 2, "a": 3}"#] {
            let tree: Value = serde_json::from_str(json).unwrap();
            assert_eq!(Document::parse(json).unwrap().root().to_value(), tree);
            assert_eq!(Document::from(&tree).root().to_value(), tree);
        }
    }

    #[test]
    fn an_edit_keeps_numbers_as_they_were_written() {
        let json = r#"{"key": "", "price": 0.10000000000000000001, "a\"": [1.0], "key": null}"#;
        let edited = Document::parse(json).unwrap().with("key", Some("k"));
        assert_eq!(
            edited.root().text(),
            r#"{"price":0.10000000000000000001,"a\"":[1.0],"key":"k"}"#
        );
        assert!(edited.with("key", None).root().get("key").is_none());
    }

    #[test]
    fn it_is_no_deeper_than_a_tree_may_be() {
        let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
        for depth in [MAX_DEPTH, MAX_DEPTH + 1, 100_000] {
            let is_read = serde_json::from_str::<Value>(&nested(depth)).is_ok();
            assert_eq!(Document::parse(&nested(depth)).is_ok(), is_read, "{depth}");
        }
    }

    #[test]
    fn half_a_character_is_refused() {
        assert!(Document::parse(r#"{"a": "x\ud83d"}"#).is_err());
    }
}
