//! Clients on 2025-03-26, 2025-06-18 and 2025-11-25, with no sticky sessions.
//!
//! What they say once, at `initialize`, comes back in the session id. What they say later, and
//! any answer or cancellation, passes between frontends through the store.

mod batch;
mod cancellation;
mod mailbox;
mod preferences;
mod questions;
mod rounds;
mod session;
mod stream;

use std::sync::Arc;

use self::preferences::Edit;
pub use self::stream::stream;
pub(super) use self::{
    batch::batch, cancellation::cancel, questions::answer, rounds::call, session::Session,
};
use super::{
    Arrival, Dispatcher, changes,
    client::Terms,
    exchange::Exchange,
    fault::Fault,
    lists,
    message::{Params, required},
    response::{Responder, Response, SERVER_INFO},
    revision::Revision,
};

/// The methods that only the older revisions have.
pub(super) fn route(
    dispatcher: &Arc<Dispatcher>,
    arrival: &Arrival<'_>,
    terms: Terms,
    method: &str,
    params: &Params<'_>,
    responder: Responder,
) -> Result<Exchange, Fault> {
    let uri = || required(params.uri.as_deref(), "uri");
    let edit = match method {
        "initialize" => return Ok(initialize(dispatcher, arrival, params, &responder)?.into()),
        "ping" => return Ok(responder.complete(|_| {}).into()),
        "logging/setLevel" => Edit::LogLevel(required(params.level, "level")?),
        "resources/subscribe" => {
            let uri = uri()?;
            changes::channels(&dispatcher.frontend, arrival.caller, uri).map_err(|error| {
                Fault::rejection(&error, terms.revision, None)
                    .unwrap_or_else(|| Fault::failure(&error, None).reading(uri, terms.revision))
            })?;
            Edit::Subscribe(uri.to_owned())
        }
        "resources/unsubscribe" => Edit::Unsubscribe(uri()?.to_owned()),
        _ => return Err(Fault::method_not_found(method, terms.revision)),
    };
    let session = terms.required_session()?;
    let (dispatcher, caller) = (dispatcher.clone(), arrival.caller.clone());
    Ok(Exchange::quiet(async move {
        Some(match edit.apply(&dispatcher.frontend, &caller.principal, &session).await {
            Ok(()) => responder.complete(|_| {}),
            Err(error) => responder.fault(Fault::failure(&error, None)),
        })
    }))
}

fn initialize(
    dispatcher: &Dispatcher,
    arrival: &Arrival<'_>,
    params: &Params<'_>,
    responder: &Responder,
) -> Result<Response, Fault> {
    let offered = Revision::named(required(params.protocol_version.as_deref(), "protocolVersion")?);
    let revision = offered.filter(|offered| offered.is_legacy()).unwrap_or(Revision::November2025);
    let session = Session::new(revision, params.capabilities.unwrap_or_default().abilities());
    let response = responder.complete(|json| {
        json.put("protocolVersion", revision.name());
        lists::capabilities(json, revision);
        json.key("serverInfo").raw(SERVER_INFO);
    });
    let id = session.seal(&dispatcher.frontend.keys, &arrival.caller.principal);
    Ok(Response { session_id: Some(id), ..response })
}
