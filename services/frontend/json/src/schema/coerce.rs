//! Reads a value the way that the model meant it. What cannot be mended is left for the check.

use std::ptr;

use cloakroom_core::arguments::scalars;
use serde_json::Value;

use super::{
    Kinds, bounds,
    kinds::choices,
    members::item_schema,
    references::list,
    walk::{Checked, Reader},
};
use crate::{
    decimal::{Decimal, is_digits},
    tree::{Json, Members},
};

impl<'a> Reader<'a> {
    /// `nodes` all apply to `value`.
    pub fn coerce(self, nodes: Vec<&'a Value>, value: &mut Json, ours: &[&str]) -> Checked {
        if nodes.is_empty() {
            return Ok(());
        }
        let kinds = nodes.iter().fold(Kinds::ANY, |all, node| all & self.schema.kinds(node));
        self.convert(kinds, value)?;
        self.choose(self.schema.conjuncts(nodes), 0, value, ours)
    }

    fn convert(self, kinds: Kinds, value: &mut Json) -> Checked {
        let converted = match &*value {
            Json::Number(text) if is_digits(text) => None,
            // Many servers refuse `2.0` for an integer.
            Json::Number(_) if !kinds.has(Kinds::NUMBER) => value.decimal().map(number),
            _ if kinds.has(Kinds::of(value)) => None,
            // PHP and Lua write an empty object so.
            Json::List(items) if items.is_empty() => Some(Json::Object(Members::new())),
            Json::String(text) if text.trim_start().starts_with(['[', '{']) => {
                let mut read = self.walk.unquote(text)?;
                read.iter_mut().try_for_each(|inner| self.convert(kinds, inner))?;
                read
            }
            Json::String(text) => Decimal::parse(text.trim())
                .map(number)
                .or_else(|| scalars::boolean(&value.brief()).ok().map(Json::Bool)),
            _ => None,
        };
        if let Some(converted) = converted.filter(|converted| kinds.has(Kinds::of(converted))) {
            *value = converted;
        }
        Ok(())
    }

    /// Adds to `nodes` the branch that `value` was meant for, of each union after the first `done`.
    fn choose(
        self,
        nodes: Vec<&'a Value>,
        done: usize,
        value: &mut Json,
        ours: &[&str],
    ) -> Checked {
        let unions = nodes.iter().flat_map(|node| ["anyOf", "oneOf"].map(|word| list(node, word)));
        let Some(branches) = unions.filter(|branches| !branches.is_empty()).nth(done) else {
            return self.walk.nested(|| self.coerce_inside(&nodes, value, ours));
        };
        let with = |chosen: &[&'a Value], value: &mut Json| {
            let mut added = self.schema.conjuncts(chosen.iter().copied());
            added.retain(|one| !nodes.iter().any(|node| ptr::eq(*node, *one)));
            self.walk.nested(|| self.choose([&nodes[..], &added].concat(), done + 1, value, ours))
        };
        let meant = self.meant(branches, value)?;
        if meant.len() == 1 {
            return with(&meant, value);
        }
        let mut fitting = meant.clone();
        fitting.retain(|branch| self.check(branch, value).is_ok());
        // Each branch that fits may name some of the members, so they are first tried together.
        let together = Some(&fitting[..]).filter(|fitting| !fitting.is_empty());
        let mut closest = None;
        for chosen in together.into_iter().chain(meant.chunks(1)) {
            self.walk.spend(value.weight())?;
            let mut tried = value.clone();
            let outcome = with(chosen, &mut tried).map(|()| tried);
            let fits = |tried| chosen.iter().any(|branch| self.check(branch, tried).is_ok());
            if outcome.as_ref().is_ok_and(fits) {
                return outcome.map(|tried| *value = tried);
            }
            if closest.as_ref().is_none_or(|best: &Checked<_>| best.is_err() && outcome.is_ok()) {
                closest = Some(outcome);
            }
        }
        closest.map_or(Ok(()), |outcome| outcome.map(|tried| *value = tried))
    }

    fn coerce_inside(self, nodes: &[&'a Value], value: &mut Json, ours: &[&str]) -> Checked {
        match value {
            Json::String(_) => nodes.iter().for_each(|node| respell(choices(node), value)),
            Json::List(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    let schemas = nodes.iter().map(|node| item_schema(node, index));
                    let schemas = schemas.filter(|schema| schema.is_object()).collect();
                    self.coerce(schemas, item, &[]).map_err(|error| error.at_index(index))?;
                }
            }
            Json::Object(members) => self.coerce_members(nodes, members, ours)?,
            _ => {}
        }
        Ok(())
    }
}

fn number(decimal: Decimal) -> Json {
    Json::Number(decimal.to_string())
}

/// Takes a string for the one of `listed` that differs from it only in case.
fn respell(listed: &[Value], value: &mut Json) {
    let text = value.as_str().unwrap_or_default().trim();
    let close =
        listed.iter().filter(|one| one.as_str().is_some_and(|s| s.eq_ignore_ascii_case(text)));
    if let Some(meant) = scalars::sole(close).filter(|_| !bounds::is_among(listed, value)) {
        *value = meant.into();
    }
}
