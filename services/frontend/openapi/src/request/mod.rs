//! A call's arguments as an HTTP request. Whatever a model writes stays inside its parameter.

mod body;
mod escape;
mod file;
mod multipart;
mod names;
mod path;
mod rivals;
mod style;
#[cfg(test)]
mod tests;

use cloakroom_core::arguments::ArgumentError;
use cloakroom_json::Json;
use http::{
    HeaderMap, HeaderName, HeaderValue, Method,
    header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE, COOKIE},
    uri::PathAndQuery,
};

pub use self::style::Styled;
use crate::model::{Location, Route, Surroundings};

type Written<T> = Result<T, ArgumentError>;

/// Refuses arguments that cannot be written, or that would reach past their own parameters.
pub fn check(route: &Route, surroundings: &Surroundings, arguments: &Json) -> Written<()> {
    Message::new(route, "", arguments)?;
    rivals::check(route, &surroundings.operations, arguments)?;
    names::check(route, &surroundings.credentials, arguments)
}

pub struct Message {
    pub target: PathAndQuery,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Message {
    /// `base` comes before the route's path. `arguments` have passed [`check`].
    pub fn new(route: &Route, base: &str, arguments: &Json) -> Written<Self> {
        let mut target = base.trim_end_matches('/').to_owned() + &path::fill(route, arguments)?;
        let mut query =
            Vec::from_iter(Some(escape::literal(&route.fixed_query)).filter(|q| !q.is_empty()));
        let (mut headers, mut cookies) = (HeaderMap::new(), Vec::new());
        for parameter in &route.parameters {
            let Some(value) = arguments.get(&parameter.argument) else { continue };
            let styled = Styled::of(parameter);
            let written = match parameter.location {
                Location::Path => Ok(()),
                Location::Query => styled.pairs(value).map(|pairs| query.extend(pairs)),
                Location::Cookie => styled.pairs(value).map(|pairs| cookies.extend(pairs)),
                Location::Header => header(&styled, value).map(|header| headers.extend(header)),
            };
            written.map_err(|error| error.at(&parameter.argument))?;
        }
        if !query.is_empty() {
            target = format!("{target}?{}", query.join("&"));
        }
        let too_long = |_| ArgumentError::new("makes a URL that is too long; send less");
        let target = PathAndQuery::try_from(target).map_err(too_long)?;

        let (media_type, body) = body::write(route.body.as_ref(), arguments)?.unwrap_or_default();
        let texts = [
            (COOKIE, &cookies.join("; ")),
            (ACCEPT, &route.replies.accept),
            (CONTENT_TYPE, &media_type),
        ];
        for (name, text) in texts.into_iter().filter(|(_, text)| !text.is_empty()) {
            headers.insert(name, header_value(text)?);
        }
        // Some servers answer 411 without it.
        if body.is_empty() && matches!(route.method, Method::POST | Method::PUT | Method::PATCH) {
            headers.insert(CONTENT_LENGTH, 0.into());
        }
        Ok(Self { target, headers, body })
    }
}

fn header(styled: &Styled<'_>, value: &Json) -> Written<Option<(HeaderName, HeaderValue)>> {
    let (Some(text), Ok(name)) = (styled.text(value)?, styled.name.parse()) else {
        return Ok(None);
    };
    // The service would drop it, and so get another value than a rule or a person saw.
    if text.trim_matches([' ', '\t']) != text {
        return Err(ArgumentError::new("goes in a header, so it cannot begin or end with a space"));
    }
    Ok(Some((name, header_value(&text)?)))
}

fn header_value(text: &str) -> Written<HeaderValue> {
    HeaderValue::try_from(text).map_err(|_| {
        ArgumentError::new(
            "goes in a header, so it cannot hold a line break or a control character",
        )
    })
}
