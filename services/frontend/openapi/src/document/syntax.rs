//! JSON or YAML text to a value.

use std::{panic::resume_unwind, thread};

use anyhow::{anyhow, ensure};
use cloakroom_core::json::parse_tree;
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy, UserMessageFormatter};

/// As for JSON.
const MAX_DEPTH: usize = 128;
const YAML_STACK_BYTES: usize = 16 * 1024 * 1024;

pub fn parse(text: &str) -> anyhow::Result<Value> {
    let start = text.trim_start();
    ensure!(!start.is_empty(), "it is empty");
    ensure!(
        !start.starts_with('<'),
        "it is a web page or XML. If the page shows the API, use the document that it loads, \
         such as /openapi.json, /swagger.json or /v3/api-docs"
    );
    if !start.starts_with(['{', '[']) {
        return yaml(text);
    }
    // What is almost JSON, such as with a comma too many, is often YAML.
    parse_tree(text).or_else(|error| yaml(text).map_err(|_| anyhow!("bad JSON: {error}")))
}

/// The parser recurses with large frames, so it gets a stack of its own.
fn yaml(text: &str) -> anyhow::Result<Value> {
    thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(YAML_STACK_BYTES);
        let parser = builder.spawn_scoped(scope, || yaml_on_this_stack(text))?;
        parser.join().unwrap_or_else(|panic| resume_unwind(panic))
    })
}

fn yaml_on_this_stack(text: &str) -> anyhow::Result<Value> {
    // The library's defaults suit a small file. These grow with the text, and still bound what
    // aliases expand to.
    let events = 500_000 + text.len() / 2;
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            enforce_alias_anchor_ratio: false,
            max_aliases: events,
            max_anchors: events,
            max_depth: MAX_DEPTH,
            max_events: events,
            max_merge_keys: events,
            max_nodes: events,
        },
        // As in JSON.
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        emit_comments: false,
        ignore_binary_tag_for_string: true,
        leading_zero_numbers_as_strings: true,
        non_finite_float_policy: NonFiniteFloatPolicy::AsString,
        null_as_string: true,
        // `NO` and `on` are values of enums.
        strict_booleans: true,
        underscored_numbers_as_strings: true,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        anyhow!("bad YAML: {}", error.render_with_formatter(&UserMessageFormatter))
    })
}
