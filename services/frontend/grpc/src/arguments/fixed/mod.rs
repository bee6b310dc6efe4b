//! The arguments that the configuration fixes, outside an ordinary call.

use cloakroom_core::error::CallError;
use prost_reflect::MessageDescriptor;
use serde_json::{Map, Value};

use super::encoder::{Encoder, Zeros};
use crate::{schema::Shape, wire};

/// Says why a fixed value that `request` may hold cannot be sent.
pub fn check(shape: &Shape, request: &MessageDescriptor) -> Result<(), String> {
    let types = &shape.types;
    if !types.configured {
        return Ok(());
    }
    for message in types.within(request.full_name()) {
        let mut oneofs = Vec::new();
        for field in &message.fields {
            let Some(value) = &field.fixed else { continue };
            Encoder::new(types, Zeros::Tracked).fixed(field, value.root()).map_err(|error| {
                let error = CallError::from(error.at(&field.name).at(&message.name));
                format!("the `value` of {}", error.cause)
            })?;
            if field.oneof.is_some() && oneofs.contains(&field.oneof) {
                return Err(format!("two members of a oneof in `{}` have a `value`", message.name));
            }
            oneofs.push(field.oneof);
        }
    }
    Ok(())
}

/// A request with the fixed values and no other data, as a preview gets.
pub fn request(shape: &Shape) -> Result<Vec<u8>, CallError> {
    let message = Encoder::new(&shape.types, Zeros::Tracked).only_fixed(&shape.request.fields)?;
    Ok(if shape.request.wrapped { wire::unwrap(&message).to_vec() } else { message })
}

/// Suggestions depend on the other arguments, so there too the fixed ones replace the caller's.
pub fn context(shape: &Shape, mut given: Map<String, Value>) -> Map<String, Value> {
    given.retain(|name, _| !shape.withholds(name));
    given.extend(shape.request.fields.iter().filter_map(|field| {
        Some((field.name.clone(), field.fixed.as_ref()?.root().text().into()))
    }));
    given
}

#[cfg(test)]
mod tests;
