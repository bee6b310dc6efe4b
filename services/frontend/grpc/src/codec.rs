//! A method's [`Shape`] as the engine's [`Codec`].

use cloakroom_core::{
    error::CallError,
    json::Document,
    operation::{Arguments, Codec},
};
use serde_json::{Map, Value};

use crate::{arguments, render, schema::Shape};

impl Codec for Shape {
    fn input_schema(&self) -> Value {
        Shape::input_schema(self)
    }

    fn output_schema(&self) -> Option<Value> {
        Shape::output_schema(self)
    }

    fn whole_input_schema(&self) -> Value {
        Shape::whole_input_schema(self)
    }

    fn whole_output_schema(&self) -> Option<Value> {
        Shape::whole_output_schema(self)
    }

    fn prepare(&self, json: &Document) -> Result<Arguments, CallError> {
        arguments::read(self, json)
    }

    fn prepare_preview(&self) -> Result<Arguments, CallError> {
        Ok(Arguments { canonical: arguments::fixed::request(self)?, ..Arguments::default() })
    }

    fn completion_context(
        &self,
        argument: &str,
        given: Map<String, Value>,
    ) -> Option<Map<String, Value>> {
        (!self.withholds(argument)).then(|| arguments::fixed::context(self, given))
    }

    fn show(&self, arguments: &Arguments) -> Document {
        // This cannot fail: the encoder allows less nesting than the writer does.
        let text = render::request_json(self, &arguments.canonical).expect("the encoder wrote it");
        Document::written(&text)
    }
}
