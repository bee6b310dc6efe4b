//! What a method's messages look like to a model: which fields are data, and their JSON Schemas.

mod annotations;
#[cfg(test)]
pub(crate) mod fixture;
mod json_schema;
mod shape;
#[cfg(test)]
mod tests;
pub(crate) mod types;

pub use annotations::{Overrides, comments, option, tidy};
pub use shape::{HandleField, KeySource, Shape, Usage};
pub(crate) use shape::{KEY_ARGUMENT, NOTICE_FIELD, Part};
pub use types::Types;
