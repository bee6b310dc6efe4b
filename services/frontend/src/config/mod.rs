//! The configuration file. Each section's type lives beside the code that it configures.

mod environment;
mod limits;
#[cfg(test)]
mod tests;
mod yaml;

use std::{net::SocketAddr, path::Path};

use anyhow::{Context, ensure};
use config::{Map, Value, ValueKind};
pub use limits::Limits;
use serde::Deserialize;
use url::Url;
pub use yaml::{FilePath, parse_yaml, read_yaml};

use crate::{
    auth, builtin, catalog, discovery, pipeline, signing, store, telemetry, transport, workers,
};

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// Serves `/mcp` and the well-known documents.
    pub listen: SocketAddr,
    /// Serves `/healthz`, `/readyz` and `/metrics`.
    pub admin_listen: SocketAddr,
    /// Where clients reach `/mcp`, and so the audience of their tokens.
    pub public_url: String,
    pub role: Role,
    pub http: transport::Config,
    pub store: store::Config,
    pub keys: signing::Config,
    pub auth: auth::Config,
    pub rate_limit: pipeline::RateLimitConfig,
    pub approval: pipeline::ApprovalConfig,
    pub catalog: catalog::Config,
    pub workers: Vec<workers::Config>,
    pub discovery: discovery::Config,
    pub sandbox: builtin::SandboxConfig,
    pub limits: Limits,
    pub telemetry: telemetry::Config,
}

/// Which operations a server offers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    #[default]
    All,
    /// READ tools, resources and prompts.
    Read,
    /// STATE and ACTION tools. READs serve only as their previews.
    Write,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: ([127, 0, 0, 1], 8080).into(),
            admin_listen: ([127, 0, 0, 1], 9090).into(),
            public_url: "http://127.0.0.1:8080/mcp".into(),
            role: Role::default(),
            http: Default::default(),
            store: Default::default(),
            keys: Default::default(),
            auth: Default::default(),
            rate_limit: Default::default(),
            approval: Default::default(),
            catalog: Default::default(),
            workers: Vec::new(),
            discovery: Default::default(),
            sandbox: Default::default(),
            limits: Limits::default(),
            telemetry: Default::default(),
        }
    }
}

impl Config {
    /// Reads `file`, if any, then the `CLOAKROOM_*` overrides in `environment`.
    pub fn load(
        file: Option<&Path>,
        environment: impl IntoIterator<Item = (String, String)>,
    ) -> anyhow::Result<Self> {
        let mut tree = match file {
            Some(file) => yaml::read_tree(file)?,
            None => Value::new(None, ValueKind::Table(Map::new())),
        };
        let mut sources = environment::apply(&mut tree, environment)?;
        sources.splice(..0, file.map(|file| file.display().to_string()));
        default_blanks(&mut tree);
        yaml::into_type(tree, file)
            .and_then(Self::checked)
            .with_context(|| format!("in {}", sources.join(" or ")))
    }

    fn checked(self) -> anyhow::Result<Self> {
        self.parsed_public_url()?;
        self.limits.check()?;
        Ok(self)
    }

    pub fn parsed_public_url(&self) -> anyhow::Result<Url> {
        let url = Url::parse(&self.public_url).ok().filter(|url| url.scheme().starts_with("http"));
        let url = url.context("`public_url` must be a URL such as https://mcp.example.com/mcp")?;
        let plain = url.query().is_none() && url.fragment().is_none() && url.username().is_empty();
        ensure!(plain, "`public_url` must have no user, query or fragment");
        Ok(url)
    }
}

/// A key with nothing under it, as when its lines are commented out, keeps its default.
/// A method's name stays, since listing it is what serves it.
fn default_blanks(value: &mut Value) {
    match &mut value.kind {
        ValueKind::Table(entries) => entries.retain(|key, entry| {
            if entry.kind == ValueKind::Nil && key.contains('/') {
                entry.kind = ValueKind::Table(Map::new());
            }
            default_blanks(entry);
            entry.kind != ValueKind::Nil
        }),
        ValueKind::Array(items) => items.iter_mut().for_each(default_blanks),
        _ => {}
    }
}
