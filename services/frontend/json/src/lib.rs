//! Arguments and results for the kinds of worker that speak JSON and describe it with JSON Schema.
//!
//! A `serde_json::Value` rounds long numbers, so arguments are held as [`Json`], and results stay
//! text.

mod codec;
mod decimal;
mod fields;
mod result;
mod schema;
#[cfg(test)]
mod tests;
mod tree;

pub use self::{
    codec::{Definition, JsonCodec, as_uuid, request, stray_field},
    fields::Syntax,
    result::{ITEMS, VALUE},
    schema::{is_spelling_of, relaxed},
    tree::{Json, Members},
};
