//! Looks through JSON text without building its tree, which can take a hundred times the memory.

use std::{borrow::Cow, iter, ops::Range};

use memchr::memchr2;

/// The most that we build a tree of, for one request.
pub const MAX_VALUES: usize = 500_000;

/// Roughly what one value takes in a tree.
pub const VALUE_BYTES: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lexeme {
    Open,
    Close,
    PlainString,
    EscapedString,
    /// A number, `true`, `false` or `null`.
    Literal,
}

/// How many values and keys `json` holds. Of malformed text, no fewer than a parser would build.
pub fn count_values(json: &[u8]) -> usize {
    values(json).count()
}

/// No less than [`count_values`] of well-formed text, and far quicker. Every value but the first
/// follows a mark that this counts, but so may a word in a string.
fn most_values(json: &[u8]) -> usize {
    // Sums that fit a byte, with no branch, are what the compiler turns into vector instructions.
    let is_mark = |byte: u8| (byte == b',') | (byte == b':') | (byte == b'[') | (byte == b'{');
    let marks = |chunk: &[u8]| chunk.iter().map(|&byte| u8::from(is_mark(byte))).sum::<u8>();
    1 + json.chunks(128).map(|chunk| usize::from(marks(chunk))).sum::<usize>()
}

/// [`count_values`] if there are few, as in a request that is mostly one long text. Otherwise a
/// bound on how many a request may turn out to hold.
pub fn estimate_values(json: &[u8]) -> usize {
    const FEW: usize = 4096;
    match values(json).take(FEW).count() {
        FEW => most_values(json).min(MAX_VALUES),
        few => few,
    }
}

fn values(json: &[u8]) -> impl Iterator {
    lex(json).filter(|(lexeme, _)| *lexeme != Lexeme::Close)
}

pub fn has_too_many_values(json: &str) -> bool {
    let json = json.as_bytes();
    json.len() > MAX_VALUES && most_values(json) > MAX_VALUES && count_values(json) > MAX_VALUES
}

/// Every key, string and number in well-formed `json`, with escapes undone.
pub fn texts(json: &str) -> impl Iterator<Item = Cow<'_, str>> {
    lex(json.as_bytes()).filter_map(|(lexeme, span)| match lexeme {
        Lexeme::PlainString => Some(json[span.start + 1..span.end - 1].into()),
        Lexeme::EscapedString => unquote(&json[span]),
        Lexeme::Literal if matches!(json.as_bytes()[span.start], b'-' | b'0'..=b'9') => {
            Some(json[span].into())
        }
        Lexeme::Literal | Lexeme::Open | Lexeme::Close => None,
    })
}

/// Where each number is that is written as an integer.
pub fn integers(json: &str) -> impl Iterator<Item = Range<usize>> {
    let is_integer = |text: &[u8]| text.iter().all(|byte| matches!(byte, b'-' | b'0'..=b'9'));
    let json = json.as_bytes();
    lex(json).map(|(_, span)| span).filter(move |span| is_integer(&json[span.clone()]))
}

/// The items of a well-formed list, or an object's keys and values in turn, each as it is written.
pub fn children(json: &str) -> impl Iterator<Item = &str> {
    let mut rest = json.strip_prefix(['[', '{']).unwrap_or_default();
    iter::from_fn(move || {
        let (lexeme, span) = lex(rest.as_bytes()).next()?;
        let child = match lexeme {
            Lexeme::Close => return None,
            Lexeme::Open => container(&rest[span.start..]),
            _ => &rest[span.clone()],
        };
        rest = &rest[span.start + child.len()..];
        Some(child)
    })
}

/// Each string, literal and bracket of `json`, and where it is.
#[inline]
pub fn lex(json: &[u8]) -> impl Iterator<Item = (Lexeme, Range<usize>)> {
    let separates = |byte: &u8| matches!(byte, b',' | b':' | ..=b' ');
    let mut end = 0;
    iter::from_fn(move || {
        let start = end + json[end..].iter().position(|byte| !separates(byte))?;
        let rest = &json[start..];
        let (lexeme, length) = match rest[0] {
            b'[' | b'{' => (Lexeme::Open, 1),
            b']' | b'}' => (Lexeme::Close, 1),
            b'"' => string(rest),
            _ => {
                let ends = |byte: &u8| separates(byte) || matches!(byte, b']' | b'}');
                (Lexeme::Literal, rest.iter().position(ends).unwrap_or(rest.len()))
            }
        };
        end = start + length;
        Some((lexeme, start..end))
    })
}

/// The list or object that `json` begins with.
pub fn container(json: &str) -> &str {
    let mut depth = 0;
    let last = lex(json.as_bytes()).find(|(lexeme, _)| {
        depth += i64::from(*lexeme == Lexeme::Open) - i64::from(*lexeme == Lexeme::Close);
        depth == 0
    });
    last.map_or(json, |(_, span)| &json[..span.end])
}

/// The text of a JSON string.
pub fn unquote(json: &str) -> Option<Cow<'_, str>> {
    match json.strip_prefix('"')?.strip_suffix('"')? {
        escaped if escaped.contains('\\') => serde_json::from_str(json).ok(),
        plain => Some(plain.into()),
    }
}

/// The string that `json` begins with, and its length.
#[inline]
fn string(json: &[u8]) -> (Lexeme, usize) {
    let (mut lexeme, mut at) = (Lexeme::PlainString, 1);
    while let Some(offset) = json.get(at..).and_then(quote_or_backslash) {
        if json[at + offset] == b'"' {
            return (lexeme, at + offset + 1);
        }
        (lexeme, at) = (Lexeme::EscapedString, at + offset + 2);
    }
    (Lexeme::EscapedString, json.len())
}

/// Most strings end within a few bytes, sooner than a vector search can start.
#[inline]
fn quote_or_backslash(text: &[u8]) -> Option<usize> {
    const ONES: u128 = u128::MAX / 0xff;
    let found = text.first_chunk().map_or(0, |&start| {
        let zeros = |word: u128| word.wrapping_sub(ONES) & !word & (ONES << 7);
        let word = u128::from_le_bytes(start);
        zeros(word ^ (ONES * u128::from(b'"'))) | zeros(word ^ (ONES * u128::from(b'\\')))
    });
    if found == 0 { memchr2(b'"', b'\\', text) } else { Some(found.trailing_zeros() as usize / 8) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const JSON: &str = r#"{"a": [-1.5e3, true, null, {}], "b,[\"": "\\", "\u00e9": "{1, 2}"}"#;

    #[test]
    fn what_is_inside_a_string_is_not_counted() {
        assert_eq!(count_values(JSON.as_bytes()), 11);
        assert!(most_values(JSON.as_bytes()) >= 11);
        assert_eq!(count_values(br#"[0, "cut short\"#), 3);
    }

    #[test]
    fn a_string_of_any_length_ends_at_its_own_quote() {
        for (length, tail) in (0..40).flat_map(|length| ["", r#"\""#, r"\\"].map(|it| (length, it)))
        {
            let string = format!(r#""{}{tail}""#, "#".repeat(length));
            let json = format!(r#"[{string},"and then enough to fill a word"]"#);
            assert_eq!(children(&json).next(), Some(&*string));
        }
    }

    #[test]
    fn texts_are_keys_strings_and_numbers_without_escapes() {
        assert_eq!(Vec::from_iter(texts(JSON)), ["a", "-1.5e3", "b,[\"", "\\", "é", "{1, 2}"]);
    }

    #[test]
    fn children_are_whole_whatever_their_strings_hold() {
        let members = [r#""a""#, "[-1.5e3, true, null, {}]", r#""b,[\"""#, r#""\\""#];
        assert_eq!(Vec::from_iter(children(JSON).take(4)), members);
        assert_eq!(Vec::from_iter(children(r#"[["]\"]",{}],7]"#)), [r#"["]\"]",{}]"#, "7"]);
        assert_eq!(children("{}").count(), 0);
    }

    #[test]
    fn punctuation_inside_a_string_does_not_make_too_many_values() {
        let zeros = format!("[{}0]", "0,".repeat(MAX_VALUES - 1));
        assert!(has_too_many_values(&zeros));
        assert!(!has_too_many_values(&zeros.replacen("0,", "", 1)));
        assert!(!has_too_many_values(&format!("\"{zeros}\"")));
        assert_eq!(estimate_values(format!("\"{zeros}\"").as_bytes()), 1);
        assert_eq!(estimate_values(zeros.as_bytes()), MAX_VALUES);
    }
}
