//! Which of a reply's headers a model is shown.

use cloakroom_upstream::init::sounds_secret;
use http::{HeaderMap, Method};

use crate::model::Route;

/// They say where to go next.
const LEADING: [&str; 5] =
    ["content-range", "link", "location", "operation-location", "retry-after"];
/// Each service has its own names for paging, and few documents declare them.
const PAGING_WORDS: [&str; 11] = [
    "continuation",
    "cursor",
    "hasmore",
    "marker",
    "more",
    "next",
    "page",
    "pages",
    "pagination",
    "perpage",
    "total",
];
/// The other words that the names of such headers are made of.
const PLAIN_WORDS: &str = "x count current first has id items last limit number of offset per prev \
    previous records results size token url";
/// What a HEAD request is made to learn.
const OF_HEAD: [&str; 4] = ["content-length", "content-type", "etag", "last-modified"];
/// Even where a document declares them, these are for the client that made the request.
const TRANSPORT: [&str; 9] = [
    "access-control-",
    "authorization",
    "cache-control",
    "connection",
    "content-",
    "date",
    "server",
    "set-cookie",
    "www-authenticate",
];

pub fn shown<'a>(headers: &'a HeaderMap, route: &Route) -> impl Iterator<Item = (&'a str, String)> {
    headers.keys().map(|name| name.as_str()).filter(|name| is_shown(name, route)).map(|name| {
        let values =
            headers.get_all(name).iter().map(|one| String::from_utf8_lossy(one.as_bytes()));
        (name, Vec::from_iter(values).join(", "))
    })
}

/// Whether a header is shown whose name is the service's own text. Where users can name headers, as
/// for an object in a store, that can carry an instruction.
pub fn has_free_name(headers: &HeaderMap, route: &Route) -> bool {
    let is_plain =
        |word| PAGING_WORDS.contains(&word) || PLAIN_WORDS.split(' ').any(|plain| plain == word);
    let mut shown = headers.keys().map(|name| name.as_str()).filter(|name| is_shown(name, route));
    shown.any(|name| {
        !(LEADING.contains(&name)
            || OF_HEAD.contains(&name)
            || route.replies.headers.iter().any(|declared| declared == name)
            || name.split(['-', '_']).all(is_plain))
    })
}

fn is_shown(name: &str, route: &Route) -> bool {
    let is_declared = || {
        route.replies.headers.iter().any(|declared| declared == name)
            && !TRANSPORT.iter().any(|start| name.starts_with(start))
            && !sounds_secret(&name.replace('-', "_"))
    };
    LEADING.contains(&name)
        || name.split(['-', '_']).any(|word| PAGING_WORDS.contains(&word))
        || (route.method == Method::HEAD && OF_HEAD.contains(&name))
        || is_declared()
}
