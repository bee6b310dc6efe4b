//! Finds the addresses and account numbers that a call repeats from untrusted content.

use cloakroom_core::json::Document;
use cloakroom_store::{Entry, Key, stored};

use super::{MANY_STRINGS, Mark, Reader, Strings, Taints};

/// The marks that would show a call's arguments to be copied.
#[derive(Default)]
pub struct CopyCheck {
    /// In pairs, one for each scope: `many-strings`, then each string of `arguments`.
    pub marks: Vec<Key>,
    /// Each with the ids of its strings. One with too many to look up has none, and counts as copied.
    arguments: Vec<(String, Vec<[u8; 16]>)>,
}

pub struct Copied<'a> {
    pub argument: &'a str,
    /// The string's id, unless the argument held too many to tell.
    pub string: Option<[u8; 16]>,
    /// The tool whose result held it, if that is known.
    pub source: Option<String>,
}

impl CopyCheck {
    pub fn new(taints: &Taints, reader: Reader<'_>, arguments: &Document) -> Self {
        let pair = |id: &[u8]| reader.gating_scopes().map(|scope| taints.key(reader, scope, id));
        let mut check = Self::default();
        for (name, value) in arguments.root().members() {
            let mut strings = Strings::default();
            value.texts().for_each(|text| strings.add_from(text));
            strings.add_parent_urls();
            if strings.are_too_many() {
                check.arguments.push((name.into(), Vec::new()));
            } else if !strings.is_empty() {
                if check.marks.is_empty() {
                    check.marks.extend(pair(MANY_STRINGS));
                }
                let ids = taints.string_ids(&reader.caller.principal, &strings);
                check.marks.extend(ids.iter().flat_map(|id| pair(id)));
                check.arguments.push((name.into(), ids));
            }
        }
        check
    }

    /// Every copied string, given what each of `marks` holds.
    pub fn copied(&self, entries: &[Option<Entry>]) -> Vec<Copied<'_>> {
        let mut marks = entries.chunks(2).map(|pair| pair.iter().flatten().next());
        let many = marks.next().flatten();
        let mut copied = Vec::new();
        for (argument, ids) in &self.arguments {
            if ids.is_empty() {
                copied.push(Copied { argument, string: None, source: None });
            }
            for (id, exact) in ids.iter().zip(&mut marks) {
                if exact.or(many).is_some() {
                    let mark = exact.and_then(|it| stored::decode::<Mark>(it.value.clone()).ok());
                    let source = mark.and_then(|mark| mark.source);
                    copied.push(Copied { argument, string: Some(*id), source });
                }
            }
        }
        copied
    }
}
