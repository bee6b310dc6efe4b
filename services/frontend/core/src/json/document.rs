//! JSON as its text and a flat index. It takes two allocations where a tree takes one for each
//! value, and its numbers stay as they were written.

use std::{fmt, iter};

use serde::{
    Deserialize, Deserializer,
    de::{Error, Visitor},
};
use serde_json::{Map, Number, Value, value::RawValue};

use super::text::{Lexeme, lex};

/// As deep as serde_json reads.
const MAX_DEPTH: usize = 127;
/// serde_json takes an object that begins with this name for something else.
const RAW_VALUE_MARKER: &str = "$serde_json::private::RawValue";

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
    /// Refuses what could not be made a [`Value`] as it is.
    pub fn parse(json: &str) -> serde_json::Result<Self> {
        serde_json::from_str(json)
    }

    /// Also takes numbers that no double holds, on which [`Node::to_value`] panics.
    pub fn parse_with_any_numbers(json: &str) -> serde_json::Result<Self> {
        Self::of_raw(serde_json::from_str(json)?)
    }

    pub fn root(&self) -> Node<'_> {
        Node { document: self, at: 0 }
    }

    /// The tree of this object. It rounds numbers to 64 bits.
    pub fn to_map(&self) -> Map<String, Value> {
        self.root().members().map(|(name, value)| (name.into(), value.to_value())).collect()
    }

    /// How many values and names it holds.
    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// The bytes of its text, and of the copies of its strings that have escapes.
    pub fn text_bytes(&self) -> usize {
        self.text.len()
    }

    /// This object, with the member `name` set to the string `value`.
    #[must_use]
    pub fn with(&self, name: &str, value: &str) -> Self {
        self.edited(&[name], Some(format!("{}:{}", Value::from(name), Value::from(value))))
    }

    /// This object, without the members that have these names.
    #[must_use]
    pub fn without(&self, names: &[&str]) -> Self {
        self.edited(names, None)
    }

    fn edited(&self, removed: &[&str], added: Option<String>) -> Self {
        let kept = self.root().members().filter(|(name, _)| !removed.contains(name));
        let kept = kept.map(|(name, value)| format!("{}:{value}", Value::from(name)));
        Self::written(&format!("{{{}}}", Vec::from_iter(kept.chain(added)).join(",")))
    }

    fn of_raw(json: &RawValue) -> serde_json::Result<Self> {
        // Offsets have 32 bits, and undoing escapes can nearly double the text.
        if i32::try_from(json.get().len()).is_err() {
            return Err(Error::custom("more than 2 GiB of JSON"));
        }
        let document = Self::index(json.get(), MAX_DEPTH)?;
        let has_marker = |node: Node<'_>| node.get(RAW_VALUE_MARKER).is_some();
        if document.text.contains(RAW_VALUE_MARKER) && document.root().all().any(has_marker) {
            return Err(Error::custom("a member has a reserved name"));
        }
        Ok(document)
    }

    fn has_infinite_number(&self) -> bool {
        let is_infinite = |number: &str| {
            (number.len() > 300 || number.bytes().any(|byte| matches!(byte, b'e' | b'E')))
                && number.parse::<Number>().is_err()
        };
        self.root().all().any(|node| node.kind() == Kind::Number && is_infinite(node.text()))
    }

    /// Of well-formed text that we wrote ourselves, which is not checked again.
    pub fn written(json: &str) -> Self {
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
                    // Once, for all of them, since growing would copy the text.
                    text.reserve_exact(2 * json.len() - text.len());
                    serde_json::Deserializer::from_str(&json[span])
                        .deserialize_str(Append(&mut text))?;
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

/// Adds a string to the end of another, with no copy in between.
struct Append<'a>(&'a mut String);

impl Visitor<'_> for Append<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        self.0.push_str(text);
        Ok(())
    }
}

impl Default for Document {
    fn default() -> Self {
        Self::written("{}")
    }
}

impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Self, D::Error> {
        let document = Self::of_raw(Deserialize::deserialize(json)?).map_err(Error::custom)?;
        if document.has_infinite_number() {
            return Err(Error::custom("number out of range"));
        }
        Ok(document)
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
        let mut parts = self.items().take_while(move |_| self.kind() == Kind::Object);
        iter::from_fn(move || Some((parts.next()?.text(), parts.next()?)))
    }

    pub fn get(self, name: &str) -> Option<Self> {
        self.members().filter(|(other, _)| *other == name).map(|(_, value)| value).last()
    }

    /// This value, and every name and value inside it.
    pub fn all(self) -> impl Iterator<Item = Self> {
        (self.at..self.entry().next as usize).map(move |at| Self { at, ..self })
    }

    /// Every name, string and number in it.
    pub fn texts(self) -> impl Iterator<Item = &'a str> {
        self.all().filter(|node| matches!(node.kind(), Kind::String | Kind::Number)).map(Self::text)
    }

    /// This rounds numbers to 64 bits.
    #[inline]
    pub fn to_value(self) -> Value {
        let text = self.text();
        match self.kind() {
            Kind::Null => Value::Null,
            Kind::Bool => (text == "true").into(),
            Kind::Number => match text.parse::<u64>() {
                Ok(natural) => natural.into(),
                Err(_) => Value::Number(text.parse().expect("parsing checked its range")),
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
        let edited = Document::parse(json).unwrap().with("key", "k");
        assert_eq!(
            edited.root().text(),
            r#"{"price":0.10000000000000000001,"a\"":[1.0],"key":"k"}"#
        );
        assert!(edited.without(&["key"]).root().get("key").is_none());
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
    fn what_a_tree_cannot_hold_is_refused() {
        let marked = format!(r#"[{{"a": 1, "{RAW_VALUE_MARKER}": "x"}}]"#);
        for json in [r#"{"a": "x\ud83d"}"#, "[1e999]", "-1E400", &"9".repeat(400), &marked] {
            assert!(Document::parse(json).is_err(), "{json}");
        }
        assert!(
            Document::parse(&format!(r#"[1e308, "1e999", "{RAW_VALUE_MARKER}", "x"]"#)).is_ok()
        );
        assert!(Document::parse_with_any_numbers("[1e999]").is_ok());
        assert!(Document::parse_with_any_numbers(&marked.replace('$', r"\u0024")).is_err());
    }
}
