//! Reads a call's JSON arguments, the way models really send them, into the worker's request.

mod encoder;
pub mod fixed;
mod scalars;
#[cfg(test)]
mod tests;
mod well_known;

use std::borrow::Cow;

use cloakroom_core::{
    arguments::{ArgumentError, hosts, own},
    error::CallError,
    json::Document,
    operation::{Arguments, KEY_NAMES, KeySource},
};

use self::encoder::{Encoder, Zeros};
use crate::{schema::Shape, wire};

/// The canonical form, on which stored hashes depend, has fields in order of number, maps in order
/// of their encoded keys, lists of numbers packed, and implicit defaults left out.
pub fn read(shape: &Shape, json: &Document) -> Result<Arguments, CallError> {
    let json = without_extras(shape, json);
    let json = json.root();
    let takes_key = matches!(shape.key, KeySource::Argument { .. });
    let key_names = takes_key.then_some(KEY_NAMES);
    let ours = shape.loads.iter().map(own::handle_names).chain(key_names);

    let encode = |zeros, writes_fixed| {
        let mut encoder = Encoder::new(&shape.types, zeros);
        encoder.writes_fixed = writes_fixed;
        encoder.fields(&shape.request.fields, json, ours.clone())?;
        Ok::<_, ArgumentError>(encoder)
    };
    let whole = encode(Zeros::Tracked, true)?;
    let (met_zero, met_fixed, whole) = (whole.met_zero, whole.met_fixed, whole.finish());
    let given =
        |zeros, wanted: bool| wanted.then(|| encode(zeros, false).map(Encoder::finish)).transpose();

    let is_write = shape.key != KeySource::None;
    let without_fixed = given(Zeros::Tracked, is_write && met_fixed)?;
    let with_zeros = given(Zeros::All, is_write && met_zero)?;
    let stable_key = given(Zeros::None, shape.key == KeySource::Fields && (met_zero || met_fixed))?
        .map(|message| wire::select(&message, &shape.key_fields));
    let handles = own::handles(&shape.loads, json)?;

    let key = match shape.key {
        KeySource::Fields => Some(wire::select(&whole, &shape.key_fields)),
        KeySource::Argument { .. } => own::key(json)?.map(Into::into),
        KeySource::None => None,
    };
    let unwrapped = |message: Vec<u8>| {
        if shape.request.wrapped { wire::unwrap(&message).to_vec() } else { message }
    };
    let (canonical, with_fixed) = match without_fixed {
        Some(given) => (unwrapped(given), Some(unwrapped(whole))),
        None => (unwrapped(whole), None),
    };
    Ok(Arguments {
        canonical,
        with_fixed,
        with_zeros: with_zeros.map(unwrapped),
        handles,
        key,
        stable_key,
    })
}

/// Adds `arguments` to a request. The key goes too, if the service has a field for it.
pub fn write(shape: &Shape, arguments: &Arguments, message: &mut Vec<u8>) {
    message.extend_from_slice(arguments.with_fixed.as_ref().unwrap_or(&arguments.canonical));
    if let (Some(field), Some(key)) = (&shape.own_key, &arguments.key) {
        prost::encoding::bytes::encode(field.number, key, message);
    }
}

fn without_extras<'a>(shape: &Shape, json: &'a Document) -> Cow<'a, Document> {
    let has = |name: &str| json.root().get(name).is_some();
    let is_argument = |name: &str| {
        let mut open = shape.request.fields.iter().filter(|field| !field.withheld);
        open.any(|field| {
            let is_alias = field.json_name == name && !has(&field.name);
            field.name == name || (is_alias && hosts::may_be_alias(name))
        })
    };
    let mut extras = hosts::extras(has);
    extras.retain(|extra| !is_argument(extra));
    if extras.is_empty() { Cow::Borrowed(json) } else { Cow::Owned(json.without(&extras)) }
}
