//! Reads a call's JSON arguments, the way models really send them, into the worker's request.

use serde_json::{Map, Value};

use crate::{error::CallError, schema::Shape};

#[derive(Clone, Debug, Default)]
pub struct Arguments {
    /// The request's data fields as protobuf, in canonical form: the same meaning gives the same
    /// bytes. Stored hashes depend on that form.
    pub message: Vec<u8>,
    /// The handles as sent, trimmed and unchecked, in the order of `Shape::loads`.
    pub handles: Vec<Option<String>>,
    /// The `idempotency_key` argument; or, with `key_fields`, the canonical bytes of those that
    /// are data. A missing key is the pipeline's to refuse, since the host may supply one.
    pub key: Option<Vec<u8>>,
}

pub fn read(shape: &Shape, json: &Map<String, Value>) -> Result<Arguments, CallError> {
    todo!()
}

impl Arguments {
    /// The data fields that are set, as the worker will get them, for a person to approve.
    pub fn to_json(&self, shape: &Shape) -> Map<String, Value> {
        todo!()
    }
}
