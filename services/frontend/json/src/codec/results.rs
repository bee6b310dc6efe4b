//! A worker's JSON and content blocks, as a call's result.

use std::collections::HashSet;

use cloakroom_core::{
    clean,
    json::text::{children, unquote},
    operation::Arguments,
    output::Output,
};
use cloakroom_proto::v1::{Content, ResourceContents, content::Kind, resource_contents::Body};
use serde_json::{Map, Value};

use super::JsonCodec;
use crate::{
    fields::Syntax,
    result::{Watch, Writer},
};

const LEFT_OUT: &str =
    "[Left out: text that names a field which the server's operator has hidden.]";

impl JsonCodec {
    /// `None` if `json` is not JSON. A list is put under `items`, and a scalar under `value`.
    pub fn result(&self, json: &[u8], arguments: &Arguments, untrusted: bool) -> Option<Output> {
        let mut watch = untrusted.then(|| self.watch(arguments));
        let reserved = self.own.signature.result_handles();
        let structured = Writer::result(json, &self.fields, watch.as_mut(), &reserved)?;
        let untrusted = watch.is_some_and(|watch| watch.can_instruct);
        Some(Output { structured, untrusted, ..Output::default() })
    }

    /// Puts an object of the kind's own `members` ahead of the data, under `name`. Their values are
    /// the worker's, so they are treated as its data is.
    pub fn annotate(
        &self,
        output: &mut Output,
        name: &str,
        members: Vec<(&str, Value)>,
        arguments: &Arguments,
        untrusted: bool,
    ) {
        let (cursor, mut watch) = (self.fields.cursor().member(name), self.watch(arguments));
        let mut shown = Map::new();
        for (name, mut value) in members {
            let member = cursor.member(name);
            if cursor.is_hidden() || member.is_hidden() {
                continue;
            }
            if let (Value::String(text), true) = (&mut value, untrusted) {
                watch.see(if cursor.is_trusted() || member.is_trusted() { "" } else { text });
                clean::string(text);
            }
            shown.insert(name.into(), value);
        }
        if shown.is_empty() {
            return;
        }
        output.untrusted |= watch.can_instruct;
        let taken =
            HashSet::<_>::from_iter(children(&output.structured).step_by(2).filter_map(unquote));
        let mut name = name.to_owned();
        while taken.contains(&*name) {
            name.insert(0, '_');
        }
        let comma = if taken.is_empty() { "" } else { "," };
        output.structured.insert_str(1, &format!("\"{name}\":{}{comma}", Value::from(shown)));
    }

    /// Whether `fields` hide members of results, so that JSON which cannot be read must not be shown.
    pub fn hides_results(&self) -> bool {
        self.fields.hides_results()
    }

    /// Whether `fields` hide the member `name` at the top of a result.
    pub fn hides_result(&self, name: &str) -> bool {
        self.fields.cursor().member(name).is_hidden()
    }

    /// Whether `text`, which is not JSON, may hold a hidden member, and so must not be shown.
    pub fn hidden_name_in(&self, text: &str, syntax: Syntax) -> bool {
        self.fields.hidden_name_in(text, syntax)
    }

    /// Many servers write their data in a text block, so that must not show hidden members either.
    pub fn add_block(
        &self,
        output: &mut Output,
        mut block: Content,
        arguments: &Arguments,
        untrusted: bool,
    ) {
        let mut watch = untrusted.then(|| self.watch(arguments));
        let is_text = matches!(block.kind, Some(Kind::Text(_)));
        if let Some(
            Kind::Text(text)
            | Kind::Resource(ResourceContents { body: Some(Body::Text(text)), .. }),
        ) = &mut block.kind
        {
            let wanted =
                (untrusted || self.hides_results()) && text.trim_start().starts_with(['[', '{']);
            match wanted.then(|| Writer::text(text, &self.fields, watch.as_mut())).flatten() {
                Some(json) if self.hides_results() => *text = json,
                Some(_) => {}
                None if self.hidden_name_in(text, Syntax::Prose) => *text = LEFT_OUT.into(),
                None => watch.iter_mut().for_each(|watch| watch.see(text.trim())),
            }
        }
        if let Some(watch) = watch {
            clean::content(&mut block);
            output.untrusted |= watch.can_instruct || !is_text;
        }
        output.content.push(block);
    }

    fn watch<'a>(&'a self, arguments: &'a Arguments) -> Watch<'a> {
        let vocabulary = self.vocabulary.get_or_init(|| {
            let words = self.output.iter().flat_map(|output| self.schema(output).words());
            words.map(str::to_owned).collect()
        });
        Watch::new(vocabulary, str::from_utf8(&arguments.canonical).unwrap_or_default())
    }
}
