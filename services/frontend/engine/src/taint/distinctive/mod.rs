//! Finds the strings that say where something goes: e-mail addresses, URLs and account numbers.
//!
//! They are put in a normal form, so that a model's small changes to one do not hide it.
//! Stored marks are hashes of these forms, so a text must keep yielding every form that it does.

mod ipv6;
mod links;
mod numbers;
mod readings;
#[cfg(test)]
mod tests;
mod urls;

use std::{borrow::Cow, collections::BTreeSet, sync::LazyLock};

use icu_normalizer::ComposingNormalizerBorrowed;
use regex::Regex;

pub use self::urls::{holds_url, might_be_url};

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
        if is_only_words(text) {
            return;
        }
        if !text.is_ascii() && text.contains(INVISIBLE) {
            return self.add_from(&text.replace(INVISIBLE, ""));
        }
        self.add_with_ipv6(text);
        // Full-width digits and signs are ordinary in Chinese and Japanese, and models copy them as ASCII.
        if !text.is_ascii()
            && let Cow::Owned(normal) = ComposingNormalizerBorrowed::new_nfkc().normalize(text)
        {
            self.add_with_ipv6(&normal);
        }
    }

    fn add_with_ipv6(&mut self, text: &str) {
        self.add_readings(text);
        for link in ipv6::as_links(text) {
            if self.are_too_many() {
                return;
            }
            self.add_readings(&link);
        }
    }

    fn add_readings(&mut self, text: &str) {
        self.add_matches(text);
        if !readings::are_worthwhile(text) {
            return;
        }
        for reading in readings::of(text) {
            if reading != text {
                self.add_matches(&reading);
            }
            self.add(numbers::ibans(&reading).flat_map(|iban| word_forms(&iban)));
            self.add(numbers::dotted(&reading));
            self.add(links::without_scheme(&reading).flat_map(address_forms));
        }
    }

    fn add_matches(&mut self, text: &str) {
        if text.contains('@') {
            self.add(EMAIL.find_iter(text).flat_map(|email| address_forms(email.as_str())));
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
                self.add(address_forms(url.as_str()));
            } else if let Some(digits) = found.name("digits") {
                self.add(numbers::in_run(digits.as_str()));
            } else if let Some(word) = found.name("word") {
                self.add(word_forms(word.as_str()));
            }
        }
    }

    fn add(&mut self, strings: impl IntoIterator<Item = String>) {
        let mut strings = strings.into_iter();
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

/// True of most names and values, which one pass shows to hold nothing: an address has a dot or a
/// colon, and an account has eight digits or is a long word with a digit.
fn is_only_words(text: &str) -> bool {
    let (mut digits, mut word, mut longest) = (0, 0, 0);
    for byte in text.bytes() {
        if matches!(byte, b'.' | b':' | 0x80..) {
            return false;
        }
        digits += usize::from(byte.is_ascii_digit());
        word = if byte.is_ascii_alphanumeric() || byte == b'_' { word + 1 } else { 0 };
        longest = longest.max(word);
    }
    digits == 0 || digits < 8 && longest < 16
}

/// False only if `PATTERN` finds nothing to keep in `text`.
fn could_hold_any(text: &str) -> bool {
    let digits = || text.bytes().filter(u8::is_ascii_digit).count();
    text.len() >= 16 || text.contains(['.', '/']) || digits() >= 8
}

/// A `_` or `-` at either end may be part of the address, or markup around it.
fn address_forms(text: &str) -> impl Iterator<Item = String> {
    let whole = text.trim_matches(['.', ',', ';', ':', '!', '/']);
    let bare = whole.trim_matches(|c: char| c.is_ascii_punctuation());
    let bare = Some(bare).filter(|bare| !bare.is_empty() && *bare != whole);
    // A dot after the host does not change where a URL leads.
    let undotted = whole.split_once('/').and_then(|(host, path)| {
        Some(format!("{}/{path}", host.strip_suffix('.')?).to_lowercase())
    });
    [whole].into_iter().chain(bare).map(str::to_lowercase).chain(undotted)
}

/// An account number is one word or groups of digits, as it happens to be written.
fn word_forms(word: &str) -> Vec<String> {
    let whole = word.contains(|c: char| c.is_ascii_digit()).then(|| word.to_ascii_lowercase());
    DIGITS.find_iter(word).map(|digits| digits.as_str().to_owned()).chain(whole).collect()
}
