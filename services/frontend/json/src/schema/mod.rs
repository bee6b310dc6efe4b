//! JSON Schema, from draft 4 to 2020-12, interpreted as it is written.
//!
//! Nothing is compiled, so a catalog of thousands of tools costs nothing until one is called. Where
//! a keyword cannot be checked, the value passes and the worker judges it.

mod bounds;
mod check;
mod coerce;
mod edit;
mod kinds;
mod link;
mod lookup;
mod members;
mod objects;
mod references;
mod relax;
mod unions;
mod walk;

pub use self::{
    edit::{edit, for_each_schema, prune, require},
    kinds::Kinds,
    link::{graft, link},
    members::{Step, is_spelling_of},
    references::Schema,
    relax::relaxed,
    walk::Walk,
};
