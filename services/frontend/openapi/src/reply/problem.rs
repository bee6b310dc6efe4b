//! The message in a reply that failed.

use cloakroom_core::{
    clean::{abridge, clean, tidy},
    json::parse_tree,
};
use serde_json::Value;

/// How much of it the caller sees.
const QUOTED_CHARS: usize = 2000;
/// Where RFC 9457 and common frameworks put their messages, the most useful first.
const MESSAGES: [&str; 12] = [
    "title",
    "detail",
    "message",
    "msg",
    "error",
    "error_description",
    "error_message",
    "description",
    "reason",
    "errors",
    "details",
    "invalid-params",
];
/// Where they say which part of the request is wrong.
const SUBJECTS: [&str; 5] = ["loc", "field", "pointer", "param", "name"];

/// `None` if it has none. JSON of another shape is quoted whole, unless it `may_hold_secrets`.
pub fn message(body: &[u8], media_type: &str, may_hold_secrets: bool) -> Option<String> {
    let mut parts = Vec::new();
    match parse_tree(body) {
        Ok(json) => {
            gather(&json, &mut parts);
            if parts.is_empty()
                && !may_hold_secrets
                && json.as_object().is_some_and(|all| !all.is_empty())
            {
                parts.push(json.to_string());
            }
        }
        // Anything else is most likely a proxy's page.
        Err(_) if media_type == "text/plain" => parts.push(String::from_utf8_lossy(body).into()),
        Err(_) => {}
    }
    let mut sentences: Vec<String> = Vec::new();
    for part in parts.iter().map(|part| tidy(&clean(part))).filter(|part| !part.is_empty()) {
        let sentence = if part.ends_with(['.', '!', '?']) { part } else { part + "." };
        sentences.push(sentence);
    }
    sentences.dedup();
    Some(abridge(&sentences.join(" "), QUOTED_CHARS)).filter(|text| !text.is_empty())
}

/// Takes only messages. Some frameworks repeat the request beside them, with its fixed values.
fn gather(json: &Value, parts: &mut Vec<String>) {
    match json {
        Value::String(text) => parts.push(text.clone()),
        Value::Array(items) => items.iter().for_each(|item| gather(item, parts)),
        Value::Object(members) => {
            let first = parts.len();
            let named = |wanted| members.iter().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
            for (name, value) in MESSAGES.into_iter().filter_map(named) {
                let before = parts.len();
                gather(value, parts);
                if parts.len() == before && name.eq_ignore_ascii_case("errors") {
                    gather_by_field(value, parts);
                }
            }
            let subject = SUBJECTS.into_iter().find_map(|name| subject(members.get(name)?));
            if let (Some(subject), Some(part)) = (subject, parts.get_mut(first)) {
                *part = format!("`{subject}`: {part}");
            }
        }
        _ => {}
    }
}

/// As in `{"email": ["is taken"]}`.
fn gather_by_field(errors: &Value, parts: &mut Vec<String>) {
    for (field, messages) in errors.as_object().into_iter().flatten() {
        let first = parts.len();
        gather(messages, parts);
        parts[first..].iter_mut().for_each(|part| *part = format!("`{field}`: {part}"));
    }
}

fn subject(value: &Value) -> Option<String> {
    match value {
        Value::String(name) => Some(name.clone()),
        Value::Number(index) => Some(index.to_string()),
        Value::Array(steps) => Some(Vec::from_iter(steps.iter().filter_map(subject)).join(".")),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_message_is_found_in_common_shapes() {
        for (body, wanted) in [
            (
                r#"{"type":"x","title":"No credit","detail":"It costs 50."}"#,
                Some("No credit. It costs 50."),
            ),
            (
                r#"{"detail":[{"loc":["body","a",0],"msg":"Too long","input":"s"}]}"#,
                Some("`body.a.0`: Too long."),
            ),
            (r#"{"error":{"code":3,"message":"Bad\u200b id"}}"#, Some("Bad id.")),
            (
                r#"{"title":"Invalid","errors":{"email":["is taken"]}}"#,
                Some("Invalid. `email`: is taken."),
            ),
            (r#"{"sku":["Unknown."]}"#, Some(r#"{"sku":["Unknown."]}."#)),
            ("<html>Bad request</html>", None),
        ] {
            assert_eq!(message(body.as_bytes(), "", false).as_deref(), wanted);
        }
        assert_eq!(message(br#"{"token":"s"}"#, "application/json", true), None);
    }
}
