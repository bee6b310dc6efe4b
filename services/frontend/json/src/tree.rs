//! A JSON value whose numbers stay as they were written.

use std::{
    fmt,
    io::{self, Write},
};

use cloakroom_core::json::{Document, Kind, Node};
use indexmap::IndexMap;
use serde_json::Value;

use crate::decimal::{Decimal, is_digits, is_exact};

/// Most parsers stop at 128, and requests and records put a few levels around the arguments.
pub const MAX_DEPTH: usize = 100;

pub type Members = IndexMap<String, Json>;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Json {
    #[default]
    Null,
    Bool(bool),
    Number(String),
    String(String),
    List(Vec<Json>),
    Object(Members),
}

impl Json {
    /// `None` if `text` is not JSON, or is too deep.
    pub fn parse(text: &str) -> Option<Self> {
        let document = Document::parse_with_any_numbers(text).ok()?;
        let mut numbers = document.root().all().filter(|node| node.kind() == Kind::Number);
        let json =
            numbers.all(|number| Decimal::fits(number.text())).then(|| document.root().into());
        json.filter(|json: &Self| json.depth() <= MAX_DEPTH)
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub fn get(&self, name: &str) -> Option<&Self> {
        if let Self::Object(members) = self { members.get(name) } else { None }
    }

    pub(crate) fn decimal(&self) -> Option<Decimal> {
        if let Self::Number(text) = self { Decimal::parse(text) } else { None }
    }

    fn children(&self) -> impl Iterator<Item = &Self> {
        let items = if let Self::List(items) = self { &items[..] } else { &[] };
        let members = if let Self::Object(members) = self { Some(members.values()) } else { None };
        items.iter().chain(members.into_iter().flatten())
    }

    pub(crate) fn depth(&self) -> usize {
        let own = usize::from(matches!(self, Self::List(_) | Self::Object(_)));
        own + self.children().map(Self::depth).max().unwrap_or(0)
    }

    /// Roughly the work of looking at all of it once.
    pub(crate) fn weight(&self) -> usize {
        match self {
            Self::Number(text) | Self::String(text) => 1 + text.len() / 64,
            _ => 1 + self.children().map(Self::weight).sum::<usize>(),
        }
    }

    /// The same text for values that are equal, whatever the order of members or form of numbers.
    pub fn canonical(&self) -> String {
        self.text(true)
    }

    fn text(&self, canonical: bool) -> String {
        let mut text = Vec::new();
        self.write(&mut text, canonical).expect("a Vec takes any text");
        String::from_utf8(text).expect("every part is UTF-8")
    }

    fn write(&self, out: &mut Vec<u8>, canonical: bool) -> io::Result<()> {
        match self {
            Self::Null => out.write_all(b"null"),
            Self::Bool(flag) => Ok(serde_json::to_writer(out, flag)?),
            Self::Number(text) if !canonical || is_digits(text) => out.write_all(text.as_bytes()),
            Self::Number(_) => write!(out, "{}", self.decimal().unwrap_or_default()),
            Self::String(text) => Ok(serde_json::to_writer(out, text)?),
            Self::List(items) => {
                out.push(b'[');
                for (index, item) in items.iter().enumerate() {
                    out.extend((index > 0).then_some(b','));
                    item.write(out, canonical)?;
                }
                out.write_all(b"]")
            }
            Self::Object(members) => {
                let mut members = Vec::from_iter(members);
                if canonical {
                    members.sort_unstable_by_key(|(name, _)| *name);
                }
                out.push(b'{');
                for (index, (name, value)) in members.into_iter().enumerate() {
                    out.extend((index > 0).then_some(b','));
                    serde_json::to_writer(&mut *out, name)?;
                    out.push(b':');
                    value.write(out, canonical)?;
                }
                out.write_all(b"}")
            }
        }
    }

    /// For a person or a rule to read. A number that would be rounded becomes a string.
    pub(crate) fn to_value(&self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(flag) => (*flag).into(),
            Self::Number(text) if is_exact(text) => self.brief(),
            Self::Number(text) | Self::String(text) => text.as_str().into(),
            Self::List(items) => items.iter().map(Self::to_value).collect(),
            Self::Object(members) => {
                members.iter().map(|(name, value)| (name.clone(), value.to_value())).collect()
            }
        }
    }

    /// As much of it as an error shows.
    pub fn brief(&self) -> Value {
        match self {
            Self::List(_) => Value::Array(Vec::new()),
            Self::Object(_) => Value::Object(Default::default()),
            Self::Number(text) => text.parse().unwrap_or_else(|_| text.as_str().into()),
            _ => self.to_value(),
        }
    }
}

impl From<Node<'_>> for Json {
    fn from(node: Node<'_>) -> Self {
        match node.kind() {
            Kind::Null => Self::Null,
            Kind::Bool => Self::Bool(node.text() == "true"),
            Kind::Number => Self::Number(node.text().into()),
            Kind::String => Self::String(node.text().into()),
            Kind::List => Self::List(node.items().map(Self::from).collect()),
            Kind::Object => Self::Object(members(node)),
        }
    }
}

pub fn members(object: Node<'_>) -> Members {
    object.members().map(|(name, value)| (name.into(), value.into())).collect()
}

impl From<&Value> for Json {
    fn from(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(flag) => Self::Bool(*flag),
            Value::Number(number) => Self::Number(number.to_string()),
            Value::String(text) => Self::String(text.clone()),
            Value::Array(items) => Self::List(items.iter().map(Self::from).collect()),
            Value::Object(members) => {
                Self::Object(members.iter().map(|(name, one)| (name.clone(), one.into())).collect())
            }
        }
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text(false))
    }
}
