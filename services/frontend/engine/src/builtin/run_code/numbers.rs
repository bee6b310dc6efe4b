//! Integers that JavaScript would round, so that an id would name something else.

use std::ops::Range;

use cloakroom_core::json::text::integers;

const MAX_EXACT: u64 = (1 << 53) - 1;

/// Makes strings of them, which an argument that is an integer takes back.
pub fn quote_inexact(json: String) -> String {
    let (mut quoted, mut copied) = (String::new(), 0);
    for span in inexact(&json) {
        quoted.extend([&json[copied..span.start], "\"", &json[span.clone()], "\""]);
        copied = span.end;
    }
    if copied == 0 { json } else { quoted + &json[copied..] }
}

pub fn has_inexact(json: &str) -> bool {
    inexact(json).next().is_some()
}

fn inexact(json: &str) -> impl Iterator<Item = Range<usize>> {
    integers(json).filter(|span| {
        let digits = json[span.clone()].trim_start_matches('-');
        !digits.parse::<u64>().is_ok_and(|number| number <= MAX_EXACT)
    })
}
