//! What the server says about itself, asked before any load.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Context, bail, ensure};
use http::{HeaderName, StatusCode};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    client::{Client, Failure, Request, Retry, Revision, Target, printable},
    principals::Principal,
};

const MAX_TOOL_PAGES: usize = 1000;

pub struct Survey {
    pub revision: Revision,
    /// Empty if the server gave no name.
    pub server: String,
    pub tools: BTreeMap<String, Tool>,
}

#[derive(Clone, Default)]
pub struct Tool {
    /// Whether its annotations say that it only reads, or is idempotent.
    pub repeatable: bool,
    /// Its `x-mcp-header` parameters, as headers and JSON pointers.
    pub mirrored: Vec<(HeaderName, String)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ToolPage {
    tools: Vec<Value>,
    next_cursor: Option<String>,
}

impl Survey {
    /// Asks every endpoint, once: a dead one stops the run at the start.
    pub async fn take(
        target: &Arc<Target>,
        principal: &Principal,
        wanted: Option<Revision>,
    ) -> anyhow::Result<Self> {
        let mut survey = None;
        for (index, endpoint) in target.endpoints.iter().enumerate() {
            let revision = wanted.unwrap_or(Revision::STATELESS);
            let mut client = Client::new(target.clone(), revision, principal.clone(), index);
            let taken = Self::ask(&mut client, wanted).await;
            client.end_session().await;
            survey = Some(taken.with_context(|| format!("cannot use {}", endpoint.name))?);
        }
        survey.context("there is no URL")
    }

    async fn ask(client: &mut Client, wanted: Option<Revision>) -> anyhow::Result<Self> {
        let mut greeted = greet(client).await;
        if wanted.is_none() && greeted.as_ref().is_err_and(suggests_older_revision) {
            client.revision = Revision::LAST_WITH_SESSIONS;
            greeted = greet(client).await;
        }
        let greeting = match greeted {
            Err(failure) if failure.status == Some(StatusCode::UNAUTHORIZED) => {
                bail!("{failure} (give a token that it accepts, with --token or --config)")
            }
            greeted => greeted?,
        };
        let revision = client.revision;
        let agreed = wanted.is_none_or(|wanted| wanted == revision);
        ensure!(agreed, "it answered in revision {}", revision.as_str());

        let names = ["/_meta/io.modelcontextprotocol~1serverInfo/name", "/serverInfo/name"];
        let server = names.iter().find_map(|name| greeting.pointer(name)?.as_str());
        let tools = match greeting.pointer("/capabilities/tools") {
            Some(_) => list_tools(client).await?,
            None => BTreeMap::new(),
        };
        Ok(Self { revision, server: printable(server.unwrap_or_default(), 80), tools })
    }
}

async fn greet(client: &mut Client) -> Result<Value, Failure> {
    match client.revision.is_stateless() {
        true => client.send(&Request::read("server/discover", Map::new())).await?.result(),
        false => client.initialize().await?.result(),
    }
}

/// Older servers refuse `server/discover` in many ways, but none that invites a retry.
fn suggests_older_revision(failure: &Failure) -> bool {
    failure.retry == Retry::Never && failure.status != Some(StatusCode::UNAUTHORIZED)
}

async fn list_tools(client: &mut Client) -> anyhow::Result<BTreeMap<String, Tool>> {
    let mut tools = BTreeMap::new();
    let mut params = Map::new();
    for _ in 0..MAX_TOOL_PAGES {
        let page: ToolPage = client.send(&Request::read("tools/list", params)).await?.result()?;
        for listed in page.tools {
            let hint = |name: &str| listed["annotations"][name] == true;
            let repeatable = hint("readOnlyHint") || hint("idempotentHint");
            let mut mirrored = Vec::new();
            find_mirrored(&listed["inputSchema"], "", &mut mirrored);
            let name = listed["name"].as_str().context("it lists a tool with no name")?;
            tools.insert(name.to_owned(), Tool { repeatable, mirrored });
        }
        let Some(cursor) = page.next_cursor.filter(|c| !c.is_empty()) else { return Ok(tools) };
        params = Map::from_iter([("cursor".into(), cursor.into())]);
    }
    bail!("its tool list has more than {MAX_TOOL_PAGES} pages")
}

fn find_mirrored(schema: &Value, pointer: &str, found: &mut Vec<(HeaderName, String)>) {
    let header = schema["x-mcp-header"].as_str();
    if let Some(header) = header.and_then(|name| format!("mcp-param-{name}").parse().ok()) {
        found.push((header, pointer.to_owned()));
    }
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        let name = name.replace('~', "~0").replace('/', "~1");
        find_mirrored(property, &format!("{pointer}/{name}"), found);
    }
}
