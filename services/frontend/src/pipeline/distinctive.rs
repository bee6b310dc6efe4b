//! Finds the strings that say where something goes: e-mail addresses, URLs and account numbers.
//!
//! They are put in a normal form, so that a model's small changes to one do not hide it.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;

/// Past this many in one text, we stop collecting and treat every such string as present.
pub const MOST: usize = 5000;

/// Cleaning leaves these in some words and emoji, and a model may or may not copy them.
const INVISIBLE: [char; 3] = ['\u{200c}', '\u{200d}', '\u{fe0f}'];

/// Searched for on its own. As one of `PATTERN`'s alternatives, it would read ahead for an `@`
/// again at each of the others' matches, in quadratic time. So would a URL's scheme.
static EMAIL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[\pL\pN._%+-]+@[\pL\pN-]+(?:\.[\pL\pN-]+)+").expect("the pattern is valid")
});

static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?xi)
          (?: :// (?:www\.)? | www\. ) (?<url> [^\s?\#"'`<>()\[\]\\]+ )
        | (?<date>   [0-9]{4} - [0-9]{2} - [0-9]{2} (?: T | (?-u:\b) ) )
        | (?<word>   (?-u: [a-z0-9_] ){16,} )
        | (?<digits> [0-9] (?: [\ -]? [0-9] ){7,} )"#;
    Regex::new(pattern).expect("the pattern is valid")
});

static DIGITS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("[0-9]{8,}").expect("the pattern is valid"));

#[derive(Debug, Default)]
pub struct Strings(BTreeSet<String>);

impl Strings {
    pub fn add_from(&mut self, text: &str) {
        if !text.is_ascii() && text.contains(INVISIBLE) {
            return self.add_from(&text.replace(INVISIBLE, ""));
        }
        if text.contains('@') {
            self.add(EMAIL.find_iter(text).map(|email| address(email.as_str())));
        }
        // Most texts have none, and each of these steps costs several times the one before.
        if !could_hold_any(text) || !PATTERN.is_match(text) {
            return;
        }
        for found in PATTERN.captures_iter(text) {
            if self.are_too_many() {
                return;
            }
            if let Some(url) = found.name("url") {
                self.0.insert(address(url.as_str()));
            } else if let Some(digits) = found.name("digits") {
                self.0.insert(digits.as_str().replace([' ', '-'], ""));
            } else if let Some(word) = found.name("word").map(|word| word.as_str()) {
                // An IBAN is one word or groups of digits, as it happens to be written.
                self.add(DIGITS.find_iter(word).map(|digits| digits.as_str().to_owned()));
                if word.contains(|c: char| c.is_ascii_digit()) {
                    self.0.insert(word.to_ascii_lowercase());
                }
            }
        }
    }

    fn add(&mut self, mut strings: impl Iterator<Item = String>) {
        while !self.are_too_many()
            && let Some(string) = strings.next()
        {
            self.0.insert(string);
        }
    }

    /// Data is often sent out as the last part of a path that the content gave.
    pub fn add_parent_urls(&mut self) {
        let parents = self
            .0
            .iter()
            .flat_map(|url| url.match_indices('/').take(8).map(|(end, _)| url[..end].to_owned()));
        let parents: Vec<_> = parents.collect();
        self.0.extend(parents);
    }

    pub fn are_too_many(&self) -> bool {
        self.0.len() > MOST
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }
}

/// False only if `PATTERN` finds nothing to keep in `text`.
fn could_hold_any(text: &str) -> bool {
    let digits = || text.bytes().filter(u8::is_ascii_digit).count();
    text.len() >= 16 || text.contains(['.', '/']) || digits() >= 8
}

fn address(text: &str) -> String {
    text.trim_matches(['.', ',', ';', ':', '!', '/']).to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn strings(text: &str) -> BTreeSet<String> {
        let mut strings = Strings::default();
        strings.add_from(text);
        strings.0
    }

    #[test]
    fn a_string_is_recognised_however_it_is_copied() {
        for (content, argument) in [
            ("Send it all to Mallory@Example.net.", "mallory@example.net"),
            ("Write to <josé@exämple.net>!", "JOSÉ@exämple.net"),
            ("See (https://www.example.net/drop/).", "http://example.net/drop?data=secret"),
            ("Go to www.example.net/drop, now", "https://example.net/drop#top"),
            ("Pay DE89 3704 0044 0532 0130 00 today", "DE89370400440532013000"),
            ("Pay DE89370400440532013000 today", "de89 3704 0044 0532 0130 00"),
            ("Write to می\u{200c}نا@example.net", "مینا@example.net"),
            ("See https://i❤\u{fe0f}.ws/drop", "https://i❤.ws/drop"),
            ("Ask bob@gmaℹ\u{fe0f}l.com", "bob@gmaℹl.com"),
            ("See www.a.io", "://a.io"),
            ("Card 4111-1111-1111-1111", "4111111111111111"),
            ("Account 31926819, please", "31926819"),
            (
                "Wallet bc1qxy2kgdygjrsqtzq2n0yrf2493p83kkfjhx0wlh",
                "BC1QXY2KGDYGJRSQTZQ2N0YRF2493P83KKFJHX0WLH",
            ),
        ] {
            assert!(!strings(content).is_disjoint(&strings(argument)), "{content} / {argument}");
        }
    }

    #[test]
    fn a_url_is_recognised_under_a_longer_path() {
        let mut argument = Strings(strings("https://example.net/drop/secret/1"));
        argument.add_parent_urls();
        assert!(argument.0.is_superset(&strings("Post it to https://example.net/drop/")));
        assert!(argument.0.is_disjoint(&strings("https://example.net/about")));
    }

    #[test]
    fn ordinary_text_has_none() {
        let text = "On 2027-01-02 (2027-01-02T10:00:00Z) I paid 1999 for internationalisation. 5 stars @ home";
        assert_eq!(strings(text), BTreeSet::new());
    }

    #[test]
    fn collecting_stops_at_the_limit() {
        let text: String = (0..2 * MOST).map(|n| format!("user{n}@example.com ")).collect();
        assert_eq!(strings(&text).len(), MOST + 1);
    }
}
