//! `call_tool`: lets a client that calls only listed tools reach the others.
//!
//! The call is unwrapped before it enters the pipeline, which sees the real tool and nothing else.
//! Only a call that cannot be unwrapped arrives as `call_tool`, to be told why.

use std::sync::Arc;

use cloakroom_core::{
    error::CallError,
    json::{Document, Kind, Node, text::has_too_many_values},
    operation::{KEY_ARGUMENT, KeySource, Operation, has_key},
};
use cloakroom_proto::builtin::CallToolRequest;
use futures_util::future::BoxFuture;
use prost::Message;

use super::{name_in_signature, request};
use crate::{
    catalog::{CALL_TOOL, Catalog, Registry},
    controls::Controls,
    pipeline::{Admitted, BuiltinTool, Reply},
};

const ARGUMENTS: &str = "arguments";

pub(super) struct CallTool {
    pub registry: Arc<Registry>,
}

/// If `operation` is `call_tool`, puts the call that it holds in its place.
pub fn unwrap(
    catalog: &Catalog,
    controls: &Controls,
    operation: &mut Arc<Operation>,
    arguments: &mut Document,
) {
    if is_call_tool(operation)
        && controls.check_enabled(operation).is_ok()
        && let Some(inner) = inner_call(catalog, operation, arguments)
    {
        (*operation, *arguments) = inner;
    }
}

fn inner_call(
    catalog: &Catalog,
    call_tool: &Operation,
    arguments: &Document,
) -> Option<(Arc<Operation>, Document)> {
    // The inner arguments skip our own codec, which would round large integers.
    let outer = call_tool.codec.prepare(&arguments.without(&[ARGUMENTS])).ok()?;
    let CallToolRequest { name, .. } = Message::decode(outer.canonical.as_slice()).ok()?;
    let tool = target(catalog, &name)?;
    let mut inner = object(arguments.root().get(ARGUMENTS))?;
    if let (Some(key), KeySource::Argument { .. }) = (outer.key, tool.signature.key)
        && !has_key(&inner)
    {
        inner = inner.with(KEY_ARGUMENT, &String::from_utf8_lossy(&key));
    }
    Some((tool.clone(), inner))
}

impl BuiltinTool for CallTool {
    fn call<'a>(&'a self, admitted: &'a Admitted<'a>) -> BoxFuture<'a, Result<Reply, CallError>> {
        Box::pin(async {
            let CallToolRequest { name, .. } = request(admitted)?;
            Err(match target(&self.registry.current(), &name) {
                Some(_) => CallError::invalid_argument("`arguments` must be a JSON object."),
                None => CallError::invalid_argument(
                    "`name` is no tool that can be called here. Find its name with search_tools.",
                ),
            })
        })
    }
}

fn is_call_tool(operation: &Operation) -> bool {
    operation.is_builtin() && operation.name == CALL_TOOL
}

fn target<'a>(catalog: &'a Catalog, name: &str) -> Option<&'a Arc<Operation>> {
    let name = name.trim();
    catalog.tool(name_in_signature(name).unwrap_or(name)).filter(|tool| !is_call_tool(tool))
}

/// Reads it as any argument that is an object is read.
fn object(value: Option<Node<'_>>) -> Option<Document> {
    let Some(value) = value.filter(|value| !value.is_blank()) else {
        return Some(Document::default());
    };
    match value.kind() {
        Kind::List => value.is_object().then(Document::default),
        // An object's text is its JSON, and so is that of a string that quotes one.
        _ if has_too_many_values(value.text()) => None,
        _ => Document::parse(value.text()).ok().filter(|json| json.root().kind() == Kind::Object),
    }
}
