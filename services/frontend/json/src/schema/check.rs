//! Checks a value against a schema, and changes nothing.

use cloakroom_core::arguments::ArgumentError;
use serde_json::Value;

use super::{
    Kinds, bounds,
    lookup::Lookup,
    members::{item_schema, member_schemas},
    references::{entries, list},
    walk::{Checked, Reader},
};
use crate::tree::{Json, Members};

const UNCHECKED: [&str; 4] =
    ["$dynamicRef", "$recursiveRef", "unevaluatedItems", "unevaluatedProperties"];

impl<'a> Reader<'a> {
    pub fn check(self, node: &'a Value, value: &Json) -> Checked {
        let Value::Object(keywords) = node else {
            return if *node == false { Err(Kinds::NONE.refuse(value)) } else { Ok(()) };
        };
        if *value == Json::Null && *node.at("nullable") == true {
            return Ok(());
        }
        self.walk.nested(|| {
            let kinds = Kinds::declared(node);
            if !kinds.has(Kinds::of(value)) {
                return Err(kinds.refuse(value));
            }
            bounds::check(self.walk, node, value)?;
            match value {
                Json::List(items) => self.check_items(node, items)?,
                Json::Object(members) => self.check_members(node, members)?,
                _ => {}
            }
            let mut keywords = keywords.iter();
            keywords.try_for_each(|(keyword, operand)| self.apply(node, keyword, operand, value))
        })
    }

    /// Applies a keyword whose schemas judge the same value.
    fn apply(self, node: &'a Value, keyword: &str, operand: &'a Value, value: &Json) -> Checked {
        match keyword {
            "$ref" => match self.schema.target(node) {
                Some(target) => return self.check(target, value),
                None => self.walk.skip(),
            },
            "allOf" => {
                return list(node, keyword).iter().try_for_each(|one| self.check(one, value));
            }
            "anyOf" | "oneOf" => {
                return self.check_union(list(node, keyword), keyword == "oneOf", value);
            }
            "not" if self.fits(operand, value) == Some(true) => {
                return Err(ArgumentError::new("has a form that the schema rules out with `not`"));
            }
            "if" => match self.fits(operand, value) {
                Some(fits) => {
                    return self.check(node.at(if fits { "then" } else { "else" }), value);
                }
                None => self.walk.skip(),
            },
            "dependencies" | "dependentRequired" | "dependentSchemas" => {
                for (name, then) in entries(node, keyword) {
                    if value.get(name).is_none() {
                        continue;
                    }
                    self.check(then, value)?;
                    let mut needed =
                        then.as_array().into_iter().flatten().filter_map(Value::as_str);
                    if let Some(other) = needed.find(|other| value.get(other).is_none()) {
                        let problem = format!("is required with `{name}`; add it");
                        return Err(ArgumentError::new(problem).at(other));
                    }
                }
            }
            _ if UNCHECKED.contains(&keyword) => self.walk.skip(),
            _ => {}
        }
        Ok(())
    }

    fn check_items(self, node: &'a Value, items: &[Json]) -> Checked {
        self.walk.spend(items.len() / 16)?;
        for (index, item) in items.iter().enumerate() {
            self.check(item_schema(node, index), item).map_err(|error| error.at_index(index))?;
        }
        let Some(wanted) = node.find("contains") else { return Ok(()) };
        let fits: Option<Vec<_>> = items.iter().map(|item| self.fits(wanted, item)).collect();
        let Some(found) = fits.map(|fits| fits.into_iter().filter(|fits| *fits).count()) else {
            return Ok(());
        };
        if found == 0 && node.find("minContains").is_none() {
            return Err(ArgumentError::new("needs an item that fits the schema's `contains`"));
        }
        bounds::count(node, ["minContains", "maxContains"], || found, "matching items")
    }

    fn check_members(self, node: &'a Value, members: &Members) -> Checked {
        self.walk.spend(members.len())?;
        let mut required = list(node, "required").iter().filter_map(Value::as_str);
        if let Some(missing) = required.find(|name| !members.contains_key(*name)) {
            return Err(ArgumentError::required(missing));
        }
        for (name, value) in members {
            if let Some(names) = node.find("propertyNames") {
                let checked = self.check(names, &Json::String(name.clone()));
                checked.map_err(|error| error.at("key").at_key(name))?;
            }
            let listed = node.at("properties").find(name).is_some();
            for schema in member_schemas(self.walk, node, name) {
                self.check(schema, value).map_err(|error| place(error, name, listed))?;
            }
        }
        Ok(())
    }
}

/// A member that the schema does not list is the key of a map, and may be any text.
pub fn place(error: ArgumentError, name: &str, listed: bool) -> ArgumentError {
    if listed { error.at(name) } else { error.at_key(name) }
}
