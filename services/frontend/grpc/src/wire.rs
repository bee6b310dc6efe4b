//! Protobuf's wire format, one field at a time.

use cloakroom_core::error::CallError;
use prost::{
    DecodeError,
    encoding::{WireType, decode_key, decode_varint, encode_key, encode_varint},
};

/// The most that a `google.protobuf.Duration` may hold: 10,000 years.
pub const MAX_DURATION_SECONDS: u64 = 315_576_000_000;

/// Why a reply cannot be shown. It never quotes the reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("does not match its descriptors")]
    Malformed,
    #[error("is nested too deeply")]
    TooDeep,
    #[error("is too large as JSON")]
    TooLarge,
    #[error("has handle state inside an Any")]
    HandleInAny,
}

impl From<DecodeError> for Unreadable {
    fn from(_: DecodeError) -> Self {
        Self::Malformed
    }
}

impl From<Unreadable> for CallError {
    fn from(why: Unreadable) -> Self {
        Self::internal(format!("The call ran, but the worker's reply {why}."))
    }
}

/// One occurrence of a field.
#[derive(Clone, Copy)]
pub struct WireField<'a> {
    pub number: u32,
    pub wire_type: WireType,
    /// Without its tag, length or end of group.
    pub payload: &'a [u8],
}

impl<'a> WireField<'a> {
    /// Takes the first record off `bytes`.
    #[inline]
    pub fn take(bytes: &mut &'a [u8]) -> Result<Self, Unreadable> {
        let (number, wire_type) = decode_key(bytes)?;
        Ok(Self { number, wire_type, payload: take_payload(wire_type, bytes)? })
    }
}

#[inline]
pub fn take_payload<'a>(wire_type: WireType, bytes: &mut &'a [u8]) -> Result<&'a [u8], Unreadable> {
    let length = match wire_type {
        WireType::Varint => 1 + bytes.iter().take_while(|&&byte| byte >= 0x80).count(),
        WireType::ThirtyTwoBit => 4,
        WireType::SixtyFourBit => 8,
        WireType::LengthDelimited => decode_varint(bytes)?.try_into().unwrap_or(usize::MAX),
        WireType::StartGroup => return take_group(bytes),
        WireType::EndGroup => return Err(Unreadable::Malformed),
    };
    bytes.split_off(..length).ok_or(Unreadable::Malformed)
}

fn take_group<'a>(bytes: &mut &'a [u8]) -> Result<&'a [u8], Unreadable> {
    let whole = *bytes;
    let mut open = 1usize;
    loop {
        let length = whole.len() - bytes.len();
        match decode_key(bytes)?.1 {
            WireType::StartGroup => open += 1,
            WireType::EndGroup if open == 1 => return Ok(&whole[..length]),
            WireType::EndGroup => open -= 1,
            other => _ = take_payload(other, bytes)?,
        }
    }
}

/// The bits of a number. An empty payload is the default, zero.
pub fn bits(wire_type: WireType, mut payload: &[u8]) -> Result<u64, Unreadable> {
    if wire_type == WireType::Varint && !payload.is_empty() {
        return Ok(decode_varint(&mut payload)?);
    }
    Ok(payload.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
}

/// The records of a well-formed `message` that have one of `numbers`.
pub fn select(mut message: &[u8], numbers: &[u32]) -> Vec<u8> {
    let mut selected = Vec::new();
    while !message.is_empty() {
        let before = message;
        let Ok(record) = WireField::take(&mut message) else { break };
        if numbers.contains(&record.number) {
            selected.extend_from_slice(&before[..before.len() - message.len()]);
        }
    }
    selected
}

/// Makes `message` field 1 of another.
pub fn wrap(message: &[u8]) -> Vec<u8> {
    let mut wrapped = Vec::new();
    encode_key(1, WireType::LengthDelimited, &mut wrapped);
    encode_varint(message.len() as u64, &mut wrapped);
    wrapped.extend_from_slice(message);
    wrapped
}

/// The inverse of [`wrap`]. An absent field is an empty message.
pub fn unwrap(mut wrapped: &[u8]) -> &[u8] {
    WireField::take(&mut wrapped).map_or(&[], |record| record.payload)
}
