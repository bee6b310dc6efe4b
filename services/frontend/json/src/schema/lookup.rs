//! Finds a schema's keywords, dozens of which are looked for at each value of a call.

use serde_json::Value;

/// Up to this many members, comparing names is quicker than hashing one.
const FEW: usize = 16;

pub trait Lookup {
    /// The same as `get`.
    fn find(&self, name: &str) -> Option<&Value>;

    /// The same as indexing: `null` if it is not there.
    fn at(&self, name: &str) -> &Value {
        self.find(name).unwrap_or(&Value::Null)
    }
}

impl Lookup for Value {
    #[inline]
    fn find(&self, name: &str) -> Option<&Value> {
        match self.as_object()? {
            many if many.len() > FEW => many.get(name),
            few => few.iter().find_map(|(key, value)| (key == name).then_some(value)),
        }
    }
}
