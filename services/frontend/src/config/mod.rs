//! The configuration file. Each section's type lives beside the code that it configures.

mod limits;

use std::{net::SocketAddr, path::Path};

pub use limits::Limits;
use serde::Deserialize;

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
        todo!()
    }
}
