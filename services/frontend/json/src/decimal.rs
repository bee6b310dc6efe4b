//! A JSON number of any length, compared without rounding.

use std::{cmp::Ordering, fmt};

/// A number with more zeros than this is written with an exponent.
const MAX_ZEROS: i64 = 40;

/// `digits` × 10^`exponent`. The digits have no zero at either end, so equal numbers are equal here.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Decimal {
    negative: bool,
    digits: String,
    exponent: i64,
}

/// Whether a JSON number is a short run of digits, which is already how a [`Decimal`] would write it.
pub fn is_digits(number: &str) -> bool {
    number.len() < 20 && number.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether a JSON number stays the same when it is read into 64 bits.
pub fn is_exact(number: &str) -> bool {
    is_digits(number)
        || number.parse().is_ok_and(|read| Decimal::of(&read) == Decimal::parse(number))
}

impl Decimal {
    /// Takes a `+` and leading zeros too, as a model may write them inside quotes.
    pub fn parse(text: &str) -> Option<Self> {
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let all = [whole, fraction].concat();
        if all.is_empty() || !all.bytes().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let zeros = all.len() - all.trim_end_matches('0').len();
        let exponent =
            i64::from(exponent.parse::<i32>().ok()?) + zeros as i64 - fraction.len() as i64;
        // Or what `Display` writes could not be read back.
        i32::try_from(exponent).ok()?;
        Some(match all.trim_matches('0') {
            "" => Self::default(),
            digits => Self { negative: text.starts_with('-'), digits: digits.into(), exponent },
        })
    }

    /// Whether [`Self::parse`] takes a JSON number. Only its exponent can be too long.
    pub fn fits(number: &str) -> bool {
        !number.contains(['e', 'E']) || Self::parse(number).is_some()
    }

    pub fn of(value: &serde_json::Value) -> Option<Self> {
        Self::parse(&value.as_number()?.to_string())
    }

    pub fn is_integer(&self) -> bool {
        self.exponent >= 0
    }

    /// `None` if `step` is zero, or has more digits than any that a schema can hold.
    pub fn is_multiple_of(&self, step: &Self) -> Option<bool> {
        let modulus = u128::from(step.digits.parse::<u64>().ok()?);
        let Ok(zeros) = usize::try_from(self.exponent - step.exponent) else {
            return Some(self.digits.is_empty());
        };
        // Zeros supply only factors of two and five, and the modulus has fewer than 64 of each.
        let digits = self.digits.bytes().chain(std::iter::repeat_n(b'0', zeros.min(64)));
        Some(digits.fold(0, |rest, digit| (rest * 10 + u128::from(digit - b'0')) % modulus) == 0)
    }

    /// How many digits come before the point.
    fn magnitude(&self) -> i64 {
        self.digits.len() as i64 + self.exponent
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        let sign = |of: &Self| if of.negative { -1 } else { i8::from(!of.digits.is_empty()) };
        let size = (self.magnitude(), &self.digits).cmp(&(other.magnitude(), &other.digits));
        sign(self).cmp(&sign(other)).then(if self.negative { size.reverse() } else { size })
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Stored hashes depend on this form.
impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { digits, exponent, .. } = self;
        let zeros = |count: i64| "0".repeat(count as usize);
        f.write_str(if self.negative { "-" } else { "" })?;
        match (*exponent, self.magnitude()) {
            _ if digits.is_empty() => f.write_str("0"),
            (0..=MAX_ZEROS, _) => write!(f, "{digits}{}", zeros(*exponent)),
            (..0, point @ 1..) => {
                let (whole, fraction) = digits.split_at(point as usize);
                write!(f, "{whole}.{fraction}")
            }
            (..0, point) if -point <= MAX_ZEROS => write!(f, "0.{}{digits}", zeros(-point)),
            _ => write!(f, "{digits}e{exponent}"),
        }
    }
}
