//! A pool's messages as a plain table.
//!
//! Calls walk this rather than the descriptors, each step through which touches a reference count
//! that all cores share.

use std::{collections::HashMap, sync::Arc, time::Duration};

use prost::encoding::WireType;
use prost_reflect::{DescriptorPool, FieldDescriptor, Kind, MessageDescriptor, Syntax};

use super::{Overrides, comments, tidy};

const DEFAULT_TTL: Duration = Duration::from_hours(24);

/// Every message and enum of one pool, with the configuration's options applied.
pub struct Types {
    pub(crate) messages: Vec<Message>,
    pub(crate) enums: Vec<Enum>,
    by_name: HashMap<String, usize>,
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
    pub description: String,
    pub header: String,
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
    /// In the order declared, so the first is the default.
    pub values: Vec<(String, i32)>,
}

impl Types {
    pub fn new(pool: &DescriptorPool, overrides: &Overrides) -> Arc<Self> {
        let files: Vec<_> = pool.files().collect();
        let builder = Builder {
            overrides,
            comments: files.iter().map(|file| (file.name(), comments(file))).collect(),
            messages: pool.all_messages().map(|m| m.full_name().to_owned()).zip(0..).collect(),
            enums: pool.all_enums().map(|e| e.full_name().to_owned()).zip(0..).collect(),
        };
        let mut messages: Vec<_> = pool.all_messages().map(|m| builder.message(&m)).collect();
        trace_handles(&mut messages);
        let enums = pool.all_enums().map(|descriptor| {
            let values = descriptor.enum_descriptor_proto().value.iter();
            Enum {
                name: descriptor.full_name().to_owned(),
                values: values.map(|value| (value.name().to_owned(), value.number())).collect(),
            }
        });
        Arc::new(Self { messages, enums: enums.collect(), by_name: builder.messages })
    }

    pub(crate) fn find(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).copied()
    }

    /// The message that an `Any` with this type URL holds.
    pub(crate) fn packed(&self, url: &str) -> Option<&Message> {
        Some(&self.messages[self.find(url.rsplit('/').next()?)?])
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
            Self::String | Self::Bytes | Self::Message(_) => WireType::LengthDelimited,
            Self::Group(_) => WireType::StartGroup,
        }
    }
}

impl Field {
    pub fn is_repeated(&self) -> bool {
        matches!(self.label, Label::List | Label::Map)
    }
}

struct Builder<'a> {
    overrides: &'a Overrides,
    comments: HashMap<&'a str, HashMap<&'a [i32], &'a str>>,
    messages: HashMap<String, usize>,
    enums: HashMap<String, usize>,
}

impl Builder<'_> {
    fn message(&self, message: &MessageDescriptor) -> Message {
        let handle = self.overrides.handle(message.full_name(), &message.options());
        let fields: Vec<_> = message.fields().map(|field| self.field(&field)).collect();
        Message {
            name: message.full_name().to_owned(),
            form: form(message.full_name(), fields.len()),
            fields,
            handle_ttl: handle.map(|handle| {
                handle.ttl.map_or(DEFAULT_TTL, |ttl| ttl.try_into().unwrap_or_default())
            }),
            holds_handle: None,
        }
    }

    fn field(&self, field: &FieldDescriptor) -> Field {
        let (file, source) = (field.parent_file(), field.field_descriptor_proto());
        let options = self.overrides.field(field.full_name(), &field.options());
        let mut description = options.description;
        // The comments of protobuf's own files are long, and are for implementers.
        if description.is_empty() && file.package_name() != "google.protobuf" {
            let comment = self.comments[file.name()].get(field.path());
            description = tidy(comment.unwrap_or(&""));
        }
        if let Some(default) = &source.default_value {
            description = format!("{description} Default: {default}.").trim_start().to_owned();
        }
        Field {
            name: field.name().to_owned(),
            json_name: field.json_name().to_owned(),
            number: field.number(),
            kind: self.kind(field),
            label: match field {
                _ if field.is_map() => Label::Map,
                _ if field.is_list() => Label::List,
                _ if field.supports_presence() => Label::Explicit,
                _ => Label::Implicit,
            },
            oneof: source.oneof_index.filter(|_| !source.proto3_optional()),
            optional: source.proto3_optional()
                || (file.syntax() == Syntax::Proto2 && !field.is_required()),
            required: options.required || field.is_required(),
            description,
            header: options.header,
        }
    }

    fn kind(&self, field: &FieldDescriptor) -> Type {
        use Encoding::{Fixed, Varint, Zigzag};
        let signed = |wide, encoding| Type::Integer(Integer { wide, signed: true, encoding });
        let unsigned = |wide, encoding| Type::Integer(Integer { wide, signed: false, encoding });
        match field.kind() {
            Kind::Bool => Type::Bool,
            Kind::Int32 => signed(false, Varint),
            Kind::Int64 => signed(true, Varint),
            Kind::Sint32 => signed(false, Zigzag),
            Kind::Sint64 => signed(true, Zigzag),
            Kind::Sfixed32 => signed(false, Fixed),
            Kind::Sfixed64 => signed(true, Fixed),
            Kind::Uint32 => unsigned(false, Varint),
            Kind::Uint64 => unsigned(true, Varint),
            Kind::Fixed32 => unsigned(false, Fixed),
            Kind::Fixed64 => unsigned(true, Fixed),
            Kind::Float => Type::Float,
            Kind::Double => Type::Double,
            Kind::String => Type::String,
            Kind::Bytes => Type::Bytes,
            Kind::Enum(values) => Type::Enum(self.enums[values.full_name()]),
            Kind::Message(of) if field.is_group() => Type::Group(self.messages[of.full_name()]),
            Kind::Message(of) => Type::Message(self.messages[of.full_name()]),
        }
    }
}

/// Workers supply the descriptors, so a well-known name counts only with the well-known layout.
fn form(name: &str, fields: usize) -> Form {
    match (name.strip_prefix("google.protobuf.").unwrap_or_default(), fields) {
        ("Any", 2) => Form::Any,
        ("Timestamp", 2) => Form::Timestamp,
        ("Duration", 2) => Form::Duration,
        ("FieldMask", 1) => Form::FieldMask,
        ("Value", 6) => Form::Value,
        (
            "Struct" | "ListValue" | "BoolValue" | "StringValue" | "BytesValue" | "FloatValue"
            | "DoubleValue" | "Int32Value" | "Int64Value" | "UInt32Value" | "UInt64Value",
            1,
        ) => Form::Bare,
        _ => Form::Object,
    }
}

/// Fills in `holds_handle`, by walking back from each handle type to all that contain it.
fn trace_handles(messages: &mut [Message]) {
    let mut users = vec![Vec::new(); messages.len()];
    let mut found = Vec::new();
    for (user, message) in messages.iter().enumerate() {
        for field in &message.fields {
            let Some(used) = field.kind.message() else { continue };
            users[used].push(user);
            if messages[used].handle_ttl.is_some() {
                found.push((user, format!("{}.{}", message.name, field.name)));
            }
        }
    }
    while let Some((index, field)) = found.pop() {
        if messages[index].holds_handle.is_none() {
            found.extend(users[index].iter().map(|&user| (user, field.clone())));
            messages[index].holds_handle = Some(field);
        }
    }
}
