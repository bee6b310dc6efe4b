//! Copies a worker's JSON into a result, in one pass and without building its tree.

mod names;
mod watch;

use std::{borrow::Cow, ops::Range};

use cloakroom_core::{
    clean::clean,
    json::{
        text::{container, lex, unquote},
        unicode::mend_halves,
    },
    output::NOTICE_FIELD,
};
use serde::de::IgnoredAny;
use serde_json::Value;

use self::names::Names;
pub use self::watch::Watch;
pub use crate::fields::ITEMS;
use crate::{
    fields::{Cursor, Fields},
    tree::MAX_DEPTH,
};

/// The member of a result that holds a reply which is neither an object nor a list.
pub const VALUE: &str = "value";

pub struct Writer<'a, 'w> {
    json: &'a str,
    rest: Box<dyn Iterator<Item = Range<usize>> + 'a>,
    out: String,
    /// Untrusted text is watched and cleaned.
    watch: Option<&'a mut Watch<'w>>,
}

/// Where a value is.
#[derive(Clone, Copy)]
struct Place<'a> {
    cursor: &'a Cursor<'a>,
    depth: usize,
    trusted: bool,
    /// Names that the frontend gives to members of its own here.
    reserved: &'a [&'a str],
}

impl<'a, 'w> Writer<'a, 'w> {
    /// An object on one line. `handles` are members that the engine will add to it.
    pub fn result(
        json: &[u8],
        fields: &Fields,
        watch: Option<&mut Watch<'_>>,
        handles: &[&str],
    ) -> Option<String> {
        let json = mend_halves(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(json));
        let json = String::from_utf8_lossy(&json);
        let mut writer = Writer::new(&json, watch)?;
        let name = match json.trim_start().as_bytes()[0] {
            b'{' => return writer.root(&fields.cursor(), &[handles, &[NOTICE_FIELD]].concat()),
            b'[' => ITEMS,
            _ => VALUE,
        };
        let cursor = fields.cursor().wrapped_in(name);
        if cursor.is_hidden() {
            return Some("{}".into());
        }
        writer.out = format!("{{\"{name}\":");
        Some(writer.root(&cursor, &[])? + "}")
    }

    /// The same list or object, without its hidden members.
    pub fn text(json: &str, fields: &Fields, watch: Option<&mut Watch<'_>>) -> Option<String> {
        let json = mend_halves(json.as_bytes());
        let json = str::from_utf8(&json).ok()?;
        let is_list = json.trim_start().starts_with('[');
        let cursor = if is_list { fields.cursor().wrapped_in(ITEMS) } else { fields.cursor() };
        Writer::new(json, watch)?.root(&cursor, &[])
    }

    fn new(json: &'a str, watch: Option<&'a mut Watch<'w>>) -> Option<Self> {
        serde_json::from_str::<IgnoredAny>(json).ok()?;
        Some(Self {
            json,
            rest: Box::new(lex(json.as_bytes()).map(|(_, span)| span)),
            out: String::with_capacity(json.len()),
            watch,
        })
    }

    fn root(mut self, cursor: &Cursor<'_>, reserved: &[&str]) -> Option<String> {
        let first = self.rest.next()?;
        self.value(first, Place { cursor, depth: 0, trusted: cursor.is_trusted(), reserved })?;
        Some(self.out)
    }

    /// The next lexeme, unless it closes the list or object.
    fn next_child(&mut self) -> Option<Range<usize>> {
        self.rest.next().filter(|span| !matches!(&self.json[span.clone()], "]" | "}"))
    }

    fn value(&mut self, first: Range<usize>, place: Place<'_>) -> Option<()> {
        match &self.json[first.clone()] {
            "[" | "{" if place.depth == MAX_DEPTH => {
                self.skip(first);
                self.out += r#""[…nested too deeply…]""#;
            }
            "[" => {
                self.out.push('[');
                while let Some(item) = self.next_child() {
                    self.separate('[');
                    self.value(item, Place { depth: place.depth + 1, reserved: &[], ..place })?;
                }
                self.out.push(']');
            }
            "{" => self.object(first.start, place)?,
            string if string.starts_with('"') && self.watch.is_some() => {
                let text = unquote(string)?;
                self.see(&text, place.trusted);
                match clean(&text) {
                    Cow::Borrowed(_) => self.out += string,
                    Cow::Owned(cleaned) => self.out += &Value::from(cleaned).to_string(),
                }
            }
            other => self.out += other,
        }
        Some(())
    }

    fn object(&mut self, start: usize, place: Place<'_>) -> Option<()> {
        let (json, mut names) = (self.json, None);
        self.out.push('{');
        while let Some(key) = self.next_child() {
            let (written, first) = (&json[key], self.rest.next()?);
            let given = unquote(written)?;
            let name = if self.watch.is_some() { clean(&given) } else { Cow::Borrowed(&*given) };
            let cursor = place.cursor.member(&name);
            if cursor.is_hidden() {
                self.skip(first);
                continue;
            }
            self.see(&given, place.trusted || cursor.is_named());
            self.separate('{');
            if name == given && !place.reserved.contains(&&*name) {
                self.out += written;
            } else {
                let names = names.get_or_insert_with(|| Names::of(&json[start..], place.reserved));
                self.out += &Value::from(names.unused(&name)).to_string();
            }
            self.out.push(':');
            let trusted = place.trusted || cursor.is_trusted();
            self.value(
                first,
                Place { cursor: &cursor, depth: place.depth + 1, trusted, reserved: &[] },
            )?;
        }
        self.out.push('}');
        Some(())
    }

    fn separate(&mut self, opening: char) {
        if !self.out.ends_with(opening) {
            self.out.push(',');
        }
    }

    fn see(&mut self, text: &str, trusted: bool) {
        self.watch.iter_mut().filter(|_| !trusted).for_each(|watch| watch.see(text));
    }

    fn skip(&mut self, first: Range<usize>) {
        if matches!(&self.json[first.clone()], "[" | "{") {
            let end = first.start + container(&self.json[first.start..]).len();
            self.rest.find(|span| span.end == end);
        }
    }
}
