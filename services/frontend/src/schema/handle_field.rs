//! A top-level field of a handle type, and the places where one may not be.

use std::time::Duration;

use heck::ToSnakeCase;

use super::types::{Field, Label, Type, Types};

pub struct HandleField {
    pub number: u32,
    /// `<field>_id`.
    pub argument: String,
    /// The message's full name, which the signature covers.
    pub kind: String,
    /// `<message in snake_case>_`.
    pub prefix: String,
    pub ttl: Duration,
    pub optional: bool,
    /// In a request: whether success closes it.
    pub closes: bool,
    /// In a response: the index in `loads` of the handle that it replaces. Otherwise it mints.
    pub replaces: Option<usize>,
    pub(crate) field: Field,
    /// `<field>Id`, which is accepted too.
    pub(crate) json_argument: String,
}

impl HandleField {
    /// `None` for a field that has nothing to do with handles.
    pub(super) fn of(types: &Types, field: &Field) -> Result<Option<Self>, String> {
        let Some(message) = types.message(field.kind) else { return Ok(None) };
        let (name, kind) = (&field.name, &message.name);
        let misplaced = |place: &str| {
            Err(format!(
                "`{name}` has a handle type {place}; a handle must be a single top-level field, \
                 or its state would reach the model"
            ))
        };
        match (&message.holds_handle, message.handle_ttl, field.label) {
            (Some(_), _, Label::Map) => misplaced("in a map"),
            (Some(inner), ..) => misplaced(&format!("nested at `{inner}`")),
            (None, None, _) => Ok(None),
            (None, Some(_), Label::List) => misplaced("that is repeated"),
            (None, Some(_), _) if matches!(field.kind, Type::Group(_)) => misplaced("as a group"),
            (None, Some(Duration::ZERO), _) => {
                Err(format!("the `ttl` of `{kind}` is not positive"))
            }
            (None, Some(ttl), _) => Ok(Some(Self {
                number: field.number,
                argument: format!("{name}_id"),
                json_argument: format!("{}Id", field.json_name),
                kind: kind.clone(),
                prefix: kind.rsplit('.').next().unwrap_or(kind).to_snake_case() + "_",
                ttl,
                optional: field.optional && !field.required,
                closes: false,
                replaces: None,
                field: field.clone(),
            })),
        }
    }

    pub(super) fn is_called(&self, name: &str) -> bool {
        self.field.name == name || self.argument == name
    }
}
