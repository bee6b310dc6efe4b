//! Who sent a request, and on what terms: from its own `_meta`, or from its session.

use std::sync::Arc;

use cloakroom_proto::v1::Abilities;
use http::HeaderMap;
use tokio::time::Instant;

use super::{
    fault::Fault,
    headers,
    legacy::Session,
    message::{Meta, Request},
    revision::Revision,
};
use crate::{auth::Caller, signing::Keys};

/// What a transport knows about a message besides its bytes.
#[derive(Clone, Copy)]
pub struct Arrival<'a> {
    pub caller: &'a Arc<Caller>,
    /// `None` on stdio.
    pub headers: Option<&'a HeaderMap>,
    pub session_id: Option<&'a str>,
    /// Whether anything but a response can reach the client.
    pub can_stream: bool,
    pub at: Instant,
}

#[derive(Clone, Copy)]
pub struct Terms {
    pub revision: Revision,
    pub abilities: Abilities,
    pub has_tasks: bool,
    pub session: Option<Session>,
}

impl Arrival<'_> {
    pub(super) fn terms(&self, keys: &Keys, request: &Request<'_>) -> Result<Terms, Fault> {
        let meta = request.params.meta.as_ref();
        let in_header = self.version_header()?;
        let in_body = meta.and_then(|meta| meta.version.as_deref());
        if self.headers.is_some() && in_body.is_some() && in_body != in_header {
            return Err(headers::mismatch("MCP-Protocol-Version", "the version in `_meta`"));
        }
        // A handshake settles its own revision, so it may offer one that we have never heard of.
        if &*request.method == "initialize" && in_body.is_none() {
            return Ok(Terms::without_session(Revision::November2025));
        }
        match in_body.or(in_header).map(supported).transpose()? {
            Some(revision) if !revision.is_legacy() => {
                let terms = Terms::declared(revision, meta)?;
                self.headers.map_or(Ok(()), |headers| headers::check_routing(headers, request))?;
                Ok(terms)
            }
            named => self.legacy_terms(keys, named),
        }
    }

    /// The terms of a message that has no `_meta` of its own to go by.
    pub(super) fn ambient_terms(&self, keys: &Keys) -> Result<Terms, Fault> {
        match self.version_header()?.map(supported).transpose()? {
            Some(revision) if !revision.is_legacy() => Ok(Terms::without_session(revision)),
            named => self.legacy_terms(keys, named),
        }
    }

    fn legacy_terms(&self, keys: &Keys, named: Option<Revision>) -> Result<Terms, Fault> {
        let Some(id) = self.session_id else {
            // The header came after 2025-03-26, so that is what its absence means.
            return Ok(Terms::without_session(named.unwrap_or(Revision::March2025)));
        };
        let session = Session::open(keys, &self.caller.principal, id)?;
        Ok(Terms {
            revision: session.revision,
            // Questions reach an older client only on a stream.
            abilities: if self.can_stream { session.abilities } else { Abilities::default() },
            has_tasks: false,
            session: Some(session),
        })
    }

    fn version_header(&self) -> Result<Option<&str>, Fault> {
        self.header(&headers::VERSION)
    }

    pub(super) fn header(&self, name: &http::HeaderName) -> Result<Option<&str>, Fault> {
        self.headers.map_or(Ok(None), |all| headers::single(all, name))
    }
}

impl Terms {
    pub fn required_session(&self) -> Result<Session, Fault> {
        let why = "This needs a session: send `initialize`, then its `Mcp-Session-Id`.";
        self.session.ok_or_else(|| Fault::invalid_request(why))
    }

    fn without_session(revision: Revision) -> Self {
        Self { revision, abilities: Abilities::default(), has_tasks: false, session: None }
    }

    fn declared(revision: Revision, meta: Option<&Meta<'_>>) -> Result<Self, Fault> {
        let missing = |key| {
            Fault::malformed_params(format!("`_meta` needs `io.modelcontextprotocol/{key}`."))
        };
        let meta = meta.filter(|meta| meta.version.is_some());
        let meta = meta.ok_or_else(|| missing("protocolVersion"))?;
        let capabilities = meta.capabilities.ok_or_else(|| missing("clientCapabilities"))?;
        Ok(Self {
            revision,
            abilities: capabilities.abilities(),
            has_tasks: capabilities.has_tasks(),
            session: None,
        })
    }
}

fn supported(name: &str) -> Result<Revision, Fault> {
    Revision::named(name).ok_or_else(|| Fault::unsupported_revision(name))
}
