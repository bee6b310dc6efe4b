//! Finds the operation and the arguments that a request names.

use std::sync::Arc;

use cloakroom_core::{
    caller::Caller,
    json::Document,
    operation::{Kind, Operation},
    trace::Trace,
};
use cloakroom_engine::{
    catalog::Catalog,
    pipeline::{Audience, Call, Hints, Resumption},
};
use serde::Deserialize;
use serde_json::{Map, Value};
use tokio::time::Instant;

use crate::{
    error::RpcError,
    message::{Params, object, read, required},
};

/// Bounds the cost of matching a URI against every template. A longer URI would not fit in the
/// `Mcp-Name` header either.
const MAX_URI_BYTES: usize = 64 * 1024;

/// The operation that a request names, with its arguments.
pub struct Target {
    pub operation: Arc<Operation>,
    pub arguments: Document,
    /// The resource to read, or empty.
    pub uri: String,
}

impl Target {
    fn new(operation: &Arc<Operation>, arguments: Document) -> Self {
        Self { operation: operation.clone(), arguments, uri: String::new() }
    }

    pub fn tool(catalog: &Catalog, params: &mut Params<'_>) -> Result<Self, RpcError> {
        let name = required(params.name.as_deref(), "name")?;
        let tool = catalog.tool(name).ok_or_else(|| {
            if !catalog.held().iter().any(|held| held.entry.name == name) {
                return unknown("tool", name);
            }
            RpcError::invalid_params(format!(
                "The tool {name} has changed, and is held back until the server's operator accepts it."
            ))
        })?;
        Ok(Self::new(tool, params.arguments.take().unwrap_or_default()))
    }

    pub fn prompt(catalog: &Catalog, params: &mut Params<'_>) -> Result<Self, RpcError> {
        let name = required(params.name.as_deref(), "name")?;
        let prompt = catalog.prompt(name).ok_or_else(|| unknown("prompt", name))?;
        Ok(Self::new(prompt, params.arguments.take().unwrap_or_default()))
    }

    pub fn resource(catalog: &Catalog, uri: &str) -> Result<Self, RpcError> {
        if uri.len() > MAX_URI_BYTES {
            return Err(RpcError::invalid_params(format!(
                "A URI is at most {MAX_URI_BYTES} bytes."
            )));
        }
        let (resource, arguments) =
            catalog.resource(uri).ok_or_else(|| unknown("resource", uri))?;
        Ok(Self { uri: uri.to_owned(), ..Self::new(resource, arguments.into()) })
    }

    /// `None` if the prompt or template makes no suggestions.
    pub fn completion(catalog: &Catalog, params: &Params<'_>) -> Result<Option<Self>, RpcError> {
        #[derive(Deserialize)]
        #[serde(tag = "type")]
        enum Reference {
            #[serde(rename = "ref/prompt")]
            Prompt { name: String },
            #[serde(rename = "ref/resource")]
            Resource { uri: String },
        }
        #[derive(Deserialize)]
        struct Argument {
            name: String,
            value: String,
        }
        #[derive(Default, Deserialize)]
        struct Context {
            #[serde(default, deserialize_with = "object")]
            arguments: Option<Map<String, Value>>,
        }

        let subject = match read(params.reference, "ref")? {
            Reference::Prompt { name } => catalog.prompt(&name).ok_or(unknown("prompt", &name)),
            Reference::Resource { uri } => {
                catalog.resource_template(&uri).ok_or(unknown("resource template", &uri))
            }
        }?;
        let Argument { name, value } = read(params.argument, "argument")?;
        let context: Context = match params.context {
            None => Context::default(),
            given => read(given, "context")?,
        };
        let given = context.arguments.unwrap_or_default();
        let Some(context) = subject.codec.completion_context(&name, given) else { return Ok(None) };
        let arguments = Map::from_iter([
            ("argument".into(), name.into()),
            ("value".into(), value.into()),
            ("context".into(), context.into()),
        ]);
        Ok(match &subject.kind {
            Kind::Prompt { complete } | Kind::Resource { complete, .. } => {
                complete.as_ref().map(|complete| Self::new(complete, arguments.into()))
            }
            Kind::Tool | Kind::Completion => None,
        })
    }

    /// A call with no hints, no answers and no client abilities. The caller fills in those it has.
    pub fn into_call(self, caller: &Arc<Caller>, arrived: Instant, trace: Trace) -> Call {
        Call {
            operation: self.operation,
            arguments: self.arguments,
            caller: caller.clone(),
            abilities: Default::default(),
            hints: Hints::default(),
            resumption: Resumption::default(),
            arrived,
            trace,
            notices: None,
            audience: Audience::Client,
            program: None,
        }
    }
}

fn unknown(kind: &str, name: &str) -> RpcError {
    RpcError::invalid_params(format!("Unknown {kind}: {name}"))
}
