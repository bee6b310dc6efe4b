mod agreement;
mod arguments;
mod fields;
mod results;

use cloakroom_core::operation::{Arguments, Codec};
use serde_json::Value;

use crate::{Definition, JsonCodec, request};

fn codec(input: Value) -> JsonCodec {
    JsonCodec::new(Definition { input, ..Definition::default() }).unwrap()
}

fn prepare(codec: &JsonCodec, text: &str) -> Result<Arguments, String> {
    codec.prepare(&serde_json::from_str(text).unwrap()).map_err(|error| error.cause)
}

/// What the worker gets, or else the cause of the error.
fn outcome(codec: &JsonCodec, text: &str) -> String {
    prepare(codec, text).map_or_else(|cause| cause, |arguments| request(&arguments).into())
}

#[track_caller]
fn expect(codec: &JsonCodec, cases: &[(&str, &str)]) {
    let wrong = cases.iter().map(|(given, wanted)| (given, wanted, outcome(codec, given)));
    let wrong = Vec::from_iter(wrong.filter(|(_, wanted, got)| *wanted != got));
    assert!(wrong.is_empty(), "{wrong:#?}");
}
