//! The arguments that the frontend itself adds to a tool: handles and the idempotency key.

use serde_json::{Map, Value, json};

use super::ArgumentError;
use crate::{
    json::Node,
    operation::{HandleField, KEY_ARGUMENT, KEY_NAMES},
};

const MAX_KEY_BYTES: usize = 256;

pub fn key_schema() -> Value {
    json!({ "type": "string", "description": "Unique to this intent. Reuse it on a retry." })
}

pub fn handle_schemas(handles: &[HandleField]) -> Map<String, Value> {
    let properties = handles.iter().map(|handle| {
        let mut schema = json!({ "type": "string" });
        if !handle.description.is_empty() {
            schema["description"] = handle.description.as_str().into();
        }
        (handle.argument.clone(), schema)
    });
    properties.collect()
}

pub fn handle_names(handle: &HandleField) -> [&str; 2] {
    [&handle.argument, &handle.alias]
}

pub fn handles(
    loads: &[HandleField],
    json: Node<'_>,
) -> Result<Vec<Option<String>>, ArgumentError> {
    let handle = |load: &HandleField| match text(json, handle_names(load))?.map(str::trim) {
        None if !load.optional => {
            let problem = format!("is required: the `{}…` value from an earlier call", load.prefix);
            Err(ArgumentError::new(problem).at(&load.argument))
        }
        handle => Ok(handle.map(str::to_owned)),
    };
    loads.iter().map(handle).collect()
}

pub fn key(json: Node<'_>) -> Result<Option<&str>, ArgumentError> {
    match text(json, KEY_NAMES)? {
        Some(key) if key.len() > MAX_KEY_BYTES => {
            Err(ArgumentError::new(format!("must be at most {MAX_KEY_BYTES} bytes long"))
                .at(KEY_ARGUMENT))
        }
        key => Ok(key),
    }
}

/// One of the frontend's own arguments, under either of its names. A blank one is absent.
fn text<'a>(json: Node<'a>, names: [&str; 2]) -> Result<Option<&'a str>, ArgumentError> {
    let mut found = None;
    for name in &names[..if names[0] == names[1] { 1 } else { 2 }] {
        let Some(value) = json.get(name).filter(|value| !value.is_blank()) else { continue };
        let expected = || ArgumentError::expected("a string", &value.to_value()).at(name);
        if found.replace(value.as_str().ok_or_else(expected)?).is_some() {
            return Err(ArgumentError::twice(names));
        }
    }
    Ok(found)
}
