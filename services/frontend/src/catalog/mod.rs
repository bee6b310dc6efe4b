//! What is served: operations built from the workers' descriptors and the configuration.

mod operation;

use std::sync::Arc;

pub use operation::*;
use serde_json::{Map, Value};
use tokio::sync::{broadcast, watch};
use tokio_util::sync::CancellationToken;

use crate::{auth::Caller, store::Store, telemetry::Telemetry, workers};

#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {}

/// One unchanging view of everything served.
pub struct Catalog {}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum List {
    Tools,
    Resources,
    ResourceTemplates,
    Prompts,
}

impl Catalog {
    /// Any tool, listed or not, built-in ones included.
    pub fn tool(&self, name: &str) -> Option<&Arc<Operation>> {
        todo!()
    }

    /// The workers' tools, by name.
    pub fn tools(&self) -> impl Iterator<Item = &Arc<Operation>> {
        std::iter::empty()
    }

    pub fn prompt(&self, name: &str) -> Option<&Arc<Operation>> {
        todo!()
    }

    /// The resource that `uri` names, and the arguments in it.
    pub fn resource(&self, uri: &str) -> Option<(&Arc<Operation>, Map<String, Value>)> {
        todo!()
    }

    /// The resource whose template is exactly `template`.
    pub fn resource_template(&self, template: &str) -> Option<&Arc<Operation>> {
        todo!()
    }

    /// The JSON array of what `caller` may use. Rendered once for each set of scopes that matters.
    pub fn list(&self, list: List, caller: &Caller) -> Arc<str> {
        todo!()
    }

    /// The same on every frontend that serves the same catalog.
    pub fn hash(&self) -> u64 {
        todo!()
    }
}

/// Keeps the catalog in step with the workers.
pub struct Registry {}

impl Registry {
    pub async fn start(
        config: &crate::Config,
        store: Store,
        telemetry: Arc<Telemetry>,
        stop: CancellationToken,
    ) -> anyhow::Result<Arc<Self>> {
        todo!()
    }

    pub fn current(&self) -> Arc<Catalog> {
        todo!()
    }

    pub fn changes(&self) -> watch::Receiver<Arc<Catalog>> {
        todo!()
    }

    /// The URIs of resources that workers announce as changed.
    pub fn changed_resources(&self) -> broadcast::Receiver<Arc<str>> {
        todo!()
    }

    /// Replaces the workers that discovery found, oldest first. No newcomer takes a name in use.
    pub fn set_discovered(&self, workers: Vec<workers::Config>) {
        todo!()
    }
}
