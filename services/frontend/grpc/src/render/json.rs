//! Writes protobuf as JSON, straight from the wire.
//!
//! The result is protobuf's own JSON mapping with the fields' proto names, except where that
//! would break the output schema or fail a whole reply over one value: an unknown enum number is a
//! string, as is a non-finite number in a `Value`, and an `Any` of unknown type shows only that.

use std::{borrow::Cow, collections::BTreeMap};

use base64::{Engine, prelude::BASE64_STANDARD};
use cloakroom_core::clean::clean;
use prost::{Message as _, encoding::WireType};
use serde::Serialize;
use serde_json::Value;
use smallvec::SmallVec;

use super::bytes::{self, Keys, lossy};
use crate::{
    schema::{
        Shape,
        types::{Encoding, Field, Form, Integer, Label, Message, Type, Types},
    },
    wire::{self, MAX_DURATION_SECONDS, Unreadable, WireField},
};

/// Objects and lists within each other. Common JSON parsers stop at 128.
const MAX_DEPTH: usize = 100;

/// The member that stands for the contents of an `Any` of unknown type.
pub const OMITTED: &str = "@omitted";

type Written = Result<(), Unreadable>;
/// Those of one message. A long list has many, and most are small.
type WireFields<'a> = SmallVec<[WireField<'a>; 8]>;

pub struct Writer<'a> {
    /// The worker's types, and the table of the message being read, which an `Any` may change.
    root: &'a Types,
    types: &'a Types,
    style: Style,
    out: Vec<u8>,
    depth: usize,
    /// Bytes copied to join messages that came in pieces, which may happen at every level.
    merged: usize,
    /// Is given each piece of free text, as it came, unless a `trusted` field holds it.
    pub on_text: Option<OnText<'a>>,
}

pub type OnText<'a> = &'a mut dyn FnMut(&[u8]);

#[derive(Clone, Copy)]
pub struct Style {
    /// A request shows the arguments that are set. A result shows implicit defaults too.
    pub request: bool,
    pub clean: bool,
    /// Two bytes of protobuf can stand for any number of defaults, so JSON needs its own limit.
    pub max_bytes: usize,
}

/// The fields that the caller set in a request.
pub fn request_json(shape: &Shape, message: &[u8]) -> Result<String, Unreadable> {
    watch_request(shape, message, None)
}

pub(super) fn watch_request<'a>(
    shape: &'a Shape,
    message: &[u8],
    on_text: Option<OnText<'a>>,
) -> Result<String, Unreadable> {
    let style = Style { request: true, clean: false, max_bytes: usize::MAX };
    let wrapped = shape.request.wrapped.then(|| wire::wrap(message));
    let mut writer = Writer { on_text, ..Writer::new(&shape.types, style) };
    let message = wrapped.as_deref().unwrap_or(message);
    writer.object(|writer| writer.members(&shape.request.fields, [message]))?;
    writer.finish()
}

impl<'a> Writer<'a> {
    pub fn new(types: &'a Types, style: Style) -> Self {
        Self {
            root: types,
            types,
            style,
            out: Vec::with_capacity(512),
            depth: 0,
            merged: 0,
            on_text: None,
        }
    }

    pub fn finish(self) -> Result<String, Unreadable> {
        String::from_utf8(self.out).map_err(|_| Unreadable::Malformed)
    }

    pub fn object(&mut self, members: impl FnOnce(&mut Self) -> Written) -> Written {
        self.enclose(b'{', members, b'}')
    }

    pub fn array(&mut self, items: impl FnOnce(&mut Self) -> Written) -> Written {
        self.enclose(b'[', items, b']')
    }

    fn enclose(
        &mut self,
        open: u8,
        inner: impl FnOnce(&mut Self) -> Written,
        close: u8,
    ) -> Written {
        if self.depth == MAX_DEPTH {
            return Err(Unreadable::TooDeep);
        }
        self.depth += 1;
        self.out.push(open);
        inner(self)?;
        self.out.push(close);
        self.depth -= 1;
        self.check_size()
    }

    fn check_size(&self) -> Written {
        if self.out.len().max(self.merged) > self.style.max_bytes {
            Err(Unreadable::TooLarge)
        } else {
            Ok(())
        }
    }

    /// Comes before each item or member.
    pub fn separate(&mut self) {
        if !matches!(self.out.last(), Some(b'{' | b'[')) {
            self.out.push(b',');
        }
    }

    pub fn key(&mut self, name: &str) -> Written {
        self.separate();
        if !self.plain(name.as_bytes()) {
            self.literal(name)?;
        }
        self.out.push(b':');
        Ok(())
    }

    pub fn literal(&mut self, value: impl Serialize) -> Written {
        serde_json::to_writer(&mut self.out, &value).map_err(|_| Unreadable::Malformed)?;
        self.check_size()
    }

    /// Writes `text` if it is visible ASCII that needs no escape, and so no check or cleaning either.
    #[inline]
    fn plain(&mut self, text: &[u8]) -> bool {
        let is_plain = |byte: u8| (b' '..=b'~').contains(&byte) & (byte != b'"') & (byte != b'\\');
        // With no branch for each byte, the compiler uses vector instructions.
        let all =
            text.chunks(256).all(|chunk| chunk.iter().fold(true, |all, &it| all & is_plain(it)));
        if all {
            self.out.reserve(text.len() + 2);
            self.out.push(b'"');
            self.out.extend_from_slice(text);
            self.out.push(b'"');
        }
        all
    }

    fn note_text(&mut self, text: &[u8]) {
        if let Some(on_text) = &mut self.on_text {
            on_text(text);
        }
    }

    fn text(&mut self, text: &str) -> Written {
        if self.style.clean { self.literal(clean(text)) } else { self.literal(text) }
    }

    /// Writes the members of a message that came in `parts`, which merge by protobuf's rules.
    pub fn members<'b>(
        &mut self,
        fields: &[Field],
        parts: impl IntoIterator<Item = &'b [u8]>,
    ) -> Written {
        let mut records = WireFields::new();
        gather_into(&mut records, fields, parts)?;
        let mut rest = records.as_slice();
        for field in fields {
            let count = rest.iter().take_while(|record| record.number == field.number).count();
            let own;
            (own, rest) = rest.split_at(count);
            let has_value =
                !own.is_empty() || (!self.style.request && field.label != Label::Explicit);
            if has_value && field.is_shown(self.style.request) {
                self.key(&field.name)?;
                let paused = self.on_text.take_if(|_| field.trusted && !self.style.request);
                self.field(field, own)?;
                if paused.is_some() {
                    self.on_text = paused;
                }
            }
        }
        Ok(())
    }

    fn field(&mut self, field: &Field, records: &[WireField<'_>]) -> Written {
        if let Some(entry) = self.types.message(field.kind).filter(|_| field.label == Label::Map) {
            return self.map(&entry.fields, records);
        }
        if field.label == Label::List {
            return self.array(|this| records.iter().try_for_each(|one| this.items(field, one)));
        }
        match (records, self.types.message(field.kind)) {
            ([_, _, ..], Some(message)) => {
                let parts: Vec<_> = records.iter().map(|record| record.payload).collect();
                let whole = parts.concat();
                self.merged += whole.len();
                self.check_size()?;
                self.message(message, &whole)
            }
            _ => self.value(field.kind, records.last().map_or(&[], |record| record.payload)),
        }
    }

    fn items(&mut self, field: &Field, record: &WireField<'_>) -> Written {
        let wire_type = field.kind.wire_type();
        if record.wire_type == wire_type {
            self.separate();
            return self.value(field.kind, record.payload);
        }
        let mut packed = record.payload;
        while !packed.is_empty() {
            self.separate();
            self.value(field.kind, wire::take_payload(wire_type, &mut packed)?)?;
        }
        Ok(())
    }

    /// In order of key, so that the same map always reads the same.
    fn map(&mut self, entry: &[Field], records: &[WireField<'_>]) -> Written {
        let [key_field, value_field] = entry else { return Err(Unreadable::Malformed) };
        let (mut entries, mut keys_as_text) = (BTreeMap::new(), Keys::default());
        for record in records {
            let mut value = gather(entry, [record.payload])?;
            let keys = value.partition_point(|record| record.number == key_field.number);
            let key = value.drain(..keys).next_back().map_or(&[][..], |record| record.payload);
            let bits = || wire::bits(key_field.kind.wire_type(), key);
            let key: Cow<'_, str> = match key_field.kind {
                Type::Integer(kind) => integer(kind, bits()?).to_string().into(),
                Type::Bool => (bits()? != 0).to_string().into(),
                _ => {
                    self.note_text(key);
                    keys_as_text.text(key)
                }
            };
            entries.insert(key, value);
        }
        self.entries(entries, |this, value| this.field(value_field, value))
    }

    fn entries<T>(
        &mut self,
        mut entries: BTreeMap<Cow<'_, str>, T>,
        write: impl Fn(&mut Self, &T) -> Written,
    ) -> Written {
        if self.style.clean {
            cloakroom_core::clean::keys(&mut entries);
        }
        self.object(|this| {
            entries.iter().try_for_each(|(key, value)| {
                this.key(key)?;
                write(this, value)
            })
        })
    }

    fn value(&mut self, kind: Type, payload: &[u8]) -> Written {
        let types = self.types;
        let bits = || wire::bits(kind.wire_type(), payload);
        if matches!(kind, Type::String | Type::Bytes | Type::Json) {
            self.note_text(payload);
        }
        match kind {
            Type::Bool => self.literal(bits()? != 0),
            Type::Integer(kind) if kind.wide => {
                self.out.push(b'"');
                self.literal(integer(kind, bits()?))?;
                self.out.push(b'"');
                Ok(())
            }
            Type::Integer(kind) => self.literal(integer(kind, bits()?) as i64),
            Type::Float => self.float(f32::from_bits(bits()? as u32)),
            Type::Double => self.float(f64::from_bits(bits()?)),
            Type::String if self.plain(payload) => self.check_size(),
            Type::String => self.text(&lossy(payload)),
            // A person who approves a call must be able to read it.
            Type::Bytes => match self.style.request.then(|| bytes::visible(payload)).flatten() {
                Some(text) => self.object(|this| this.key("text").and_then(|()| this.text(text))),
                None => self.literal(BASE64_STANDARD.encode(payload)),
            },
            Type::Json => match bytes::json(payload) {
                Some(json) => self.json(&json),
                None => self.text(&lossy(payload)),
            },
            Type::Enum(index) => {
                let number = bits()? as i32;
                match types.enums[index].values.iter().find(|(_, known)| *known == number) {
                    Some((name, _)) => self.literal(name),
                    None => self.literal(number.to_string()),
                }
            }
            Type::Message(index) | Type::Group(index) => {
                self.message(&types.messages[index], payload)
            }
        }
    }

    fn json(&mut self, value: &Value) -> Written {
        match value {
            Value::String(text) => self.text(text),
            Value::Array(items) => self.array(|this| {
                items.iter().try_for_each(|item| {
                    this.separate();
                    this.json(item)
                })
            }),
            Value::Object(members) => {
                let entries = members.iter().map(|(key, value)| (key.into(), value));
                self.entries(entries.collect(), |this, value| this.json(value))
            }
            _ => self.literal(value),
        }
    }

    fn float(&mut self, number: impl Into<f64> + Serialize + Copy) -> Written {
        match number.into() {
            f64::INFINITY => self.literal("Infinity"),
            f64::NEG_INFINITY => self.literal("-Infinity"),
            wide if wide.is_nan() => self.literal("NaN"),
            // Strict readers refuse `100.0` where a `Struct` was meant to hold an integer.
            wide if wide.fract() == 0.0 && wide.abs() < 1e15 => self.literal(wide as i64),
            _ => self.literal(number),
        }
    }

    fn message(&mut self, message: &Message, bytes: &[u8]) -> Written {
        let fields = &message.fields;
        // Only an `Any` can lead here: a shape has no handle type among its data.
        if message.handle_ttl.is_some() {
            return Err(Unreadable::HandleInAny);
        }
        match message.form {
            Form::Object => self.object(|this| this.members(fields, [bytes])),
            Form::Bare => self.field(&fields[0], &gather(fields, [bytes])?),
            Form::Value => {
                let records = gather(fields, [bytes])?;
                let number = records.first().map(|record| record.number);
                // The first field is the one for `null`.
                match fields[1..].iter().find(|field| Some(field.number) == number) {
                    Some(field) => self.field(field, &records),
                    None => self.literal(()),
                }
            }
            Form::Any => self.object(|this| this.any(&gather(fields, [bytes])?)),
            Form::Timestamp => self.literal(prost_types::Timestamp::decode(bytes)?.to_string()),
            Form::Duration => match prost_types::Duration::decode(bytes)? {
                span if span.seconds.unsigned_abs() > MAX_DURATION_SECONDS => {
                    Err(Unreadable::Malformed)
                }
                span => self.literal(span.normalized().to_string()),
            },
            Form::FieldMask => {
                let paths = prost_types::FieldMask::decode(bytes)?.paths.join(",");
                self.note_text(paths.as_bytes());
                self.text(&paths)
            }
        }
    }

    /// Its value is borrowed, since a copy at each level of nesting would add up.
    fn any(&mut self, records: &[WireField<'_>]) -> Written {
        let last = |number| records.iter().rfind(|record| record.number == number);
        let [url, value] = [1, 2].map(|number| last(number).map_or(&[][..], |one| one.payload));
        let url = &lossy(url);
        let name = url.strip_prefix("type.googleapis.com/");
        if self.root.packed(url).is_none_or(|(_, message)| Some(&*message.name) != name) {
            self.note_text(url.as_bytes());
        }
        self.key("@type")?;
        self.text(url)?;
        let packed = self.root.packed(url);
        let outer =
            std::mem::replace(&mut self.types, packed.map_or(self.root, |(types, _)| types));
        let written = match packed.map(|(_, message)| message) {
            Some(message) if message.handle_ttl.is_some() => Err(Unreadable::HandleInAny),
            Some(message) if message.form == Form::Object => self.members(&message.fields, [value]),
            Some(message) => {
                self.key("value")?;
                self.message(message, value)
            }
            None if value.is_empty() => Ok(()),
            // It could be another worker's handle state, and a model cannot read protobuf anyway.
            None => {
                self.key(OMITTED)?;
                self.literal("The service's descriptors lack this type.")
            }
        };
        self.types = outer;
        written
    }
}

fn gather<'b>(
    fields: &[Field],
    parts: impl IntoIterator<Item = &'b [u8]>,
) -> Result<WireFields<'b>, Unreadable> {
    let mut records = WireFields::new();
    gather_into(&mut records, fields, parts).map(|()| records)
}

/// The records of `fields` in order of number, less those that a later member of a oneof displaced.
fn gather_into<'b>(
    records: &mut WireFields<'b>,
    fields: &[Field],
    parts: impl IntoIterator<Item = &'b [u8]>,
) -> Written {
    // For each oneof: its latest member, and where the unbroken run of that member began.
    let mut chosen: BTreeMap<i32, (u32, usize)> = BTreeMap::new();
    let mut displaced = false;
    // Most messages number their fields from 1, with no gap.
    let find = |number: u32| match fields.get(number as usize - 1) {
        Some(field) if field.number == number => Some(field),
        _ => Some(&fields[fields.binary_search_by_key(&number, |f| f.number).ok()?]),
    };
    for mut bytes in parts {
        while !bytes.is_empty() {
            let record = WireField::take(&mut bytes)?;
            let Some(field) = find(record.number) else { continue };
            let packed = field.label == Label::List
                && record.wire_type == WireType::LengthDelimited
                && field.kind.message().is_none();
            if record.wire_type != field.kind.wire_type() && !packed {
                return Err(Unreadable::Malformed);
            }
            if let Some(oneof) = field.oneof {
                let run = chosen.entry(oneof).or_insert((field.number, records.len()));
                if run.0 != field.number {
                    (*run, displaced) = ((field.number, records.len()), true);
                }
            }
            records.push(record);
        }
    }
    if displaced {
        let mut positions = 0..;
        records.retain(|record| {
            let oneof = find(record.number).and_then(|field| field.oneof);
            positions.next() >= oneof.map(|oneof| chosen[&oneof].1)
        });
    }
    if !records.is_sorted_by_key(|record| record.number) {
        records.sort_by_key(|record| record.number);
    }
    Ok(())
}

fn integer(kind: Integer, bits: u64) -> i128 {
    let bits = if kind.wide { bits } else { u64::from(bits as u32) };
    match kind {
        Integer { encoding: Encoding::Zigzag, .. } => i128::from(bits >> 1) ^ -i128::from(bits & 1),
        Integer { signed: false, .. } => bits.into(),
        Integer { wide: true, .. } => (bits as i64).into(),
        Integer { wide: false, .. } => (bits as i32).into(),
    }
}
