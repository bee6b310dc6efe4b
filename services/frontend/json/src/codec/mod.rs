//! One tool's schemas and settings, as the engine's [`Codec`].

mod key;
mod own;
mod prepare;
mod results;

use std::{
    collections::{BTreeMap, HashSet},
    sync::{Arc, OnceLock},
};

use cloakroom_core::{
    arguments::ArgumentError,
    error::CallError,
    json::{Document, Kind, Node},
    operation::{Arguments, Codec, Effect, HandleField, Signature},
};
use cloakroom_upstream::config::options::FieldConfig;
use serde_json::{Map, Value, json};

pub use self::key::as_uuid;
use self::own::Own;
use crate::{
    decimal::is_exact,
    fields::{Fields, path_under},
    schema::{Schema, graft, link},
    tree::{Json, Members},
};

/// Refuses a request that fits its schema, and still cannot be sent.
type Check = Box<dyn Fn(&Json) -> Result<(), ArgumentError> + Send + Sync>;

/// What a worker and the configuration say of one tool or prompt.
#[derive(Default)]
pub struct Definition<'a> {
    /// Its name under `tools`, with which its names under `fields` begin.
    pub tool: &'a str,
    /// The schema of the object of arguments, which calls are checked against.
    pub input: Value,
    pub output: Option<Value>,
    /// Where to look for what a `$ref` names, if the schema itself lacks it.
    pub document: Option<Arc<Value>>,
    /// An input schema to list in place of `input`.
    pub advertised: Option<Value>,
    /// Likewise for `output`.
    pub advertised_output: Option<Value>,
    /// `None` is a READ.
    pub effect: Option<Effect>,
    pub key_fields: &'a [String],
    pub loads: Vec<HandleField>,
    pub stores: Vec<HandleField>,
    /// Those of the whole worker.
    pub fields: Option<&'a BTreeMap<String, FieldConfig>>,
    /// It runs as a call is prepared, so that nobody is asked to approve what it refuses.
    pub check: Option<Check>,
}

pub struct JsonCodec {
    /// What the worker's request must fit.
    request: Value,
    /// What the model may set, besides the frontend's own arguments. `None`: all of `request`.
    offered: Option<Value>,
    advertised: Value,
    output: Option<Value>,
    advertised_output: Option<Value>,
    document: Option<Arc<Value>>,
    fields: Fields,
    own: Own,
    check: Option<Check>,
    /// The names and strings in the output schema, which the model has read already.
    vocabulary: OnceLock<HashSet<String>>,
}

impl JsonCodec {
    /// The error says why the tool cannot be served.
    pub fn new(mut definition: Definition<'_>) -> Result<Self, String> {
        let object = |schema: Value| if schema.is_object() { schema } else { json!({}) };
        let mut request = object(definition.input.take());
        let mut advertised = definition.advertised.take().map_or_else(|| request.clone(), object);
        let (mut output, shared) =
            (definition.output.take().map(object), definition.document.take());
        let mut advertised_output = definition.advertised_output.take().map(object);
        let document = shared.as_deref();
        link(&mut request);
        let input = Schema { root: &request, document };
        let results = output.as_ref().map(|root| Schema { root, document });
        let fields = match definition.fields {
            Some(settings) => Fields::new(settings, definition.tool, input, results)?,
            None => Fields::default(),
        };
        fields.edit_request(&mut request, document);
        let check = definition.check.take();
        let own = Own::new(definition, Schema { root: &request, document }, &fields)?;

        let mut offered = request.clone();
        for schema in [&mut offered, &mut advertised] {
            fields.edit_input(schema, document);
            own.make_room(schema, document);
        }
        own.add_arguments(&mut advertised);
        for output in output.iter_mut().chain(&mut advertised_output) {
            fields.edit_output(output, document);
            own.add_results(output);
        }
        let offered = Some(offered).filter(|offered| *offered != request);
        let vocabulary = OnceLock::new();
        Ok(Self {
            request,
            offered,
            advertised,
            output,
            advertised_output,
            document: shared,
            fields,
            own,
            check,
            vocabulary,
        })
    }

    pub fn signature(&self) -> Signature {
        let properties = self.advertised["properties"].as_object().into_iter().flatten();
        let headers = properties.filter_map(|(name, schema)| {
            Some((name.clone(), schema["x-mcp-header"].as_str()?.to_owned()))
        });
        Signature { headers: headers.collect(), ..self.own.signature.clone() }
    }

    /// Whether `fields` keep the model from setting the argument at `path`. `None` if they do not say.
    pub fn withholds(&self, path: &[&str]) -> Option<bool> {
        let mut cursor = self.fields.cursor();
        for name in path {
            cursor = cursor.member(name);
            if cursor.is_withheld() {
                return Some(true);
            }
        }
        cursor.is_offered().then_some(false)
    }

    fn schema<'a>(&'a self, root: &'a Value) -> Schema<'a> {
        Schema { root, document: self.document.as_deref() }
    }
}

impl Codec for JsonCodec {
    fn input_schema(&self) -> Value {
        self.advertised.clone()
    }

    fn output_schema(&self) -> Option<Value> {
        self.advertised_output.as_ref().or(self.output.as_ref()).cloned()
    }

    fn whole_input_schema(&self) -> Value {
        let mut schema = self.offered.as_ref().unwrap_or(&self.request).clone();
        self.document.iter().for_each(|document| graft(&mut schema, document));
        self.fields.edit_input(&mut schema, None);
        self.own.add_arguments(&mut schema);
        schema
    }

    fn whole_output_schema(&self) -> Option<Value> {
        let mut schema = self.output.clone()?;
        self.document.iter().for_each(|document| graft(&mut schema, document));
        self.fields.edit_output(&mut schema, None);
        Some(schema)
    }

    fn prepare(&self, json: &Document) -> Result<Arguments, CallError> {
        Ok(self.read(json.root())?)
    }

    fn keeps_numbers(&self) -> bool {
        true
    }

    fn prepare_preview(&self) -> Result<Arguments, CallError> {
        let mut request = Json::Object(Members::new());
        self.fields.add_fixed(&mut request)?;
        let with_fixed = Some(request.to_string().into());
        Ok(Arguments { canonical: "{}".into(), with_fixed, ..Arguments::default() })
    }

    fn completion_context(
        &self,
        argument: &str,
        mut given: Map<String, Value>,
    ) -> Option<Map<String, Value>> {
        let cursor = self.fields.cursor();
        given.retain(|name, _| !cursor.member(name).is_withheld());
        given.extend(self.fields.fixed_arguments().map(|(name, value)| {
            (name.into(), value.as_str().map_or_else(|| value.to_string(), str::to_owned).into())
        }));
        (!cursor.member(argument).is_withheld()).then_some(given)
    }

    fn show(&self, arguments: &Arguments) -> Document {
        let text = str::from_utf8(&arguments.canonical).expect("the codec wrote it");
        let given = Document::written(text);
        let is_rounded = |node: Node<'_>| node.kind() == Kind::Number && !is_exact(node.text());
        let any_is_rounded = given.root().all().any(is_rounded);
        if any_is_rounded { Document::from(&Json::from(given.root()).to_value()) } else { given }
    }
}

/// The text of the object to send to the worker. Parsing it to a `Value` would round its numbers.
pub fn request(arguments: &Arguments) -> &str {
    let bytes = arguments.with_fixed.as_ref().unwrap_or(&arguments.canonical);
    str::from_utf8(bytes).expect("the codec wrote it")
}

/// A name under `fields` that is for none of a worker's `tools`, or is for all and matches in none
/// of the `codecs`. It may have been misspelt, and then what it was to guard is open.
pub fn stray_field<'a>(
    fields: &'a BTreeMap<String, FieldConfig>,
    tools: &[&str],
    codecs: &[&JsonCodec],
) -> Option<&'a str> {
    fields.keys().map(String::as_str).find(|name| {
        !tools.iter().any(|tool| path_under(tool, name).is_some())
            && !codecs.iter().any(|codec| codec.fields.matches(name))
    })
}
