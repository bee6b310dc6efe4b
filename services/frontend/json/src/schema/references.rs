//! Follows `$ref`, and the keywords that apply further schemas to the same value.

use std::{collections::HashSet, ptr};

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::lookup::Lookup;

/// A schema, with the document that its references may point into.
#[derive(Clone, Copy)]
pub struct Schema<'a> {
    pub root: &'a Value,
    pub document: Option<&'a Value>,
}

impl<'a> Schema<'a> {
    /// `None` for a reference to anywhere else, which is never fetched.
    pub fn target(self, node: &Value) -> Option<&'a Value> {
        let reference = node.at("$ref").as_str()?;
        resolve(self.root, reference).or_else(|| resolve(self.document?, reference))
    }

    /// `start`, and all that `next` or a reference leads to from there, each once.
    pub fn closure<I: IntoIterator<Item = &'a Value>>(
        self,
        start: impl IntoIterator<Item = &'a Value>,
        next: impl Fn(&'a Value) -> I,
    ) -> Vec<&'a Value> {
        let mut found = Vec::from_iter(start);
        let (mut seen, mut at) = (HashSet::new(), 0);
        while let Some(&node) = found.get(at) {
            let further = self.target(node).into_iter().chain(next(node));
            found.extend(further.filter(|one| seen.insert(ptr::from_ref(*one))));
            at += 1;
        }
        found
    }

    /// The schemas that a value must fit if it fits those in `start`.
    pub fn conjuncts(self, start: impl IntoIterator<Item = &'a Value>) -> Vec<&'a Value> {
        self.closure(start, |node| list(node, "allOf"))
    }
}

pub fn resolve<'a>(within: &'a Value, reference: &str) -> Option<&'a Value> {
    let pointer = reference.strip_prefix('#')?;
    // A list has its items' reference followed for each of them, and `pointer` copies every step.
    if let Some(steps) = pointer.strip_prefix('/').filter(|steps| !steps.contains(['%', '~'])) {
        let item = |node: &'a Value, step: &str| node.as_array()?.get(step.parse::<usize>().ok()?);
        let next = |node: &'a Value, step| node.find(step).or_else(|| item(node, step));
        return steps.split('/').try_fold(within, next);
    }
    within.pointer(&percent_decode_str(pointer).decode_utf8().ok()?)
}

pub fn list<'a>(node: &'a Value, keyword: &str) -> &'a [Value] {
    node.at(keyword).as_array().map_or(&[], Vec::as_slice)
}

pub fn entries<'a>(
    node: &'a Value,
    keyword: &str,
) -> impl Iterator<Item = (&'a String, &'a Value)> + use<'a> {
    node.at(keyword).as_object().into_iter().flatten()
}
