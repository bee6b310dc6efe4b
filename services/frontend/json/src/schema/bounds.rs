//! The keywords that judge a value without applying another schema to it.

use std::{
    cell::LazyCell,
    collections::HashSet,
    convert::Infallible,
    sync::{Arc, LazyLock},
};

use cloakroom_core::{
    arguments::ArgumentError,
    clean::{abridge, clean},
};
use quick_cache::sync::Cache;
use regex::{Regex, RegexBuilder};
use serde_json::Value;

use super::{
    kinds::choices,
    lookup::Lookup,
    walk::{Checked, Walk},
};
use crate::{decimal::Decimal, tree::Json};

const MAX_PATTERN_BYTES: usize = 1 << 20;
const PATTERNS_KEPT: usize = 256;
/// How much of a schema's text an error repeats.
const QUOTED_CHARS: usize = 100;

/// Matches in linear time. `None` for a pattern that would need more, or that this library would
/// read otherwise than JavaScript does.
pub fn pattern(source: &str) -> Option<Arc<Regex>> {
    static COMPILED: LazyLock<Cache<String, Option<Arc<Regex>>>> =
        LazyLock::new(|| Cache::new(PATTERNS_KEPT));
    let compile = || {
        let differs = ["&&", "--", "~~", r"\<", r"\>"].iter().any(|sign| source.contains(sign));
        let regex = RegexBuilder::new(source).size_limit(MAX_PATTERN_BYTES).build();
        Ok::<_, Infallible>(regex.ok().filter(|_| !differs).map(Arc::new))
    };
    COMPILED.get_or_insert_with(source, compile).ok()?
}

pub fn check(walk: &Walk, node: &Value, value: &Json) -> Checked {
    let listed = choices(node);
    if !listed.is_empty() {
        walk.spend(listed.len() / 64 + value.weight())?;
        if !is_among(listed, value) {
            return Err(not_among(listed, value));
        }
    }
    match value {
        Json::Number(_) => number(node, value),
        Json::String(text) => string(walk, node, text, value),
        Json::List(items) => {
            count(node, ["minItems", "maxItems"], || items.len(), "items")?;
            if *node.at("uniqueItems") == true {
                walk.spend(value.weight())?;
                let mut seen = HashSet::new();
                if let Some(index) = items.iter().position(|item| !seen.insert(item.canonical())) {
                    return Err(ArgumentError::new("repeats an earlier item").at_index(index));
                }
            }
            Ok(())
        }
        Json::Object(members) => {
            count(node, ["minProperties", "maxProperties"], || members.len(), "members")
        }
        Json::Null | Json::Bool(_) => Ok(()),
    }
}

pub fn is_among(listed: &[Value], value: &Json) -> bool {
    if let Json::String(text) = value {
        return listed.iter().any(|one| one == text);
    }
    let canonical = value.canonical();
    listed.iter().any(|one| Json::from(one).canonical() == canonical)
}

pub fn not_among<'a>(listed: impl IntoIterator<Item = &'a Value>, value: &Json) -> ArgumentError {
    let name = |one: &Value| one.as_str().map_or_else(|| quoted(&one.to_string()), quoted);
    let names = Vec::from_iter(listed.into_iter().map(name));
    ArgumentError::not_among(&Vec::from_iter(names.iter().map(String::as_str)), &value.brief())
}

fn quoted(text: &str) -> String {
    clean(&abridge(text, QUOTED_CHARS)).into()
}

fn number(node: &Value, value: &Json) -> Checked {
    let number = LazyCell::new(|| value.decimal().unwrap_or_default());
    let require = |holds: bool, words: &str, bound: &Decimal| match holds {
        true => Ok(()),
        false => Err(ArgumentError::expected(&format!("{words} {bound}"), &value.brief())),
    };
    // In draft 4, `exclusiveMinimum: true` changes the meaning of `minimum`.
    let bounds = |inclusive: &str, exclusive: &str| match *node.at(exclusive) == true {
        true => (None, Decimal::of(node.at(inclusive))),
        false => (Decimal::of(node.at(inclusive)), Decimal::of(node.at(exclusive))),
    };
    let (least, above) = bounds("minimum", "exclusiveMinimum");
    let (most, below) = bounds("maximum", "exclusiveMaximum");
    least.iter().try_for_each(|bound| require(*number >= *bound, "at least", bound))?;
    above.iter().try_for_each(|bound| require(*number > *bound, "more than", bound))?;
    most.iter().try_for_each(|bound| require(*number <= *bound, "at most", bound))?;
    below.iter().try_for_each(|bound| require(*number < *bound, "less than", bound))?;
    Decimal::of(node.at("multipleOf")).iter().try_for_each(|step| {
        require(number.is_multiple_of(step) != Some(false), "a multiple of", step)
    })
}

fn string(walk: &Walk, node: &Value, text: &str, value: &Json) -> Checked {
    count(node, ["minLength", "maxLength"], || text.chars().count(), "characters")?;
    if node.find("format").is_some() {
        walk.skip();
    }
    let Some(source) = node.at("pattern").as_str() else { return Ok(()) };
    walk.spend(value.weight())?;
    match pattern(source).map(|regex| regex.is_match(text)) {
        Some(false) => {
            let what = format!("text that matches {}", quoted(source));
            return Err(ArgumentError::expected(&what, &value.brief()));
        }
        Some(true) => {}
        None => walk.skip(),
    }
    Ok(())
}

pub fn count(node: &Value, [min, max]: [&str; 2], size: impl Fn() -> usize, noun: &str) -> Checked {
    let (words, bound) = match (node.at(min).as_f64(), node.at(max).as_f64()) {
        (Some(least), _) if (size() as f64) < least => ("at least", least),
        (_, Some(most)) if (size() as f64) > most => ("at most", most),
        _ => return Ok(()),
    };
    let noun = noun.strip_suffix('s').filter(|_| bound == 1.0).unwrap_or(noun);
    Err(ArgumentError::new(format!("must have {words} {bound} {noun}, but has {}", size())))
}
