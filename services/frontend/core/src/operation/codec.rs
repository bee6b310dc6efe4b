//! Between the JSON that a model writes and the request that a worker takes.

use serde_json::{Map, Value};

use crate::{error::CallError, json::Document};

/// Ends the description of a type whose fields a listed input schema leaves out. A list that has
/// these words also has `search_tools`.
pub const LOOK_UP_HINT: &str = "search_tools describes it.";

/// One operation's schemas, and the reader of its arguments.
pub trait Codec: Send + Sync {
    fn input_schema(&self) -> Value;

    /// `None` for a result that holds content blocks and no data.
    fn output_schema(&self) -> Option<Value>;

    /// The input schema with nothing left out, for `search_tools` to name and describe its types.
    /// No client sees it, so it may use all of JSON Schema, with `$ref`s to any place within itself.
    fn whole_input_schema(&self) -> Value {
        self.input_schema()
    }

    /// As [`Self::whole_input_schema`], for the result.
    fn whole_output_schema(&self) -> Option<Value> {
        self.output_schema()
    }

    /// `json` is an object.
    fn prepare(&self, json: &Document) -> Result<Arguments, CallError>;

    /// Whether an integer is a JSON number at any size, on its way to the worker and back.
    fn keeps_numbers(&self) -> bool {
        false
    }

    /// The arguments of a preview, which is given handles and no data.
    fn prepare_preview(&self) -> Result<Arguments, CallError>;

    /// What a completion of `argument` is told of the other arguments, given those that the caller
    /// has filled in. `None` if the caller may not set `argument`.
    fn completion_context(
        &self,
        argument: &str,
        given: Map<String, Value>,
    ) -> Option<Map<String, Value>>;

    /// The data that the caller set, as the worker will get it, for a person or a rule to read.
    /// It is an object, and a double holds each of its numbers.
    fn show(&self, arguments: &Arguments) -> Document;
}

#[derive(Clone, Debug, Default)]
pub struct Arguments {
    /// The data that the caller gave, without handles or key, in the worker's own encoding. Arguments
    /// that mean the same give the same bytes. Stored hashes depend on them, so a kind never changes
    /// its encoding.
    pub canonical: Vec<u8>,
    /// What the worker gets, if that is not `canonical`: it has the values that the configuration
    /// fixes. It does not identify the call, since an operator may change them before a retry.
    pub with_fixed: Option<Vec<u8>>,
    /// For a write that was given zeros: `canonical` with all of them written out. Unlike
    /// `canonical`, it stays the same when a field starts or stops telling zero from absent.
    pub with_zeros: Option<Vec<u8>>,
    /// The handles as sent, trimmed and unchecked, in the order of `Signature::loads`.
    pub handles: Vec<Option<String>>,
    /// The `idempotency_key` argument; or, with `key_fields`, the canonical bytes of those that
    /// are data. A missing key is the pipeline's to refuse, since the host may supply one.
    pub key: Option<Vec<u8>>,
    /// With `key_fields`: `key` without zeros or fixed values, if it may hold any.
    pub stable_key: Option<Vec<u8>>,
}
