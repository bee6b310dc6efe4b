//! Takes hidden arguments out of the links in a reply's head, which tend to repeat the request's URL.

use cloakroom_json::{Json, JsonCodec, Syntax};
use percent_encoding::percent_decode_str;
use regex::{Captures, Regex};

use crate::{
    model::{Location, Route},
    request::Styled,
};

pub struct Redactor<'a> {
    codec: &'a JsonCodec,
    /// What hidden parameters were sent as. An exploded object goes by its members' names.
    query_names: Vec<String>,
    /// Finds a hidden parameter's value in a path, with what to show in its place.
    path_values: Vec<(Regex, String)>,
}

impl<'a> Redactor<'a> {
    /// `sent` has the request's arguments, fixed ones included.
    pub fn new(codec: &'a JsonCodec, route: &Route, sent: &Json) -> Self {
        let mut redactor = Self { codec, query_names: Vec::new(), path_values: Vec::new() };
        for parameter in route.parameters.iter().filter(|one| codec.hides_result(&one.argument)) {
            let (styled, value) = (Styled::of(parameter), sent.get(&parameter.argument));
            if parameter.location == Location::Path {
                let text = value.and_then(|value| styled.text(value).ok()?);
                let stand_in = format!("{{{}}}", parameter.argument);
                redactor.path_values.extend(text.and_then(|it| finder(&it)).zip(Some(stand_in)));
            } else {
                let pairs = value.and_then(|value| styled.pairs(value).ok()).unwrap_or_default();
                redactor.query_names.extend(pairs.iter().map(|pair| name_of(pair)));
            }
        }
        redactor
    }

    pub fn header(&self, name: &str, value: &str) -> String {
        let is_link = name.ends_with("location") || value.contains('/');
        if !value.contains('<') {
            return if is_link || value.contains('?') { self.link(value) } else { value.into() };
        }
        let each = value.split_inclusive('<').map(|piece| match piece.split_once('>') {
            Some((link, rest)) => format!("{}>{rest}", self.link(link)),
            None => piece.into(),
        });
        each.collect()
    }

    fn path(&self, path: &str) -> String {
        self.path_values.iter().fold(path.to_owned(), |path, (value, stand_in)| {
            value
                .replace_all(&path, |found: &Captures<'_>| format!("{}{stand_in}", &found[1]))
                .into_owned()
        })
    }

    fn link(&self, link: &str) -> String {
        let (path, query) = link.split_once('?').unwrap_or((link, ""));
        let path = self.path(path);
        let is_shown = |pair: &&str| {
            let name = name_of(pair);
            // An object that is not exploded has its members' names in the value.
            let value = decode(pair.split_once('=').unwrap_or_default().1);
            let hides = |text: &str| self.codec.hidden_name_in(text, Syntax::Data);
            let hides_member = value.contains([',', ':', '=']) && hides(&value);
            !(self.query_names.contains(&name) || hides(&name) || hides_member)
        };
        // A parameter may hold a path, as one that says where to return does.
        let shown =
            query.split('&').filter(is_shown).map(|pair| match decode(pair).contains('/') {
                true => self.path(pair),
                false => pair.into(),
            });
        match Vec::from_iter(shown).join("&") {
            query if query.is_empty() => path,
            query => format!("{path}?{query}"),
        }
    }
}

/// A service may write a value back in another case, or with other escapes.
fn finder(escaped: &str) -> Option<Regex> {
    let either = |letter: char| {
        let bytes = letter.to_string().into_bytes();
        let escapes = String::from_iter(bytes.iter().map(|byte| format!("%{byte:02x}")));
        format!("(?:{}|{escapes})", regex::escape(&letter.to_string()))
    };
    let value = String::from_iter(decode(escaped).chars().map(either));
    Regex::new(&format!(r"(?i-u)(%2f|\b{{start-half}}){value}\b{{end-half}}")).ok()
}

fn name_of(pair: &str) -> String {
    decode(pair.split('=').next().unwrap_or_default())
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into()
}
