//! Finds the one tool or type that `describe` names.

use cloakroom_core::error::{CallError, Code};

use super::{
    index::{Index, Searcher},
    typescript::Types,
};

/// `name` is a tool's, a type's, or `TOOL.TYPE`.
pub fn describe(
    index: &Index,
    name: &str,
    searcher: &Searcher,
    most_bytes: usize,
) -> Result<String, CallError> {
    let types = |tool: usize| Types::of(&index.tools[tool]);
    let named = |name| index.named(name, searcher).first().copied();
    let tool = |tool: usize| types(tool).describe_tool(&index.tools[tool], most_bytes);
    let type_of_tool = || {
        let (tool, name) = name.split_once('.')?;
        types(named(tool)?).describe_type(name, "", most_bytes)
    };
    // A type such as `CreateOrder` is meant before the tool `create_order`.
    (named(name).filter(|&tool| index.tools[tool].name == name).map(tool))
        .or_else(type_of_tool)
        .or_else(|| type_of_any_tool(index, name, searcher, most_bytes))
        .or_else(|| named(name).map(tool))
        .ok_or_else(|| {
            let cause = "No tool or type has the name in `describe`.";
            CallError::new(
                Code::NotFound,
                cause,
                "Search with `query`, and copy a name from there.",
            )
        })
}

/// Prefers a type among arguments, which is what a model has to write.
fn type_of_any_tool(
    index: &Index,
    name: &str,
    searcher: &Searcher,
    most_bytes: usize,
) -> Option<String> {
    let mut uses = index.uses_of_type(name).iter().filter(|it| index.allows(searcher, it.tool));
    let chosen = uses.clone().min_by_key(|it| it.in_result)?;
    let tool = &index.tools[chosen.tool];
    let note = match uses.any(|other| other.fingerprint != chosen.fingerprint) {
        true => format!("// As in {}. For another tool's, describe TOOL.{name}\n", tool.name),
        false => String::new(),
    };
    Types::of(tool).describe_type(name, &note, most_bytes)
}
