//! The `fields` settings of one tool. `docs/guides/fields.md` says what they mean.

mod arguments;
mod cursor;
mod edits;
mod locate;
mod mentions;

use std::collections::BTreeMap;

use cloakroom_upstream::config::options::{FieldConfig, Hidden};

pub use self::{cursor::Cursor, mentions::Syntax};
use crate::{
    schema::{Schema, Step},
    tree::Json,
};

/// The member of a result that holds a reply which is a list.
pub const ITEMS: &str = "items";
const EVERY_TOOL: &str = "*";

#[derive(Default)]
pub struct Fields(Vec<Field>);

/// The settings for one path.
#[derive(Default)]
pub struct Field {
    /// Its name in the configuration.
    pub name: String,
    path: Vec<Step>,
    /// Whether a schema of this tool has it, or may have.
    matched: bool,
    hidden: Option<Hidden>,
    required: Option<bool>,
    description: Option<String>,
    trusted: bool,
    fixed: Option<Json>,
    /// From this step of the path on, an object that was left out is sent to hold `fixed`.
    implied_from: usize,
}

impl Field {
    fn is_withheld(&self) -> bool {
        self.fixed.is_some() || self.hidden == Some(Hidden::Everywhere)
    }

    fn is_hidden_in_results(&self) -> bool {
        self.hidden.map_or(self.fixed.is_some(), |hidden| hidden != Hidden::Nowhere)
    }

    fn is_anywhere(&self) -> bool {
        self.path[0] == Step::AnyDepth
    }

    fn changes_input(&self) -> bool {
        self.is_withheld() || self.required.is_some() || self.description.is_some()
    }

    /// The `items` that a list is put under may be left out of a path.
    fn result_paths(&self) -> impl Iterator<Item = Vec<Step>> {
        let in_list = [&[Step::Name(ITEMS.into())], &self.path[..]].concat();
        [self.path.clone()].into_iter().chain((!self.is_anywhere()).then_some(in_list))
    }
}

impl Fields {
    /// The error says why the tool cannot be served.
    pub fn new(
        settings: &BTreeMap<String, FieldConfig>,
        tool: &str,
        input: Schema<'_>,
        output: Option<Schema<'_>>,
    ) -> Result<Self, String> {
        let mut fields: Vec<Field> = Vec::new();
        // The tool's own settings come last, and win.
        for owner in [EVERY_TOOL, tool] {
            for (name, config) in settings {
                let Some(path) = path_under(owner, name) else { continue };
                let mut field =
                    Field { name: name.clone(), path: steps(path)?, ..Field::default() };
                field.locate(config, owner == tool, input, output)?;
                let earlier = fields.iter().position(|other| other.path == field.path);
                if let Some(earlier) = earlier.map(|index| &mut fields[index]) {
                    field.inherit(earlier);
                }
                fields.push(field);
            }
        }
        fields.iter().try_for_each(|field| field.check(input))?;
        Ok(Self(fields))
    }

    pub fn hides_results(&self) -> bool {
        self.0.iter().any(Field::is_hidden_in_results)
    }

    pub fn withholds(&self, path: &[Step]) -> bool {
        self.0.iter().any(|field| field.is_withheld() && path.starts_with(&field.path))
    }

    pub fn matches(&self, name: &str) -> bool {
        self.0.iter().any(|field| field.matched && field.name == name)
    }
}

/// What follows the tool's name in a name under `fields`. A tool's name may have dots of its own.
pub fn path_under<'a>(tool: &str, name: &'a str) -> Option<&'a str> {
    name.strip_prefix(tool)?.strip_prefix('.')
}

/// Splits a path at each dot that no backslash precedes.
pub fn steps(path: &str) -> Result<Vec<Step>, String> {
    let escaped = path.replace(r"\.", "\0");
    let step = |name| match name {
        "*" => Step::AnyMember,
        "**" => Step::AnyDepth,
        _ => Step::Name(name.replace('\0', ".")),
    };
    let steps = Vec::from_iter(escaped.split('.').map(step));
    if !matches!(steps.last(), Some(Step::Name(_))) || steps[1..].contains(&Step::AnyDepth) {
        return Err(format!("the path `{path}` must end with a name, and only begin with `**`"));
    }
    Ok(steps)
}
