//! Between `google.protobuf.Struct` and JSON.
//!
//! prost-reflect would write every number as a float, and strict clients refuse `100.0` where MCP
//! specifies an integer.

mod document;
pub mod text;
pub mod unicode;

use prost_types::{ListValue, Struct, value};
use serde_json::{Map, Value};

pub use self::document::{Document, Kind, Node};

/// Reads text from outside. serde_json alone takes the string in a member of one reserved name for
/// more JSON, which escapes every limit on size and depth.
pub fn parse_tree(json: impl AsRef<[u8]>) -> serde_json::Result<Value> {
    serde_json::from_slice::<Document>(json.as_ref()).map(|document| document.root().to_value())
}

pub fn from_struct(object: &Struct) -> Map<String, Value> {
    object.fields.iter().map(|(name, value)| (name.clone(), from_value(value))).collect()
}

pub fn from_value(value: &prost_types::Value) -> Value {
    match &value.kind {
        None | Some(value::Kind::NullValue(_)) => Value::Null,
        Some(value::Kind::BoolValue(flag)) => (*flag).into(),
        Some(value::Kind::NumberValue(number)) if *number as i64 as f64 == *number => {
            (*number as i64).into()
        }
        Some(value::Kind::NumberValue(number)) => (*number).into(),
        Some(value::Kind::StringValue(text)) => text.as_str().into(),
        Some(value::Kind::ListValue(list)) => list.values.iter().map(from_value).collect(),
        Some(value::Kind::StructValue(object)) => from_struct(object).into(),
    }
}

pub fn to_struct(object: &Map<String, Value>) -> Struct {
    Struct { fields: object.iter().map(|(name, value)| (name.clone(), to_value(value))).collect() }
}

pub fn to_value(value: &Value) -> prost_types::Value {
    match value {
        Value::Null => value::Kind::NullValue(0),
        Value::Bool(flag) => value::Kind::BoolValue(*flag),
        Value::Number(number) => value::Kind::NumberValue(number.as_f64().unwrap_or_default()),
        Value::String(text) => value::Kind::StringValue(text.clone()),
        Value::Array(items) => {
            value::Kind::ListValue(ListValue { values: items.iter().map(to_value).collect() })
        }
        Value::Object(object) => value::Kind::StructValue(to_struct(object)),
    }
    .into()
}

/// Calls `visit` with every key, string and number in `value`.
pub fn for_each_text(value: &Value, visit: &mut impl FnMut(&str)) {
    match value {
        Value::Null | Value::Bool(_) => {}
        Value::Number(number) => visit(&number.to_string()),
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter().for_each(|item| for_each_text(item, visit)),
        Value::Object(object) => {
            for (name, value) in object {
                visit(name);
                for_each_text(value, visit);
            }
        }
    }
}
