//! A pool's messages as a plain table.
//!
//! Calls walk this rather than the descriptors, each step through which touches a reference count
//! that all cores share.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
    time::Duration,
};

use cloakroom_core::json::Document;
use prost::encoding::WireType;

/// How many types one version of a worker may be asked about and give.
pub(super) const MOST_LEARNED: usize = 128;

/// Every message and enum of one pool, with the configuration's options applied.
pub struct Types {
    pub(crate) messages: Vec<Message>,
    pub(crate) enums: Vec<Enum>,
    pub(super) by_name: HashMap<String, usize>,
    /// Whether any field has a `hidden`, `value` or `encoding` setting.
    pub(crate) configured: bool,
    /// Why such a setting cannot be kept, and the message that it was to guard, if that is known.
    pub(super) unkept: Vec<(Option<String>, String)>,
    /// Tables with types that an `Any` turned out to hold. They fill up from the start.
    pub(super) learned: Box<[OnceLock<Arc<Types>>]>,
}

#[derive(Clone, Default)]
pub(crate) struct Message {
    pub name: String,
    /// In order of number.
    pub fields: Vec<Field>,
    pub form: Form,
    /// For a handle type, its lifetime. Zero if the option's is not positive.
    pub handle_ttl: Option<Duration>,
    /// The full name of a field of a handle type, here or at any depth below.
    pub holds_handle: Option<String>,
}

/// How a message is written in JSON.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Form {
    #[default]
    Object,
    /// As its only field: the wrappers, `Struct` and `ListValue`.
    Bare,
    Value,
    Any,
    Timestamp,
    Duration,
    FieldMask,
}

#[derive(Clone)]
pub(crate) struct Field {
    pub name: String,
    pub json_name: String,
    pub number: u32,
    /// For a map, the entry message.
    pub kind: Type,
    pub label: Label,
    /// Which oneof of its message it is in, not counting those that stand for `optional`.
    pub oneof: Option<i32>,
    /// Marked `optional` in the source.
    pub optional: bool,
    pub required: bool,
    /// Whether only an annotation requires it, which some of its uses overrule.
    pub required_by_annotation: bool,
    pub description: String,
    /// What its validation rules ask of an argument.
    pub bounds: String,
    pub header: String,
    /// Its text in a result does not taint.
    pub trusted: bool,
    /// Left out of results.
    pub hidden: bool,
    /// Not an argument: the model neither sees nor sets it.
    pub withheld: bool,
    /// What every request has here.
    pub fixed: Option<Document>,
    /// A message that is sent even if the model leaves it out, for a fixed value within it.
    pub implied: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Label {
    /// Its default value is the same as its absence.
    Implicit,
    Explicit,
    List,
    Map,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Type {
    Bool,
    Integer(Integer),
    Float,
    Double,
    String,
    Bytes,
    /// Bytes that hold JSON text.
    Json,
    /// An index into `Types::enums`.
    Enum(usize),
    /// An index into `Types::messages`.
    Message(usize),
    Group(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Integer {
    /// 64 bits rather than 32.
    pub wide: bool,
    pub signed: bool,
    pub encoding: Encoding,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Encoding {
    Varint,
    Zigzag,
    Fixed,
}

pub(crate) struct Enum {
    pub name: String,
    /// In the order declared, though zero may have moved to the front.
    pub values: Vec<(String, i32)>,
}

impl Types {
    pub(crate) fn find(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied()
    }

    /// The message that an `Any` with this type URL holds, and the table that it is in.
    pub(crate) fn packed(&self, url: &str) -> Option<(&Self, &Message)> {
        let name = url.rsplit('/').next()?;
        let learned = self.learned.iter().map_while(|table| Some(&**table.get()?));
        let mut tables = std::iter::once(self).chain(learned);
        tables.find_map(|table| Some((table, &table.messages[table.find(name)?])))
    }

    pub(crate) fn is_full(&self) -> bool {
        self.learned.iter().all(|table| table.get().is_some())
    }

    /// Lets an `Any` hold the messages of `table` too, if there is room.
    pub(crate) fn extend(&self, table: Arc<Self>) {
        self.learned.iter().any(|slot| slot.set(table.clone()).is_ok());
    }

    pub(crate) fn message(&self, kind: Type) -> Option<&Message> {
        kind.message().map(|index| &self.messages[index])
    }

    /// The key and value fields, if `field` is a map.
    pub(crate) fn entry(&self, field: &Field) -> Option<(&Field, &Field)> {
        match (field.label, self.message(field.kind)?.fields.as_slice()) {
            (Label::Map, [key, value]) => Some((key, value)),
            _ => None,
        }
    }
}

impl Type {
    pub fn message(self) -> Option<usize> {
        match self {
            Self::Message(index) | Self::Group(index) => Some(index),
            _ => None,
        }
    }

    pub fn wire_type(self) -> WireType {
        use Encoding::Fixed;
        match self {
            Self::Double | Self::Integer(Integer { encoding: Fixed, wide: true, .. }) => {
                WireType::SixtyFourBit
            }
            Self::Float | Self::Integer(Integer { encoding: Fixed, .. }) => WireType::ThirtyTwoBit,
            Self::Bool | Self::Integer(_) | Self::Enum(_) => WireType::Varint,
            Self::String | Self::Bytes | Self::Json | Self::Message(_) => WireType::LengthDelimited,
            Self::Group(_) => WireType::StartGroup,
        }
    }
}

impl Field {
    pub fn is_shown(&self, in_request: bool) -> bool {
        !if in_request { self.withheld } else { self.hidden }
    }

    pub fn is_repeated(&self) -> bool {
        matches!(self.label, Label::List | Label::Map)
    }
}
