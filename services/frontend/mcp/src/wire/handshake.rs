//! Finds out which revision a server speaks, and opens and ends its sessions.

use std::{sync::Arc, time::Duration};

use anyhow::bail;
use cloakroom_core::{caller::Principal, json::parse_tree, operation::Unmetered};
use cloakroom_proto::v1::Abilities;
use cloakroom_upstream::config::SessionMode;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use super::{
    exchange::Deaf,
    headers,
    request::{CLIENT_INFO, Outgoing, capabilities},
    server::Server,
    session::{CURRENT, OLDER, Session},
    trouble::Trouble,
};

/// What we declare at `initialize`. A session outlasts the client that opened it, so each question
/// is checked against the client of its own call. Roots are left out, because a server takes them
/// for the whole session, in place of the directories that its operator gave it.
const ABILITIES: Abilities = Abilities { form: true, visit: true, sampling: true, roots: false };
/// A replica that is full or draining answers 503, and the next attempt goes to another.
const GREETING_ATTEMPTS: usize = 3;
const ENDPOINT_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Greeting {
    pub session: Session,
    pub capabilities: Capabilities,
    pub server_name: String,
}

/// `ServerCapabilities`.
#[derive(Clone)]
pub struct Capabilities(Value);

impl Capabilities {
    pub fn has(&self, feature: &str) -> bool {
        self.0[feature].is_object()
    }

    pub fn has_flag(&self, feature: &str, flag: &str) -> bool {
        self.0[feature][flag] == true
    }
}

impl Server {
    /// Meets the server as the frontend itself, in the newest revision that will do.
    pub async fn meet(self: &Arc<Self>) -> anyhow::Result<Greeting> {
        let own = || self.own_request(Method::POST, None);
        let greet = |current| self.greet(current, own().headers, own().deadline, None);
        // A server that speaks both kinds of revision has sessions only in the older.
        let needs_session = self.settings.sessions == SessionMode::Handle;
        let current = match greet(true).await {
            Ok(greeting) if greeting.session.exists() || !needs_session => return Ok(greeting),
            Ok(greeting) => Some(greeting),
            Err(Trouble::Transport(failure)) if !failure.sent => {
                return Err(Trouble::from(failure).into());
            }
            Err(_) => None,
        };
        match (greet(false).await, current) {
            (Ok(greeting), _) | (Err(_), Some(greeting)) => Ok(greeting),
            (Err(Trouble::Refusal { .. }), _) if self.has_only_the_old_transport().await => bail!(
                "it speaks only the HTTP+SSE transport of 2024-11-05, which is not supported; use \
                 its Streamable HTTP endpoint, often /mcp, or run it, or a bridge to it such as \
                 mcp-remote, with `cloakroom host`"
            ),
            (Err(trouble), _) => Err(trouble.into()),
        }
    }

    /// `server/discover` if `current`, and otherwise `initialize`. Either may open a session.
    pub async fn greet(
        self: &Arc<Self>,
        current: bool,
        metadata: HeaderMap,
        deadline: Instant,
        owner: Option<&Principal>,
    ) -> Result<Greeting, Trouble> {
        let mut attempts = 1..GREETING_ATTEMPTS;
        loop {
            match self.greet_once(current, metadata.clone(), deadline, owner).await {
                Err(Trouble::Refusal { status: StatusCode::SERVICE_UNAVAILABLE, .. })
                    if attempts.next().is_some() => {}
                outcome => return outcome,
            }
        }
    }

    async fn greet_once(
        self: &Arc<Self>,
        current: bool,
        metadata: HeaderMap,
        deadline: Instant,
        owner: Option<&Principal>,
    ) -> Result<Greeting, Trouble> {
        let (abilities, newest) = (capabilities(ABILITIES), OLDER[0]);
        let params = format!(
            r#""protocolVersion":"{newest}","capabilities":{abilities},"clientInfo":{CLIENT_INFO}"#
        );
        let (mut outgoing, none) = match current {
            true => (Outgoing::own(self, "server/discover", ""), Session::none(CURRENT)),
            false => (Outgoing::own(self, "initialize", &params), Session::default()),
        };
        (outgoing.http.headers, outgoing.http.deadline) = (metadata, deadline);
        if current {
            outgoing.http.headers.insert(headers::NEW_SESSION, HeaderValue::from_static("new"));
        }
        let (pending, response) = self.begin(&none, outgoing).await?;
        let id = response.headers.get(headers::SESSION).and_then(|id| id.to_str().ok());
        let (id, replica) = (id.unwrap_or_default().to_owned(), response.replica.to_string());
        let mut session = Session { id, replica, ..none.clone() };

        let greeted = async {
            let result = pending.result(response, &mut Deaf).await?;
            let result = parse_tree(&result).unwrap_or_default();
            let offered = match current {
                true => result["supportedVersions"].as_array().map_or(&[][..], Vec::as_slice),
                false => std::slice::from_ref(&result["protocolVersion"]),
            };
            let ours = if current { &[CURRENT][..] } else { &OLDER[..] };
            let revision = ours.iter().find(|ours| offered.iter().any(|theirs| theirs == *ours));
            let revision =
                revision.ok_or(Trouble::malformed("names no revision of MCP that is supported"))?;
            session.revision = (*revision).into();
            if !current {
                let ready = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
                self.post(&session, owner, ready).await?;
            }
            Ok(result)
        };
        let result = match greeted.await {
            Ok(result) => result,
            Err(trouble) => {
                let _ = self.end(&session, owner).await;
                return Err(trouble);
            }
        };
        let info = result.get("serverInfo");
        let info = info.unwrap_or(&result["_meta"]["io.modelcontextprotocol/serverInfo"]);
        let server_name = info["name"].as_str().unwrap_or_default().into();
        Ok(Greeting {
            session,
            server_name,
            capabilities: Capabilities(result["capabilities"].clone()),
        })
    }

    pub async fn end(&self, session: &Session, owner: Option<&Principal>) -> Result<(), Trouble> {
        if !session.exists() {
            return Ok(());
        }
        let mut request = self.own_request(Method::DELETE, owner);
        request.repeatable = true;
        match self.send(session, request).await {
            Ok(response) => response.body.finish(),
            // A server need not let its clients end sessions.
            Err(Trouble::Refusal { status: StatusCode::METHOD_NOT_ALLOWED, .. }) => {}
            Err(Trouble::SessionLost) => {}
            Err(trouble) => return Err(trouble),
        }
        Ok(())
    }

    async fn has_only_the_old_transport(&self) -> bool {
        let first_event = async {
            let response =
                self.send(&Session::default(), self.own_request(Method::GET, None)).await;
            response.ok()?.body.events().next(&Unmetered).await.ok()?
        };
        let event = timeout(ENDPOINT_TIMEOUT, first_event).await.ok().flatten();
        event.is_some_and(|event| event.name == "endpoint")
    }
}
