//! What the server offers: `server/discover` and the four lists.

use std::time::Duration;

use super::{
    fault::Fault,
    json::Json,
    message::Params,
    response::{Responder, Response},
    results::cache_hints,
    revision::Revision,
};
use crate::{
    auth::Caller,
    catalog::{Catalog, List},
};

/// How long a client that does not listen for changes may keep a list.
const LIST_TTL: Duration = Duration::from_secs(60);

/// The same whatever the catalog holds now, since a worker may join at any time.
pub fn capabilities(json: &mut Json, revision: Revision) {
    json.key("capabilities").object(|json| {
        json.key("tools").raw(r#"{"listChanged":true}"#);
        json.key("resources").raw(r#"{"listChanged":true,"subscribe":true}"#);
        json.key("prompts").raw(r#"{"listChanged":true}"#);
        json.key("completions").raw("{}");
        json.key("logging").raw("{}");
        if !revision.is_legacy() {
            json.key("extensions").raw(r#"{"io.modelcontextprotocol/tasks":{}}"#);
        }
    });
}

pub fn discover(responder: &Responder) -> Response {
    responder.complete(|json| {
        json.put("supportedVersions", &Revision::ALL.map(Revision::name));
        capabilities(json, responder.revision);
        cache_hints(json, LIST_TTL, responder.revision);
    })
}

pub fn list(
    catalog: &Catalog,
    list: List,
    caller: &Caller,
    params: &Params<'_>,
    responder: &Responder,
) -> Result<Response, Fault> {
    if params.cursor.as_deref().is_some_and(|cursor| !cursor.is_empty()) {
        return Err(Fault::invalid_params("Unknown cursor: every list comes in one page."));
    }
    let name = match list {
        List::Tools => "tools",
        List::Resources => "resources",
        List::ResourceTemplates => "resourceTemplates",
        List::Prompts => "prompts",
    };
    let items = catalog.list(list, caller);
    let members = |json: &mut Json| {
        json.key(name).raw(&items);
        cache_hints(json, LIST_TTL, responder.revision);
    };
    Ok(responder.result("complete", items.len(), members, |_| {}))
}
