//! Tells whether text that is not JSON may hold a hidden member, which cannot be taken out of it.

use super::Fields;
use crate::schema::{Step, is_spelling_of};

/// How a member's name would stand in a text.
#[derive(Clone, Copy, PartialEq)]
pub enum Syntax {
    /// Anywhere, as in a table's heading or an attribute's value.
    Data,
    /// As a label, such as `name:`, `"name" =` or `<name>`. Elsewhere it is just a word.
    Prose,
}

impl Fields {
    /// Goes by the last name of each path, since it cannot tell what holds what.
    pub fn hidden_name_in(&self, text: &str, syntax: Syntax) -> bool {
        let hidden = self.0.iter().filter(|field| field.is_hidden_in_results());
        hidden.filter_map(|field| field.path.last()).any(|step| match step {
            Step::Name(name) => mentions(text, name, syntax),
            _ => false,
        })
    }
}

fn mentions(text: &str, name: &str, syntax: Syntax) -> bool {
    let parts_words = |c: char| !c.is_alphanumeric() && !matches!(c, '_' | '-');
    // A name such as `@type` or `dc:title` is known by its last word.
    let Some(name) = name.split(parts_words).rfind(|word| !word.is_empty()) else { return false };
    let mut rest = text;
    text.split_inclusive(parts_words).any(|piece| {
        let word = piece.trim_end_matches(parts_words);
        let after = &rest[word.len()..];
        rest = &rest[piece.len()..];
        let is_label = || {
            after.trim_start_matches(['"', '\'', '\\', '*', '`', ' ']).starts_with([':', '=', '>'])
        };
        is_spelling_of(name, word) && (syntax == Syntax::Data || is_label())
    })
}
