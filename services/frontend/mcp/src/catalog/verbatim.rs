//! The codec of resources and completions, whose arguments the frontend puts together itself.

use cloakroom_core::{
    catalog::URI_ARGUMENT,
    error::CallError,
    json::Document,
    operation::{Arguments, Codec},
};
use serde_json::{Map, Value, json};

use crate::call::verbatim;

pub struct Verbatim;

impl Codec for Verbatim {
    fn input_schema(&self) -> Value {
        json!({"type": "object"})
    }

    fn output_schema(&self) -> Option<Value> {
        None
    }

    fn prepare(&self, json: &Document) -> Result<Arguments, CallError> {
        let canonical = json.root().text().into();
        Ok(Arguments { canonical, ..Arguments::default() })
    }

    fn prepare_preview(&self) -> Result<Arguments, CallError> {
        self.prepare(&Document::default())
    }

    fn completion_context(&self, _: &str, given: Map<String, Value>) -> Option<Map<String, Value>> {
        Some(given)
    }

    fn show(&self, arguments: &Arguments) -> Document {
        Document::from(&verbatim(arguments)).without(&[URI_ARGUMENT])
    }
}
