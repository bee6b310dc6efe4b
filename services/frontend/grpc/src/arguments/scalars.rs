//! Single values, read by the type of their field.

use cloakroom_core::arguments::scalars::sole;
pub use cloakroom_core::arguments::scalars::{boolean, bytes, not_a_string};
use serde_json::Value;

use super::ArgumentError;
use crate::schema::types::{Encoding, Enum, Integer};

/// Past this, some JSON parser on the way may already have rounded the number.
const MAX_EXACT: f64 = ((1u64 << 53) - 1) as f64;

/// The integer's bits, as the wire carries them.
pub fn integer(kind: Integer, value: &Value) -> Result<u64, ArgumentError> {
    let number = match value {
        Value::Number(number) if let Some(small @ ..=0xffff_ffff) = number.as_u64() => {
            Some(small.into())
        }
        Value::Number(number) => match number.as_f64() {
            Some(number) if number.abs() > MAX_EXACT && kind.wide => {
                return Err(ArgumentError::new(
                    "is too large to be exact as a number; put it in quotes",
                ));
            }
            number => number.filter(|number| number.fract() == 0.0).map(|number| number as i128),
        },
        Value::String(text) => text.trim().strip_suffix(".0").unwrap_or(text.trim()).parse().ok(),
        _ => None,
    };
    let number = number.ok_or_else(|| ArgumentError::expected("an integer", value))?;
    let bits = if kind.wide { 64 } else { 32 };
    let (min, max): (i128, i128) =
        if kind.signed { (-1 << (bits - 1), (1 << (bits - 1)) - 1) } else { (0, (1 << bits) - 1) };
    if !(min..=max).contains(&number) {
        return Err(ArgumentError::expected(&format!("an integer from {min} to {max}"), value));
    }
    Ok(match kind.encoding {
        Encoding::Zigzag => ((number << 1) ^ (number >> 127)) as u64,
        Encoding::Varint | Encoding::Fixed => number as u64,
    })
}

pub fn double(value: &Value) -> Result<f64, ArgumentError> {
    match value.as_str().map(str::trim) {
        Some("NaN") => Some(f64::NAN),
        Some("Infinity") => Some(f64::INFINITY),
        Some("-Infinity") => Some(f64::NEG_INFINITY),
        Some(text) => text.parse().ok().filter(|number: &f64| number.is_finite()),
        None => value.as_f64(),
    }
    .ok_or_else(|| ArgumentError::expected("a number", value))
}

pub fn float(value: &Value) -> Result<f32, ArgumentError> {
    let number = double(value)?;
    if number.is_finite() && (number as f32).is_infinite() {
        return Err(ArgumentError::expected("a number within ±3.4e38", value));
    }
    Ok(number as f32)
}

/// By name, by number, or by a name that differs only in case or in lacking its prefix.
pub fn enumeration(of: &Enum, value: &Value) -> Result<i32, ArgumentError> {
    let text = value.as_str().unwrap_or_default().trim();
    let given = value.as_i64().or_else(|| text.parse().ok());
    let mut values = of.values.iter();
    let exact = values.find(|(name, number)| name == text || given == Some((*number).into()));
    let found = exact.or_else(|| {
        let prefix = heck::AsShoutySnakeCase(of.name.rsplit('.').next()?).to_string() + "_";
        sole(of.values.iter().filter(|(name, _)| {
            let short = name.strip_prefix(&prefix).unwrap_or(name);
            name.eq_ignore_ascii_case(text) || short.eq_ignore_ascii_case(text)
        }))
    });
    found.map(|(_, number)| *number).ok_or_else(|| {
        let names: Vec<_> = of.values.iter().map(|(name, _)| name.as_str()).collect();
        ArgumentError::not_among(&names, value)
    })
}
