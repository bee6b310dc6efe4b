//! Removes from untrusted text what a model would read and a person would not see.

use std::{borrow::Cow, collections::BTreeMap, sync::LazyLock};

use cloakroom_proto::v1::{
    Content, InputRequest, Log, content::Kind, question, resource_contents::Body,
};
use prost_types::value;
use regex::Regex;

const HIDDEN_CLASS: &str = r"[\p{Control}\p{Format}\p{Default_Ignorable_Code_Point}--\n\t]";

static HIDDEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!("{HIDDEN_CLASS}+")).expect("the pattern is valid"));

/// Hidden characters, between their neighbours, that are part of how a word or an emoji is spelt.
static SPELLING: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?xs) ^ (?:
          [ [\pL\pM] && [\p{scx=Arab}\p{scx=Syrc}\p{scx=Nkoo}\p{scx=Mong}\p{scx=Deva}\p{scx=Beng}
                \p{scx=Guru}\p{scx=Gujr}\p{scx=Orya}\p{scx=Taml}\p{scx=Telu}\p{scx=Knda}
                \p{scx=Mlym}\p{scx=Sinh}\p{scx=Mymr}\p{scx=Khmr}] ] \p{Join_Control} VISIBLE?
        | [\p{ExtPict}\p{Emoji_Modifier}] \x{FE0F}? \x{200D} \p{ExtPict}
        | \p{ExtPict} \x{FE0F} VISIBLE?
        | [0-9\#*] \x{FE0F} \x{20E3}
    ) $";
    Regex::new(&pattern.replace("VISIBLE", &format!("[^{HIDDEN_CLASS}]")))
        .expect("the pattern is valid")
});

/// Removes invisible and control characters, which hide instructions from a person.
pub fn clean(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~' | b'\n' | b'\t')) {
        return Cow::Borrowed(text);
    }
    let (mut cleaned, mut copied) = (String::new(), 0);
    for hidden in HIDDEN.find_iter(text) {
        let before = text.floor_char_boundary(hidden.start().saturating_sub(1));
        let context = &text[before..text.ceil_char_boundary(hidden.end() + 1)];
        if hidden.start() == 0 || !SPELLING.is_match(context) {
            cleaned.push_str(&text[copied..hidden.start()]);
            copied = hidden.end();
        }
    }
    if copied == 0 { text.into() } else { (cleaned + &text[copied..]).into() }
}

/// Spells out invisible and control characters, for a person who must see exactly what was sent.
pub fn reveal(text: &str) -> Cow<'_, str> {
    HIDDEN.replace_all(text, |hidden: &regex::Captures<'_>| hidden[0].escape_unicode().to_string())
}

pub fn string(text: &mut String) {
    if let Cow::Owned(cleaned) = clean(text) {
        *text = cleaned;
    }
}

/// A key that cleaning makes equal to another is numbered, so that it cannot take that one's place.
pub fn keys<K: Ord + AsRef<str> + From<String>, V>(map: &mut BTreeMap<K, V>) {
    let is_dirty = |key: &K, _: &mut V| matches!(clean(key.as_ref()), Cow::Owned(_));
    let dirty: Vec<_> = map.extract_if(.., is_dirty).collect();
    let mut copies = 1;
    for (key, value) in dirty {
        let cleaned = clean(key.as_ref());
        let mut key = K::from(cleaned.to_string());
        while map.contains_key(&key) {
            copies += 1;
            key = format!("{cleaned} ({copies})").into();
        }
        map.insert(key, value);
    }
}

pub fn content(block: &mut Content) {
    match &mut block.kind {
        Some(Kind::Text(text)) => string(text),
        Some(Kind::Image(media) | Kind::Audio(media)) => string(&mut media.mime_type),
        Some(Kind::ResourceLink(link)) => {
            let texts = [&mut link.uri, &mut link.name, &mut link.description, &mut link.mime_type];
            texts.into_iter().for_each(string);
        }
        Some(Kind::Resource(resource)) => {
            string(&mut resource.uri);
            string(&mut resource.mime_type);
            if let Some(Body::Text(text)) = &mut resource.body {
                string(text);
            }
        }
        None => {}
    }
}

pub fn log(log: &mut Log) {
    string(&mut log.logger);
    log.data.iter_mut().for_each(proto_value);
}

pub fn questions(request: &mut InputRequest) {
    for kind in request.questions.values_mut().filter_map(|question| question.kind.as_mut()) {
        match kind {
            question::Kind::Form(form) => {
                string(&mut form.message);
                // Parsed first, because escapes such as `\u200b` hide the characters.
                if let Ok(schema) = crate::json::parse_tree(&form.schema) {
                    form.schema = clean_json(schema).to_string();
                }
            }
            question::Kind::Visit(visit) => {
                string(&mut visit.message);
                string(&mut visit.url);
            }
            question::Kind::Sampling(params) => proto_struct(params),
            question::Kind::Roots(()) => {}
        }
    }
}

fn clean_json(json: serde_json::Value) -> serde_json::Value {
    use serde_json::Value::{Array, Object, String};
    match json {
        String(text) => clean(&text).into(),
        Array(items) => items.into_iter().map(clean_json).collect(),
        Object(members) => {
            members.into_iter().map(|(key, v)| (clean(&key).into_owned(), clean_json(v))).collect()
        }
        other => other,
    }
}

fn proto_value(value: &mut prost_types::Value) {
    match &mut value.kind {
        Some(value::Kind::StringValue(text)) => string(text),
        Some(value::Kind::ListValue(list)) => list.values.iter_mut().for_each(proto_value),
        Some(value::Kind::StructValue(members)) => proto_struct(members),
        _ => {}
    }
}

fn proto_struct(members: &mut prost_types::Struct) {
    keys(&mut members.fields);
    members.fields.values_mut().for_each(proto_value);
}

/// The first `chars` characters of `text`, and an ellipsis if it had more.
pub fn abridge(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Puts text on one line.
pub fn tidy(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
