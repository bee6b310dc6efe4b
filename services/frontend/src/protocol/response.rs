//! The envelope of a response, and what its transport should know about it.

use http::StatusCode;
use serde_json::value::RawValue;

use super::{fault::Fault, json::Json, message::is_id, revision::Revision};
use crate::error::CallError;

pub const SERVER_INFO: &str =
    concat!(r#"{"name":"cloakroom","version":""#, env!("CARGO_PKG_VERSION"), r#""}"#);

/// The last word on a message. stdio uses only the body.
pub struct Response {
    pub status: StatusCode,
    /// JSON, or empty if the message was not a request.
    pub body: Vec<u8>,
    /// For a 403, the scopes to ask for.
    pub scopes: Vec<String>,
    /// The session that `initialize` began.
    pub session_id: Option<String>,
}

impl Response {
    pub(super) fn new(status: StatusCode, body: Vec<u8>) -> Self {
        Self { status, body, scopes: Vec::new(), session_id: None }
    }

    pub(super) fn accepted() -> Self {
        Self::new(StatusCode::ACCEPTED, Vec::new())
    }

    /// For a message that has no response, but whose sender must learn if it was not taken.
    pub(super) fn receipt(taken: Result<(), CallError>) -> Self {
        taken.map_or_else(|error| Fault::unavailable(&error).into(), |()| Self::accepted())
    }
}

/// An error that answers no request in particular.
impl From<Fault> for Response {
    fn from(fault: Fault) -> Self {
        Responder::unversioned(None).fault(fault)
    }
}

/// Answers one request, in its revision's wording.
#[derive(Clone)]
pub struct Responder {
    /// As the client wrote it.
    pub id: Box<str>,
    pub revision: Revision,
}

impl Responder {
    pub fn new(id: &RawValue, revision: Revision) -> Self {
        Self { id: id.get().into(), revision }
    }

    /// For errors found before the revision is known, whose envelope is the same in all.
    pub fn unversioned(id: Option<&RawValue>) -> Self {
        let id = id.filter(|id| is_id(id)).unwrap_or(RawValue::NULL);
        Self::new(id, Revision::July2026)
    }

    pub fn fault(&self, fault: Fault) -> Response {
        let body = Json::message(0, |json| {
            if &*self.id != RawValue::NULL.get() {
                json.key("id").raw(&self.id);
            }
            fault.write(json);
        });
        Response { scopes: fault.scopes, ..Response::new(fault.status, body) }
    }

    pub fn complete(&self, members: impl FnOnce(&mut Json)) -> Response {
        self.result("complete", 0, members, |_| {})
    }

    /// `size` estimates the members' bytes. `meta` adds to `_meta`.
    pub fn result(
        &self,
        result_type: &str,
        size: usize,
        members: impl FnOnce(&mut Json),
        meta: impl FnOnce(&mut Json),
    ) -> Response {
        let modern = !self.revision.is_legacy();
        let body = Json::message(size, |json| {
            json.key("id").raw(&self.id);
            json.key("result").object(|json| {
                if modern {
                    json.put("resultType", result_type);
                }
                members(json);
                json.object_unless_empty("_meta", |json| {
                    if modern {
                        json.key("io.modelcontextprotocol/serverInfo").raw(SERVER_INFO);
                    }
                    meta(json);
                });
            });
        });
        Response::new(StatusCode::OK, body)
    }
}
