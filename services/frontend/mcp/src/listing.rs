//! All that a server offers, read to the end of every list.

use std::sync::Arc;

use anyhow::{Context as _, bail, ensure};
use cloakroom_core::{
    json::parse_tree,
    json::text::{MAX_VALUES, count_values},
    worker::Context,
};
use cloakroom_upstream::Config;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::wire::{Deaf, Greeting, Outgoing, RpcError, Server, Session, quoted};

/// Stops a server whose cursors never end.
const MOST_PAGES: usize = 1000;

/// Frontends share it through the store, so add to it only what has a default.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    pub revision: String,
    pub has_sessions: bool,
    /// Whether it suggests values for arguments.
    pub completes: bool,
    pub server_name: String,
    /// Each is as the server wrote it.
    pub tools: Vec<Value>,
    pub resources: Vec<Value>,
    pub templates: Vec<Value>,
    pub prompts: Vec<Value>,
}

/// Asks the server of `config` once, for everything.
pub async fn list(config: &Config, context: &Context) -> anyhow::Result<Listing> {
    let server = Server::new(config, context)?;
    let greeting = server.meet().await?;
    let listing = Listing::read(&server, &greeting, |_| true).await;
    let _ = server.end(&greeting.session, None).await;
    listing
}

impl Listing {
    /// For requests that need no session.
    pub(crate) fn no_session(&self) -> Session {
        Session::none(&self.revision)
    }

    /// `wanted` is asked about `tools`, `resources` and `prompts`.
    pub(crate) async fn read(
        server: &Arc<Server>,
        greeting: &Greeting,
        wanted: impl Fn(&str) -> bool,
    ) -> anyhow::Result<Self> {
        let Greeting { session, capabilities, server_name } = greeting;
        let mut listing = Self {
            revision: session.revision.clone(),
            has_sessions: session.exists(),
            // The oldest revision had completions, but no capability for them.
            completes: capabilities.has("completions") || session.revision.starts_with("2024"),
            server_name: server_name.clone(),
            ..Self::default()
        };
        let mut room = Room { bytes: server.context.limits.descriptor_bytes, values: MAX_VALUES };
        for (feature, method, member, items) in [
            ("tools", "tools/list", "tools", &mut listing.tools),
            ("resources", "resources/list", "resources", &mut listing.resources),
            ("resources", "resources/templates/list", "resourceTemplates", &mut listing.templates),
            ("prompts", "prompts/list", "prompts", &mut listing.prompts),
        ] {
            if capabilities.has(feature) && wanted(feature) {
                let pages = pages(server, greeting, method, member, &mut room);
                *items = pages.await.context(method)?;
            }
        }
        Ok(listing)
    }
}

/// What the rest of a server's lists may take.
struct Room {
    bytes: usize,
    values: usize,
}

impl Room {
    fn take(&mut self, page: &[u8]) -> anyhow::Result<()> {
        let bytes = self.bytes.checked_sub(page.len());
        self.bytes = bytes.context("its lists are larger than limits.descriptor_bytes")?;
        let values = self.values.checked_sub(count_values(page));
        self.values =
            values.with_context(|| format!("its lists hold over {MAX_VALUES} JSON values"))?;
        Ok(())
    }
}

async fn pages(
    server: &Arc<Server>,
    Greeting { session, .. }: &Greeting,
    method: &'static str,
    member: &str,
    room: &mut Room,
) -> anyhow::Result<Vec<Value>> {
    let (mut items, mut params) = (Vec::new(), String::new());
    for _ in 0..MOST_PAGES {
        let outgoing = Outgoing::own(server, method, &params);
        let page = match server.exchange(session, outgoing, &mut Deaf).await {
            Err(absent) if absent.has_code(RpcError::METHOD_NOT_FOUND) && params.is_empty() => {
                return Ok(items);
            }
            page => page?,
        };
        room.take(&page)?;
        let mut page = parse_tree(&page)?;
        let found = page.get_mut(member).and_then(Value::as_array_mut);
        items.append(found.with_context(|| format!("its result has no `{member}`"))?);
        let Some(cursor) = page["nextCursor"].as_str() else { return Ok(items) };
        let next = format!(r#""cursor":{}"#, quoted(cursor));
        // An empty cursor is a cursor, but some servers mean by it that there is no more.
        if cursor.is_empty() {
            return Ok(items);
        }
        ensure!(next != params, "it gives the same cursor again");
        params = next;
    }
    bail!("it has more than {MOST_PAGES} pages")
}
