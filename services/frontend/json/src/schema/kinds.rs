//! Which types of value a schema admits.

use std::ops::{BitAnd, BitOr};

use cloakroom_core::arguments::ArgumentError;
use serde_json::Value;

use super::{Schema, lookup::Lookup, references::list};
use crate::{decimal::is_digits, tree::Json};

/// How many schemas to look at for an answer. Past that, any type may do.
const MAX_LOOKS: usize = 512;
const MAX_NESTING: usize = 16;

/// A set of JSON Schema's types.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Kinds(u8);

/// Each type's name in a schema, and in an error.
const NAMES: [(Kinds, &str, &str); 7] = [
    (Kinds::STRING, "string", "a string, in quotes"),
    (Kinds::NUMBER, "number", "a number"),
    (Kinds::INTEGER, "integer", "an integer"),
    (Kinds::BOOLEAN, "boolean", "true or false"),
    (Kinds::LIST, "array", "a list"),
    (Kinds::OBJECT, "object", "an object"),
    (Kinds::NULL, "null", "null"),
];

impl Kinds {
    pub const NONE: Self = Self(0);
    pub const NULL: Self = Self(1);
    pub const BOOLEAN: Self = Self(2);
    pub const INTEGER: Self = Self(4);
    /// Integers are numbers too.
    pub const NUMBER: Self = Self(4 | 8);
    pub const STRING: Self = Self(16);
    pub const LIST: Self = Self(32);
    pub const OBJECT: Self = Self(64);
    pub const ANY: Self = Self(127);

    pub fn of(value: &Json) -> Self {
        match value {
            Json::Null => Self::NULL,
            Json::Bool(_) => Self::BOOLEAN,
            Json::Number(text)
                if is_digits(text) || value.decimal().is_some_and(|n| n.is_integer()) =>
            {
                Self::INTEGER
            }
            Json::Number(_) => Self::NUMBER,
            Json::String(_) => Self::STRING,
            Json::List(_) => Self::LIST,
            Json::Object(_) => Self::OBJECT,
        }
    }

    /// What the node's own `type` says.
    pub fn declared(node: &Value) -> Self {
        let named =
            |name: &Value| NAMES.iter().find(|one| name == one.1).map_or(Self::ANY, |n| n.0);
        let kinds = match node.at("type") {
            Value::Array(names) => names.iter().map(named).fold(Self::NONE, Self::bitor),
            name => named(name),
        };
        if *node.at("nullable") == true { kinds | Self::NULL } else { kinds }
    }

    pub fn has(self, other: Self) -> bool {
        self & other == other
    }

    /// The error for a `value` that is of none of these types.
    pub fn refuse(self, value: &Json) -> ArgumentError {
        let mut left = if self == Self::NULL { self } else { Self(self.0 & !Self::NULL.0) };
        let mut words = Vec::new();
        for (kinds, _, word) in NAMES {
            if left.has(kinds) {
                left.0 &= !kinds.0;
                words.push(word);
            }
        }
        match words.as_slice() {
            [] => ArgumentError::new("cannot be given here; leave it out"),
            _ => ArgumentError::expected(&words.join(", or "), &value.brief()),
        }
    }
}

impl Schema<'_> {
    /// No value of another type fits `node`.
    pub fn kinds(self, node: &Value) -> Kinds {
        self.kinds_within(node, MAX_NESTING, &mut MAX_LOOKS.clone())
    }

    fn kinds_within(self, node: &Value, levels: usize, looks: &mut usize) -> Kinds {
        if levels == 0 || *looks == 0 {
            return Kinds::ANY;
        }
        *looks -= 1;
        let mut inner = |node| self.kinds_within(node, levels - 1, looks);
        let mut kinds = if *node == false { Kinds::NONE } else { Kinds::declared(node) };
        for conjunct in self.target(node).into_iter().chain(list(node, "allOf")) {
            kinds = kinds & inner(conjunct);
        }
        for branches in ["anyOf", "oneOf"].map(|keyword| list(node, keyword)) {
            kinds = kinds & branches.iter().map(&mut inner).reduce(Kinds::bitor).unwrap_or(kinds);
        }
        if node.find("type").is_none() {
            let listed = choices(node).iter().map(|one| Kinds::of(&one.into()));
            kinds = kinds & listed.reduce(Kinds::bitor).unwrap_or(kinds);
        }
        if *node.at("nullable") == true { kinds | Kinds::NULL } else { kinds }
    }
}

/// The only values that `node` admits, if it lists any.
pub fn choices(node: &Value) -> &[Value] {
    node.find("const").map_or_else(|| list(node, "enum"), std::slice::from_ref)
}

impl BitOr for Kinds {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Kinds {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}
