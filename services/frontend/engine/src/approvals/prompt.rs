//! The words that a person approves.
//!
//! The model, and so an attacker, chooses the arguments. Each value is therefore quoted, kept to
//! its own line, and cut on its own, so that none can pose as our text or push another out of view.

use cloakroom_core::{clean::clean, json::Document, output::Output};
use serde_json::{Map, Value};

/// Characters shown of one string.
const STRING_CHARS: usize = 240;
/// Characters after which a line shows no more of its list or object.
const LINE_CHARS: usize = 400;
/// Lines shown of one list or object.
const LINES: usize = 20;
/// Levels that get lines of their own. What is deeper shares a line.
const LEVELS: usize = 2;
/// Bytes after which one argument or preview field gets no more lines.
const VALUE_BYTES: usize = 4000;

/// Stands for a preview that the caller may not see. Stored prompts are searched for it, so its words
/// are fixed.
pub const PREVIEW_WITHHELD: &str =
    "\nWhat it applies to is NOT SHOWN, since this caller may not read it. An operator can.\n";

pub fn write(tool: &str, why: &str, arguments: &Map<String, Value>) -> String {
    let mut text = format!("Allow the assistant to run `{tool}`?\n{why}\n");
    section(&mut text, "Arguments", arguments);
    text
}

pub fn preview(fields: &Map<String, Value>) -> String {
    let mut text = String::new();
    section(&mut text, "It applies to", fields);
    text
}

pub fn preview_fields(output: &Output) -> Map<String, Value> {
    Document::parse(&output.structured).map(|json| json.to_map()).unwrap_or_else(|_| {
        let mut blocks = Vec::new();
        output.for_each_text(|block| blocks.push(Value::from(block)));
        Map::from_iter([("text".to_owned(), blocks.into())])
    })
}

/// `writes` is a sentence on what the program has changed so far, or empty. Says whether it all fits.
pub fn add_program(text: &mut String, code: &str, writes: &str) -> bool {
    *text += &format!("\nThis program makes the call.{writes}\n");
    let budget = text.len() + VALUE_BYTES;
    let mut lines = code.lines().map(str::trim).filter(|line| !line.is_empty()).peekable();
    while let Some(line) = lines.next_if(|line| text.len() + line.len() <= budget) {
        *text +=
            &format!("  {}\n", escaped(line.chars(), line.contains("://") || line.contains('@')));
    }
    let left = lines.count();
    if left > 0 {
        *text += &format!("  ({left} more lines NOT SHOWN)\n");
    }
    left == 0
}

fn section(text: &mut String, title: &str, fields: &Map<String, Value>) {
    if !fields.is_empty() {
        *text += &format!("\n{title}:\n");
    }
    for (name, value) in fields {
        let budget = text.len() + VALUE_BYTES;
        lines(text, Some(name), value, 0, budget);
    }
}

fn lines(text: &mut String, name: Option<&str>, value: &Value, level: usize, budget: usize) {
    let indent = "  ".repeat(level);
    *text += &format!("{indent}- {}", name.map(label).unwrap_or_default());
    let children = children(value);
    if children.len() == 0 || level == LEVELS || name.is_none() {
        let budget = text.len() + LINE_CHARS;
        inline(text, value, budget);
        text.push('\n');
        return;
    }
    text.truncate(text.trim_end().len());
    text.push('\n');
    let total = children.len();
    for (shown, (name, child)) in children.enumerate() {
        if shown == LINES || text.len() > budget {
            *text += &format!("{indent}  - ({} more NOT SHOWN)\n", total - shown);
            break;
        }
        lines(text, name, child, level + 1, budget);
    }
}

fn inline(text: &mut String, value: &Value, budget: usize) {
    let [open, close] = match value {
        Value::String(string) => return *text += &quoted(string),
        Value::Array(_) => ['[', ']'],
        Value::Object(_) => ['{', '}'],
        scalar => return *text += &scalar.to_string(),
    };
    text.push(open);
    let children = children(value);
    let total = children.len();
    for (shown, (name, child)) in children.enumerate() {
        *text += if shown == 0 { "" } else { ", " };
        if text.len() > budget {
            *text += &format!("({} more NOT SHOWN)", total - shown);
            break;
        }
        *text += &name.map(label).unwrap_or_default();
        inline(text, child, budget);
    }
    text.push(close);
}

fn children(value: &Value) -> Box<dyn ExactSizeIterator<Item = (Option<&str>, &Value)> + '_> {
    match value {
        Value::Array(items) => Box::new(items.iter().map(|item| (None, item))),
        Value::Object(fields) => {
            Box::new(fields.iter().map(|(name, value)| (Some(name.as_str()), value)))
        }
        _ => Box::new(std::iter::empty()),
    }
}

fn label(name: &str) -> String {
    safe_name(name) + ": "
}

/// A map's keys are the caller's text too, and so are the arguments' names where a tool takes any.
pub fn safe_name(name: &str) -> String {
    let plain = name.len() <= 64 && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if plain { name.into() } else { quoted(name) }
}

/// A long string keeps both ends, since an address is judged by its end.
fn quoted(string: &str) -> String {
    // In an address, a letter from another alphabet can pass for a Latin one.
    let ascii_only =
        string.contains("://") || (string.contains('@') && !string.trim().contains(' '));
    let length = string.chars().count();
    if length <= STRING_CHARS {
        return escaped(string.chars(), ascii_only);
    }
    let head = escaped(string.chars().take(STRING_CHARS / 2), ascii_only);
    let tail = escaped(string.chars().skip(length - STRING_CHARS / 2), ascii_only);
    format!("{head} ({} characters NOT SHOWN) {tail}", length - STRING_CHARS)
}

fn escaped(chars: impl Iterator<Item = char>, ascii_only: bool) -> String {
    let mut text = String::from('"');
    for c in chars {
        let invisible = clean(c.encode_utf8(&mut [0; 4])).is_empty();
        let padding = c.is_whitespace() && (c != ' ' || text.ends_with("  "));
        match c {
            '\n' => text += "\\n",
            // Some clients show the message as Markdown.
            '"' | '\\' | '`' | '*' | '~' | '[' | '<' | '&' => text.extend(['\\', c]),
            _ if invisible || padding || (ascii_only && !c.is_ascii()) => {
                text.extend(c.escape_unicode())
            }
            _ => text.push(c),
        }
    }
    text + "\""
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn prompt(arguments: Value) -> String {
        write("transfer", "Because.", arguments.as_object().unwrap())
    }

    #[test]
    fn each_argument_has_its_own_line() {
        let text = prompt(
            json!({"to": "Zoë", "amount_cents": "500", "lines": [{"sku": "ABC", "quantity": 2}]}),
        );
        let expected = "Allow the assistant to run `transfer`?\nBecause.\n\nArguments:\n\
            - to: \"Zoë\"\n- amount_cents: \"500\"\n- lines:\n  - {sku: \"ABC\", quantity: 2}\n";
        assert_eq!(text, expected);
    }

    #[test]
    fn a_value_cannot_pose_as_another_argument_or_hide_its_letters() {
        let text = prompt(
            json!({"memo": "x\"\n- to: \"mum\u{202e}\u{2028}<!--", "to": "\u{430}lice@example.com"}),
        );
        assert!(text.contains(r#"- memo: "x\"\n- to: \"mum\u{202e}\u{2028}\<!--""#), "{text}");
        assert!(text.contains(r#"- to: "\u{430}lice@example.com""#), "{text}");
        assert_eq!(text.lines().filter(|line| line.starts_with("- ")).count(), 2);
    }

    #[test]
    fn a_huge_value_is_cut_visibly_and_hides_no_other() {
        let wide: Map<_, _> =
            (0..500).map(|n| (format!("key {n}"), json!(vec!["y".repeat(900); 40]))).collect();
        let text =
            prompt(json!({"memo": "x".repeat(100_000) + "end", "extra": wide, "to": "mallory"}));
        assert!(text.len() < 6000, "{}", text.len());
        assert!(text.contains("(99763 characters NOT SHOWN)") && text.contains("xend\""));
        assert!(text.contains("(499 more NOT SHOWN)") && text.ends_with("- to: \"mallory\"\n"));
    }
}
