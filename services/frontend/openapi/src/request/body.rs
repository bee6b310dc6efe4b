//! A request's body, in the format that its operation takes.

use std::borrow::Cow;

use cloakroom_core::arguments::ArgumentError;
use cloakroom_json::{Json, Members};

use super::{
    Written,
    escape::Escape,
    file::File,
    multipart,
    style::{Styled, check_names, plain},
};
use crate::model::{Body, FormField, Format, Source, Style};

/// The media type and the bytes. `None` if there is no body to send.
pub fn write(body: Option<&Body>, arguments: &Json) -> Written<Option<(String, Vec<u8>)>> {
    let Some(body) = body else { return Ok(None) };
    let is_object = !matches!(body.format, Format::Text | Format::Binary);
    let empty = (body.required && is_object).then(|| Cow::Owned(Json::Object(Members::new())));
    let written = given(body, arguments).or(empty).map(|value| encode(body, &value)).transpose();
    written.map_err(|error| match &body.source {
        Source::Argument(name) => error.at(name),
        Source::Members => error,
    })
}

/// What the arguments hold of the body.
pub fn given<'a>(body: &Body, arguments: &'a Json) -> Option<Cow<'a, Json>> {
    match (&body.source, arguments) {
        (Source::Argument(name), _) => arguments.get(name).map(Cow::Borrowed),
        (Source::Members, Json::Object(all)) => {
            let members = all.iter().filter(|(name, _)| body.members.contains(name));
            match members.clone().count() {
                0 => None,
                count if count == all.len() => Some(Cow::Borrowed(arguments)),
                _ => {
                    let members = members.map(|(name, value)| (name.clone(), value.clone()));
                    Some(Cow::Owned(Json::Object(members.collect())))
                }
            }
        }
        _ => None,
    }
}

fn encode(body: &Body, value: &Json) -> Written<(String, Vec<u8>)> {
    let media_type = body.media_type.clone();
    if matches!(body.format, Format::Form(_) | Format::Multipart(_)) {
        check_names(value)?;
    }
    match (&body.format, value) {
        (Format::Json, _) => Ok((media_type, value.to_string().into())),
        (Format::Text, _) => Ok((media_type, plain(value).unwrap_or_default().as_bytes().into())),
        (Format::Binary, _) => {
            let file = File::read(value)?;
            Ok((file.media_type.map_or(media_type, str::to_owned), file.content))
        }
        (Format::Form(fields), Json::Object(members)) => {
            Ok((media_type, form(fields, members)?.into()))
        }
        (Format::Multipart(parts), Json::Object(members)) => {
            multipart::write(&media_type, parts, members)
        }
        _ => Err(ArgumentError::expected("an object", &value.brief())),
    }
}

fn form(fields: &[FormField], members: &Members) -> Written<String> {
    let mut pairs = Vec::new();
    for (name, value) in members {
        let (style, explode, reserved) = match fields.iter().find(|field| field.name == *name) {
            Some(field) => (field.style, field.explode, field.allow_reserved),
            // The specification's default for an object that is given no style.
            None if matches!(value, Json::Object(_)) => (Style::Json, false, false),
            None => (Style::Form, true, false),
        };
        let escape = if reserved { Escape::Reserved } else { Escape::Strict };
        let written = Styled { name, style, explode, escape }.pairs(value);
        pairs.extend(written.map_err(|error| error.at(name))?);
    }
    Ok(pairs.join("&"))
}
