//! `${name}` in the strings of a JSON value.

use std::collections::HashMap;

use anyhow::Context;
use serde_json::{Map, Value};

use crate::client::Request;

pub type Variables = HashMap<String, Value>;

/// A different string each time it is used.
pub const UNIQUE: &str = "unique";

/// Values are put in as data and never scanned again, so a server's text stays text.
pub fn fill_object(
    object: &Map<String, Value>,
    variables: &Variables,
) -> anyhow::Result<Map<String, Value>> {
    object.iter().map(|(key, value)| Ok((key.clone(), fill(value, variables)?))).collect()
}

fn fill(value: &Value, variables: &Variables) -> anyhow::Result<Value> {
    Ok(match value {
        Value::String(text) => fill_text(text, variables)?,
        Value::Array(items) => {
            items.iter().map(|item| fill(item, variables)).collect::<anyhow::Result<_>>()?
        }
        Value::Object(object) => fill_object(object, variables)?.into(),
        other => other.clone(),
    })
}

/// A string that is one variable and nothing else takes that variable's type.
fn fill_text(text: &str, variables: &Variables) -> anyhow::Result<Value> {
    let mut filled = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${") {
        if let Some(before) = before.strip_suffix('$') {
            filled.extend([before, "${"]);
            rest = after;
            continue;
        }
        let (name, after) = after.split_once('}').context("a ${ has no }; write $${ for text")?;
        let value = match name {
            UNIQUE => Request::unique().into(),
            _ => variables
                .get(name)
                .with_context(|| format!("nothing has saved ${{{name}}}"))?
                .clone(),
        };
        filled.push_str(before);
        match value {
            _ if text.len() == "${}".len() + name.len() => return Ok(value),
            Value::String(value) => filled.push_str(&value),
            other => filled.push_str(&other.to_string()),
        }
        rest = after;
    }
    Ok((filled + rest).into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn variables_keep_their_type_alone_and_become_text_among_text() {
        let variables = [("n".into(), json!(2)), ("s".into(), json!("${n}\""))].into();
        let template = json!({"a": ["${n}", "${n} of ${s}!"], "b": "$${n} costs $5"});
        let filled = json!({"a": [2, "2 of ${n}\"!"], "b": "${n} costs $5"});
        assert_eq!(fill(&template, &variables).unwrap(), filled);
        assert!(fill(&json!("${m}"), &variables).is_err());
        assert!(fill(&json!("${n"), &variables).is_err());
    }
}
