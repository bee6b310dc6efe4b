//! Reads an object's members by the names that the model meant, and refuses unknown ones.

use std::{collections::HashSet, mem, ptr};

use cloakroom_core::arguments::ArgumentError;
use serde_json::Value;

use super::{
    Kinds,
    check::place,
    kinds::choices,
    lookup::Lookup,
    members::{alternatives, conditionals, is_spelling_of, member_schemas},
    references::{entries, list},
    walk::{Checked, Reader},
};
use crate::tree::{Json, Members};

impl<'a> Reader<'a> {
    pub fn coerce_members(
        self,
        nodes: &[&'a Value],
        members: &mut Members,
        ours: &[&str],
    ) -> Checked {
        let conditional = nodes.iter().flat_map(|node| conditionals(node));
        let naming = [nodes, &self.schema.closure(conditional, alternatives)].concat();
        let known = || naming.iter().flat_map(|node| names(node));
        let is_closed = self.is_closed(&naming);
        let mut spellings = Vec::new();
        for (mut name, mut value) in mem::replace(members, Members::with_capacity(members.len())) {
            self.walk.spend(naming.len())?;
            let mut listed = naming.iter().any(|node| lists(node, &name));
            if is_closed && !listed {
                let Some(meant) = known()
                    .find(|known| name.len() <= 2 * known.len() && is_spelling_of(known, &name))
                else {
                    let mut offered = Vec::from_iter(ours.iter().copied().chain(known()));
                    let mut seen = HashSet::new();
                    offered.retain(|name| seen.insert(*name));
                    return Err(ArgumentError::unknown(&name, offered.into_iter()));
                };
                spellings.push((meant, mem::replace(&mut name, meant.into())));
                listed = true;
            }
            let schemas = nodes.iter().flat_map(|node| member_schemas(self.walk, node, &name));
            let schemas = Vec::from_iter(schemas.filter(|schema| schema.is_object()));
            if listed && self.is_absent(&schemas, &value) {
                continue;
            }
            self.coerce(schemas, &mut value, &[]).map_err(|error| place(error, &name, listed))?;
            if members.contains_key(&name) {
                let other = spellings.iter().rfind(|(meant, _)| *meant == name);
                return Err(ArgumentError::twice([&name, other.map_or("", |(_, given)| given)]));
            }
            members.insert(name, value);
        }
        Ok(())
    }

    /// An object that lists members and says nothing of others takes no others. A server would
    /// ignore a misspelt one, and the model would never know.
    fn is_closed(self, nodes: &[&'a Value]) -> bool {
        let is_root = |node| ptr::eq(node, self.schema.root);
        let closes = |node: &&'a Value| {
            let listed = node.at("properties").as_object();
            listed.is_some_and(|listed| !listed.is_empty() || is_root(*node))
                || *node.at("additionalProperties") == false
        };
        let opens = |node: &&Value| {
            let others = ["additionalProperties", "unevaluatedProperties", "patternProperties"];
            others.iter().any(|keyword| node.find(keyword).is_some_and(|others| *others != false))
                || (node.at("$ref").is_string() && self.schema.target(node).is_none())
        };
        nodes.iter().any(closes) && !nodes.iter().any(opens)
    }

    /// Models fill what they mean to leave out with `null` or `""`.
    fn is_absent(self, schemas: &[&'a Value], value: &Json) -> bool {
        let is_refused = || schemas.iter().any(|schema| self.check(schema, value).is_err());
        let is_not_text = || {
            let all = self.schema.closure(schemas.iter().copied(), alternatives);
            all.iter().any(|node| !choices(node).is_empty())
                || schemas.iter().any(|node| !self.schema.kinds(node).has(Kinds::STRING))
        };
        match value {
            Json::Null => is_refused(),
            Json::String(text) => text.trim().is_empty() && is_refused() && is_not_text(),
            _ => false,
        }
    }
}

fn lists(node: &Value, name: &str) -> bool {
    node.at("properties").find(name).is_some()
        || list(node, "required").iter().any(|one| one == name)
}

fn names(node: &Value) -> impl Iterator<Item = &str> {
    let required = list(node, "required").iter().filter_map(Value::as_str);
    entries(node, "properties").map(|(name, _)| name.as_str()).chain(required)
}
