//! Writes JSON as canonical protobuf, in one pass.

use std::{iter, sync::LazyLock};

use cloakroom_core::{
    arguments::Unquoter,
    json::{Document, Kind, Node},
};
use prost::{
    Message as _,
    encoding::{WireType, encode_key, encode_varint},
};
use serde_json::Value;
use smallvec::SmallVec;

use super::{ArgumentError, scalars, well_known};
use crate::schema::types::{Field, Form, Label, Message, Type, Types};

/// Messages within messages. Protobuf's parsers stop at 100, and JSON's at 128, where a message in
/// a list takes two.
const MAX_DEPTH: usize = 48;

/// Which zeros to write, of the single numbers and strings that were given.
#[derive(Clone, Copy)]
pub enum Zeros {
    /// Those of fields that track presence, as protobuf does.
    Tracked,
    All,
    None,
}

static EMPTY: LazyLock<Document> = LazyLock::new(Document::default);

pub struct Encoder<'a> {
    /// The worker's types, and the table of the message being written, which an `Any` may change.
    root: &'a Types,
    types: &'a Types,
    out: Vec<u8>,
    depth: usize,
    zeros: Zeros,
    /// Whether another choice of `zeros` could give other bytes.
    pub met_zero: bool,
    /// Whether to write what the configuration fixes, and whether there was any.
    pub writes_fixed: bool,
    pub met_fixed: bool,
    unquoter: Unquoter,
    /// Whether the JSON is the operator's, which may set hidden fields and omit required ones.
    configured: bool,
}

/// A field's value, and the name that it came under. A fixed value came under none.
#[derive(Clone, Copy)]
struct Given<'a> {
    field: &'a Field,
    value: Node<'a>,
    name: Option<&'a str>,
}

/// Those of one message. A long list has many, and most are small.
type AllGiven<'a> = SmallVec<[Given<'a>; 8]>;

impl<'a> Encoder<'a> {
    pub fn new(types: &'a Types, zeros: Zeros) -> Self {
        Self {
            root: types,
            types,
            out: Vec::with_capacity(64),
            depth: 0,
            zeros,
            met_zero: false,
            writes_fixed: true,
            met_fixed: false,
            unquoter: Unquoter::default(),
            configured: false,
        }
    }

    pub fn finish(self) -> Vec<u8> {
        self.out
    }

    /// Writes a value from the configuration.
    pub fn fixed(&mut self, field: &Field, value: Node<'_>) -> Result<(), ArgumentError> {
        let outer = std::mem::replace(&mut self.configured, true);
        self.field(field, value)?;
        self.configured = outer;
        Ok(())
    }

    pub fn only_fixed(mut self, fields: &[Field]) -> Result<Vec<u8>, ArgumentError> {
        self.configured = true;
        self.fields(fields, EMPTY.root(), iter::empty())?;
        Ok(self.out)
    }

    /// Writes an object's members, but for `others`, which the caller reads. Like a field, each of
    /// those has a name and a JSON name.
    pub fn fields<'n>(
        &mut self,
        fields: &'n [Field],
        json: Node<'_>,
        others: impl Iterator<Item = [&'n str; 2]> + Clone,
    ) -> Result<(), ArgumentError> {
        let mut given = AllGiven::new();
        let configured = self.configured;
        let open = || fields.iter().filter(|f| !f.withheld || (configured && f.fixed.is_none()));
        for (name, value) in json.members() {
            if others.clone().flatten().any(|other| other == name) {
                continue;
            }
            let field = open().find(|field| field.name == name);
            let Some(field) = field.or_else(|| open().find(|f| f.json_name == name)) else {
                let ours = others.map(|[name, _]| name);
                return Err(ArgumentError::unknown(name, ours.chain(open().map(|f| &*f.name))));
            };
            let name = Some(name);
            if let Some(repeated) =
                given.iter().position(|one| one.field.number == field.number && one.name == name)
            {
                given.remove(repeated);
            }
            if !self.is_absent(field, value) {
                given.push(Given { field, value, name });
            }
        }
        if self.types.configured {
            add_fixed(fields, &mut given);
        }
        given.sort_unstable_by_key(|one| one.field.number);
        check_presence(if configured { &[] } else { fields }, &given)?;
        for &Given { field, value, name } in &given {
            let is_fixed = name.is_none();
            self.met_fixed |= is_fixed;
            if is_chosen(field, value, &given)? && (self.writes_fixed || !is_fixed) {
                let write = if field.fixed.is_some() { Self::fixed } else { Self::field };
                write(self, field, value).map_err(|error| error.at(&field.name))?;
            }
        }
        Ok(())
    }

    /// Models fill what they mean to leave out with `null` or `""`.
    fn is_absent(&self, field: &Field, value: Node<'_>) -> bool {
        if !value.is_blank() {
            return false;
        }
        let message = self.types.message(field.kind);
        let is_json = !field.is_repeated()
            && (field.kind == Type::Json || message.is_some_and(|m| m.form == Form::Value));
        if value.kind() == Kind::Null {
            return !(is_json && field.required);
        }
        let wrapper = message.filter(|message| message.form == Form::Bare);
        let kind = wrapper.map_or(field.kind, |wrapper| wrapper.fields[0].kind);
        !is_json && (field.is_repeated() || !matches!(kind, Type::String | Type::Bytes))
    }

    fn field(&mut self, field: &Field, value: Node<'_>) -> Result<(), ArgumentError> {
        if let Some((key, item)) = self.types.entry(field) {
            return self.object(value, |this, json| this.map(field.number, key, item, json));
        }
        if field.label == Label::List {
            return match value.kind() {
                Kind::List => self.list(field, value),
                _ => self.list(field, self.unquote(value, Kind::List, "a list")?.root()),
            };
        }
        let start = self.out.len();
        let payload = self.record(field, value)?;
        // Every default is all zeros: a number's bits, or a string's length.
        if field.kind.message().is_none() && self.out[payload..].iter().all(|&byte| byte == 0) {
            self.met_zero = true;
            match (self.zeros, field.label) {
                (Zeros::None, _) | (Zeros::Tracked, Label::Implicit) => self.out.truncate(start),
                (Zeros::All | Zeros::Tracked, _) => {}
            }
        }
        Ok(())
    }

    fn list(&mut self, field: &Field, list: Node<'_>) -> Result<(), ArgumentError> {
        let mut items = list.items().enumerate();
        match field.kind.wire_type() {
            WireType::LengthDelimited | WireType::StartGroup => items.try_for_each(|(at, item)| {
                self.record(field, item).map(drop).map_err(|error| error.at_index(at))
            }),
            _ if list.items().next().is_none() => Ok(()),
            // The parsers of protobuf take packed lists however the field was declared.
            _ => {
                encode_key(field.number, WireType::LengthDelimited, &mut self.out);
                self.delimited(|this| {
                    items.try_for_each(|(at, item)| {
                        this.value(field.kind, item).map_err(|error| error.at_index(at))
                    })
                })
            }
        }
    }

    fn map(
        &mut self,
        number: u32,
        key_field: &Field,
        value_field: &Field,
        json: Node<'_>,
    ) -> Result<(), ArgumentError> {
        let (mut entries, mut parts) = (Vec::new(), json.items());
        while let Some((key, value)) = parts.next().zip(parts.next()) {
            let (start, name) = (self.out.len(), key.text());
            self.record(key_field, key).map_err(|error| error.at("key").at_key(name))?;
            entries.push((self.out.split_off(start), name, value));
        }
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        entries.dedup_by(|later, earlier| {
            let is_repeat = later.1 == earlier.1;
            if is_repeat {
                earlier.2 = later.2;
            }
            is_repeat
        });
        if let Some([_, (_, name, _)]) = entries.array_windows().find(|[a, b]| a.0 == b.0) {
            return Err(ArgumentError::new("is the same key as another; keep one").at_key(name));
        }
        entries.into_iter().try_for_each(|(key, name, value)| {
            encode_key(number, WireType::LengthDelimited, &mut self.out);
            self.delimited(|this| {
                this.out.extend(key);
                this.record(value_field, value).map(drop).map_err(|error| error.at_key(name))
            })
        })
    }

    /// Writes a tag and one value, and returns where the value starts.
    fn record(&mut self, field: &Field, value: Node<'_>) -> Result<usize, ArgumentError> {
        encode_key(field.number, field.kind.wire_type(), &mut self.out);
        let start = self.out.len();
        self.value(field.kind, value)?;
        if let Type::Group(_) = field.kind {
            encode_key(field.number, WireType::EndGroup, &mut self.out);
        }
        Ok(start)
    }

    fn value(&mut self, kind: Type, value: Node<'_>) -> Result<(), ArgumentError> {
        let (types, scalar) = (self.types, || value.to_value());
        let bits = match kind {
            Type::Bool => scalars::boolean(&scalar())?.into(),
            Type::Integer(integer) => scalars::integer(integer, &scalar())?,
            Type::Float => scalars::float(&scalar())?.to_bits().into(),
            Type::Double => scalars::double(&scalar())?.to_bits(),
            Type::Enum(index) => scalars::enumeration(&types.enums[index], &scalar())? as u64,
            Type::String => {
                let text = value.as_str().ok_or_else(|| scalars::not_a_string(&scalar()));
                return text.map(|text| self.bytes(text.as_bytes()));
            }
            Type::Bytes => return scalars::bytes(&scalar()).map(|bytes| self.bytes(&bytes)),
            Type::Json => return self.json_text(value),
            Type::Group(index) => return self.message(&types.messages[index], value),
            Type::Message(index) => {
                return self.delimited(|this| this.message(&types.messages[index], value));
            }
        };
        match kind.wire_type() {
            WireType::ThirtyTwoBit => self.out.extend((bits as u32).to_le_bytes()),
            WireType::SixtyFourBit => self.out.extend(bits.to_le_bytes()),
            _ => encode_varint(bits, &mut self.out),
        }
        Ok(())
    }

    fn message(&mut self, message: &Message, value: Node<'_>) -> Result<(), ArgumentError> {
        self.descend()?;
        match message.form {
            Form::Object => {
                self.object(value, |this, json| this.fields(&message.fields, json, iter::empty()))?
            }
            Form::Bare => self.field(&message.fields[0], value)?,
            Form::Value => self.json(message, value)?,
            Form::Any => self.object(value, Self::any)?,
            Form::Timestamp => well_known::timestamp(&value.to_value())?.encode_raw(&mut self.out),
            Form::Duration => well_known::duration(&value.to_value())?.encode_raw(&mut self.out),
            Form::FieldMask => well_known::field_mask(&value.to_value())?.encode_raw(&mut self.out),
        }
        self.depth -= 1;
        Ok(())
    }

    /// Writes a `google.protobuf.Value`, whose fields are in the order of this match.
    fn json(&mut self, message: &Message, value: Node<'_>) -> Result<(), ArgumentError> {
        let index = match value.kind() {
            Kind::Null => {
                encode_key(message.fields[0].number, WireType::Varint, &mut self.out);
                self.out.push(0);
                return Ok(());
            }
            Kind::Number if is_rounded(value, |exact| exact as f64 as i128 == exact) => {
                return Err(rounded());
            }
            Kind::Number => 1,
            Kind::String => 2,
            Kind::Bool => 3,
            Kind::Object => 4,
            Kind::List => 5,
        };
        self.record(&message.fields[index], value).map(drop)
    }

    /// Members are sorted, so that their order does not make one call into two.
    fn json_text(&mut self, value: Node<'_>) -> Result<(), ArgumentError> {
        if self.depth + nesting(value) > MAX_DEPTH {
            return Err(ArgumentError::too_deep(MAX_DEPTH));
        }
        let fits = |exact| serde_json::Number::from_i128(exact).is_some();
        if value.all().any(|one| one.kind() == Kind::Number && is_rounded(one, fits)) {
            return Err(rounded());
        }
        let mut value = value.to_value();
        value.sort_all_objects();
        self.bytes(value.to_string().as_bytes());
        Ok(())
    }

    fn any(&mut self, json: Node<'_>) -> Result<(), ArgumentError> {
        let url = &json.get("@type").map_or(Value::Null, Node::to_value);
        let known = url.as_str().and_then(|url| self.root.packed(url));
        let (types, message) = known.ok_or_else(|| {
            ArgumentError::expected("the full name of a message that the service knows", url)
                .at("@type")
        })?;
        if message.handle_ttl.is_some() || message.holds_handle.is_some() {
            return Err(ArgumentError::new("names state that only a handle can supply").at("@type"));
        }
        let url = format!("type.googleapis.com/{}", message.name);
        prost::encoding::string::encode(1, &url, &mut self.out);
        encode_key(2, WireType::LengthDelimited, &mut self.out);
        let outer = std::mem::replace(&mut self.types, types);
        self.delimited(|this| {
            if message.form == Form::Object {
                return this.fields(&message.fields, json, iter::once(["@type"; 2]));
            }
            this.fields(&[], json, [["@type"; 2], ["value"; 2]].into_iter())?;
            let null = Document::from(&Value::Null);
            let value = json.get("value").unwrap_or(null.root());
            this.message(message, value).map_err(|error| error.at("value"))
        })?;
        self.types = outer;
        Ok(())
    }

    fn object(
        &mut self,
        value: Node<'_>,
        write: impl FnOnce(&mut Self, Node<'_>) -> Result<(), ArgumentError>,
    ) -> Result<(), ArgumentError> {
        let unquoted = (!value.is_object()).then(|| self.unquote(value, Kind::Object, "an object"));
        write(self, unquoted.transpose()?.as_ref().map_or(value, Document::root))
    }

    fn unquote(
        &self,
        value: Node<'_>,
        kind: Kind,
        expected: &str,
    ) -> Result<Document, ArgumentError> {
        let text = value.as_str().unwrap_or_default();
        let read = self.unquoter.read(text, |text| Document::parse(text).ok())?;
        read.filter(|json| json.root().kind() == kind)
            .ok_or_else(|| ArgumentError::expected(expected, &value.to_value()))
    }

    fn descend(&mut self) -> Result<(), ArgumentError> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(ArgumentError::new(format!(
                "is more than {MAX_DEPTH} messages deep; flatten it"
            )));
        }
        Ok(())
    }

    fn bytes(&mut self, bytes: &[u8]) {
        encode_varint(bytes.len() as u64, &mut self.out);
        self.out.extend_from_slice(bytes);
    }

    /// Writes something, with its length in front. Most lengths fit the one byte that is left for it.
    fn delimited(
        &mut self,
        write: impl FnOnce(&mut Self) -> Result<(), ArgumentError>,
    ) -> Result<(), ArgumentError> {
        let start = self.out.len();
        self.out.push(0);
        write(self)?;
        match self.out.len() - start - 1 {
            short @ ..0x80 => self.out[start] = short as u8,
            long => {
                let mut length = Vec::new();
                encode_varint(long as u64, &mut length);
                self.out.splice(start..=start, length);
            }
        }
        Ok(())
    }
}

fn nesting(value: Node<'_>) -> usize {
    let own = usize::from(matches!(value.kind(), Kind::List | Kind::Object));
    own + value.items().map(nesting).max().unwrap_or(0)
}

/// Whether `number` is written as an integer, and does not `fit`.
fn is_rounded(number: Node<'_>, fit: impl Fn(i128) -> bool) -> bool {
    !number.text().contains(['.', 'e', 'E']) && !number.text().parse().is_ok_and(fit)
}

fn rounded() -> ArgumentError {
    ArgumentError::new("would be rounded as a number here; put it in quotes")
}

/// Adds the fixed values, and the messages that were left out but lead to one.
fn add_fixed<'a>(fields: &'a [Field], given: &mut AllGiven<'a>) {
    for field in fields {
        if let Some(value) = &field.fixed {
            given.push(Given { field, value: value.root(), name: None });
        } else if field.implied && !given.iter().any(|one| one.field.number == field.number) {
            given.push(Given { field, value: EMPTY.root(), name: None });
        }
    }
}

fn check_presence(fields: &[Field], given: &[Given<'_>]) -> Result<(), ArgumentError> {
    if let Some([one, _]) = given.array_windows().find(|[a, b]| a.field.number == b.field.number) {
        return Err(ArgumentError::twice([&one.field.name, &one.field.json_name]));
    }
    // Any member of a oneof stands in for a required one.
    let supplies = |one: &Field, wanted: &Field| {
        one.number == wanted.number || (one.oneof.is_some() && one.oneof == wanted.oneof)
    };
    let mut required = fields.iter().filter(|field| field.required && !field.withheld);
    match required.find(|wanted| !given.iter().any(|one| supplies(one.field, wanted))) {
        Some(missing) => Err(ArgumentError::required(&missing.name)),
        None => Ok(()),
    }
}

/// Whether `field` is the one to send, of those given for its oneof. `""` gives way to any other.
fn is_chosen(field: &Field, value: Node<'_>, given: &[Given<'_>]) -> Result<bool, ArgumentError> {
    if field.oneof.is_none() {
        return Ok(true);
    }
    let mut rivals = given
        .iter()
        .filter(|one| one.field.oneof == field.oneof && one.field.number != field.number);
    if value.as_str() == Some("") {
        return Ok(rivals.next().is_none());
    }
    match rivals.find(|rival| rival.value.as_str() != Some("")) {
        Some(rival) => {
            Err(ArgumentError::new(format!("cannot go with `{}`; keep one", rival.field.name))
                .at(&field.name))
        }
        None => Ok(true),
    }
}
