//! The schemas of an object's members and of a list's items.

use serde_json::Value;

use super::{
    Schema, Walk, bounds,
    kinds::choices,
    lookup::Lookup,
    references::{entries, list},
};

/// One step of a path from an object to its members. Lists take no step.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Name(String),
    AnyMember,
    AnyDepth,
}

/// Where a path leads in a schema.
#[derive(Default)]
pub struct Found<'a> {
    pub schemas: Vec<&'a Value>,
    /// Whether the object that holds the member requires it.
    pub required: bool,
    /// Whether the path enters a value whose members the schema does not list.
    pub unlisted: bool,
}

/// Whether the names differ only as `some_name`, `some-name` and `someName` do.
pub fn is_spelling_of(name: &str, other: &str) -> bool {
    // Some servers match names by Unicode case folding, under which `ſ` is `s`.
    fn letters(name: &str) -> impl Iterator<Item = char> {
        let kept = name.chars().filter(|letter| !matches!(letter, '_' | '-'));
        kept.flat_map(char::to_uppercase).flat_map(char::to_lowercase)
    }
    letters(name).eq(letters(other))
}

pub fn item_schema(node: &Value, index: usize) -> &Value {
    match node.at("items") {
        Value::Array(tuple) => tuple.get(index).unwrap_or(node.at("additionalItems")),
        items => list(node, "prefixItems").get(index).unwrap_or(items),
    }
}

pub fn member_schemas<'a>(walk: &Walk, node: &'a Value, name: &str) -> Vec<&'a Value> {
    let mut schemas = Vec::from_iter(node.at("properties").find(name));
    let mut sure = true;
    for (source, schema) in entries(node, "patternProperties") {
        match bounds::pattern(source) {
            Some(regex) => schemas.extend(regex.is_match(name).then_some(schema)),
            None => sure = false,
        }
    }
    match sure {
        true if schemas.is_empty() => schemas.extend(node.find("additionalProperties")),
        true => {}
        false => walk.skip(),
    }
    schemas
}

/// The schemas that may apply to the same value as `node`, besides through `$ref`.
pub fn alternatives(node: &Value) -> impl Iterator<Item = &Value> {
    let lists = ["allOf", "anyOf", "oneOf"].into_iter().flat_map(|keyword| list(node, keyword));
    lists.chain(conditionals(node))
}

pub fn conditionals(node: &Value) -> impl Iterator<Item = &Value> {
    let dependents = ["dependencies", "dependentSchemas"].map(|keyword| entries(node, keyword));
    let branches = ["if", "then", "else"].into_iter().filter_map(|keyword| node.find(keyword));
    branches.chain(dependents.into_iter().flatten().map(|(_, schema)| schema))
}

/// Those, and the schemas of its items.
fn alternatives_and_items(node: &Value) -> impl Iterator<Item = &Value> {
    let tuples = ["items", "prefixItems"].into_iter().flat_map(|keyword| list(node, keyword));
    alternatives(node).chain(tuples).chain(node.find("items").filter(|items| items.is_object()))
}

fn all_members(node: &Value) -> impl Iterator<Item = &Value> {
    let listed = entries(node, "properties").chain(entries(node, "patternProperties"));
    listed.map(|(_, schema)| schema).chain(node.find("additionalProperties"))
}

impl<'a> Schema<'a> {
    fn below(self, start: Vec<&'a Value>) -> Vec<&'a Value> {
        self.closure(start, |node| alternatives_and_items(node).chain(all_members(node)))
    }

    pub fn find(self, path: &[Step]) -> Found<'a> {
        let mut found = Found { schemas: vec![self.root], ..Found::default() };
        for step in path {
            let holders = self.closure(found.schemas, alternatives_and_items);
            found.schemas = match step {
                Step::AnyDepth => self.below(holders),
                Step::AnyMember => holders.into_iter().flat_map(all_members).collect(),
                Step::Name(name) => {
                    let lists_any = |node: &&Value| entries(node, "properties").next().is_some();
                    found.unlisted |= !holders.is_empty() && !holders.iter().any(lists_any);
                    let mut required = holders.iter().flat_map(|node| list(node, "required"));
                    found.required = required.any(|one| one == name);
                    holders.iter().filter_map(|node| node.at("properties").find(name)).collect()
                }
            };
        }
        found
    }

    /// Every member's name and every string of an `enum`, at any depth.
    pub fn words(self) -> impl Iterator<Item = &'a str> {
        self.below(vec![self.root]).into_iter().flat_map(|node| {
            let names = entries(node, "properties").map(|(name, _)| name.as_str());
            names.chain(choices(node).iter().filter_map(Value::as_str))
        })
    }
}
