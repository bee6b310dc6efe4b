//! Tells whether an argument could make a READ reach a host of the model's choosing.

use cloakroom_core::json::{Kind, Node};
use heck::ToSnakeCase;
use url::{Host, Url};

use super::{ipv6, links, readings};

/// What an argument's name says of its value.
#[derive(Clone, Copy, PartialEq)]
enum Named {
    Url,
    /// `main.rs` and `README.md` are also host names, so only the name can tell.
    File,
    Other,
}

pub fn holds_url(name: &str, value: Node<'_>) -> bool {
    holds(named(name), value)
}

/// Whether `text` has any of the characters that a URL, or an escape that hides one, needs.
pub fn might_be_url(text: &str) -> bool {
    text.bytes().fold(false, |any, byte| any | matches!(byte, b'.' | b':' | b'/' | b'\\' | b'%'))
        || !text.is_ascii() && text.contains(['。', '．', '｡'])
}

fn holds(name: Named, value: Node<'_>) -> bool {
    let text = value.text();
    match value.kind() {
        Kind::String => match name {
            Named::Url => might_be_url(text),
            Named::File => has_scheme(text),
            Named::Other => has_scheme(text) || has_bare_link(text) || is_disguised_link(text),
        },
        Kind::List => value.items().any(|item| holds(name, item)),
        // The model chooses a map's keys, so none of them can undo what the map's name says.
        Kind::Object if name == Named::Url => {
            value.members().any(|(key, value)| might_be_url(key) || holds(name, value))
        }
        Kind::Object => {
            value.members().any(|(name, value)| has_scheme(name) || holds_url(name, value))
        }
        Kind::Null | Kind::Bool | Kind::Number => false,
    }
}

/// Goes by whole words, since a `profile` is no file.
fn named(name: &str) -> Named {
    let name = name.to_snake_case();
    let has = |words: &[&str]| {
        name.split('_').any(|word| words.contains(&word.strip_suffix('s').unwrap_or(word)))
    };
    if has(&["url", "href"]) {
        Named::Url
    } else if has(&["file", "filename", "filepath", "path", "pathname"]) && !has(&["uri", "link"]) {
        Named::File
    } else {
        Named::Other
    }
}

/// A client that puts a scheme in front also follows `a@example.net/b`, `example%2Enet/b` and `[::1]/b`.
fn is_disguised_link(text: &str) -> bool {
    let Some((authority, _)) = text.trim().split_once(['/', '?']) else { return false };
    !authority.contains(' ')
        && Host::parse(authority.rsplit('@').next().unwrap_or(authority)).is_ok_and(|host| {
            matches!(&host, Host::Ipv6(_))
                || matches!(&host, Host::Domain(name) if has_bare_link(name))
        })
}

/// Parsers also take `http:host`, and pass over tabs and line breaks.
fn has_scheme(text: &str) -> bool {
    text.contains("://")
        || text.trim_start().starts_with("//")
        || (text.contains(':') && Url::parse(text).is_ok_and(|url| url.has_host()))
}

fn has_bare_link(text: &str) -> bool {
    let has_link = |reading: String| links::without_scheme(&reading).next().is_some();
    (readings::are_worthwhile(text) && readings::of(text).any(has_link))
        || ipv6::as_links(text).next().is_some()
}

#[cfg(test)]
mod tests {
    use cloakroom_core::json::Document;
    use serde_json::{Value, json};

    fn holds_url(name: &str, value: &Value) -> bool {
        super::holds_url(name, Document::from(value).root())
    }

    #[test]
    fn a_url_is_found_however_it_is_written_and_other_text_is_not_one() {
        for url in [
            json!("see https://example.net/a?b"),
            json!("www.example.net"),
            json!("secret.example.net:8080"),
            json!("[2001:db8::1]:8080/a"),
            json!("2001:db8::1"),
            json!("http:example"),
            json!("//example/a"),
            json!({"pages": [{"at": "example.net/a"}]}),
        ] {
            assert!(holds_url("target", &url), "{url}");
        }
        for text in
            ["report.pdf", "bob@example.net", "It is 3.5 km. Go: now", "2027-01-04T10:00:00Z"]
        {
            assert!(!holds_url("query", &json!(text)), "{text}");
        }
        assert!(!holds_url("file_name", &json!("main.rs")));
        assert!(holds_url("file_name", &json!("https://example.net/main.rs")));
    }
}
