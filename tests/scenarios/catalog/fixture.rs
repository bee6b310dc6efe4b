//! A small unchanged service, and a registry in this process for tests that need no frontend.

use std::{fmt::Display, net::SocketAddr, sync::Arc, time::Duration};

use cloakroom_frontend::{
    Config,
    auth::Caller,
    catalog::{Backend, Catalog, Effect, List, Operation, Registry, check},
    config::parse_yaml,
    store::Store,
    telemetry::Telemetry,
    workers::{Failure, Request, Worker},
};
use prost::Message;
use prost_reflect::DynamicMessage;
use serde_json::{Value, json};
use tokio::{net::TcpListener, time::Instant};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::harness::{PATIENCE, Script, eventually};

pub const DEPOT: &str = r#"
    syntax = "proto3";
    package depot.v1;
    service Depot {
      // Stock level of a product.
      rpc GetStock(Item) returns (Stock);
      // Sends a product out.
      rpc Ship(Item) returns (Stock);
      // Stock levels as they change.
      rpc Follow(Item) returns (stream Stock);
      rpc Upload(stream Item) returns (Stock);
    }
    message Item {
      // The product's code.
      string sku = 1;
    }
    message Stock { uint32 count = 1; string note = 2; }
"#;

/// Serves the depot's three usable methods.
pub const TOOLS: &str = "tools: {
    depot.v1.Depot/GetStock: {effect: read, output: trusted},
    depot.v1.Depot/Follow: {effect: read},
    depot.v1.Depot/Ship: {output: trusted}}";

pub fn depot() -> Script {
    depot_from(DEPOT)
}

pub fn depot_from(proto: &str) -> Script {
    Script::new(proto).fixed("GetStock", json!({"count": 7})).fixed("Ship", json!({"count": 6}))
}

/// An entry for `workers:`. `settings` are in YAML's flow style.
pub fn worker(name: &str, addresses: &[impl Display], settings: &str) -> String {
    let addresses: Vec<_> = addresses.iter().map(ToString::to_string).collect();
    format!("{{name: {name}, addresses: {addresses:?}, {}}}", settings.replace('\n', " "))
}

/// `yaml` holds other top-level settings.
pub fn config(workers: &[String], yaml: &str) -> Config {
    parse_yaml("the test", &format!("workers: [{}]\n{yaml}", workers.join(", "))).unwrap()
}

/// What `check` finds for one worker: the catalog, and a line for each problem.
pub async fn checked(address: SocketAddr, settings: &str) -> (Catalog, String) {
    let findings = check::run(&config(&[worker("depot", &[address], settings)], "")).await.unwrap();
    let problems = findings.problems.iter().map(|problem| format!("{problem}\n")).collect();
    (findings.catalog, problems)
}

pub fn names(catalog: &Catalog) -> Vec<String> {
    catalog.tools().map(|tool| tool.name.clone()).collect()
}

pub fn listed(catalog: &Catalog, list: List, scopes: &str) -> Vec<Value> {
    serde_json::from_str(&catalog.list(list, &Caller::new("alice", scopes))).unwrap()
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}

pub struct Rig {
    pub registry: Arc<Registry>,
}

impl Rig {
    pub async fn depot(addresses: &[SocketAddr]) -> Self {
        Self::start(&config(&[worker("depot", addresses, TOOLS)], "")).await
    }

    pub async fn start(config: &Config) -> Self {
        Self::sharing(config, Store::in_memory()).await
    }

    pub async fn sharing(config: &Config, store: Store) -> Self {
        let telemetry = Arc::new(Telemetry::new(&config.telemetry).unwrap());
        let registry = Registry::start(config, store, telemetry, CancellationToken::new());
        Self { registry: registry.await.unwrap() }
    }

    pub fn worker_of(&self, tool: &str) -> Arc<Worker> {
        backend(&self.tool(tool)).clone()
    }

    /// Waits until the depot has exactly this many healthy replicas.
    pub async fn healthy(&self, count: usize) {
        let healthy = || self.worker_of("get_stock").survey().healthy().count();
        eventually(&format!("{count} are healthy"), async || (healthy() == count).then_some(()))
            .await;
    }

    pub fn tool(&self, name: &str) -> Arc<Operation> {
        self.registry.current().tool(name).unwrap().clone()
    }

    pub async fn call(&self, tool: &str, arguments: Value) -> Result<usize, Failure> {
        send(&self.tool(tool), arguments, PATIENCE).await
    }
}

fn backend(operation: &Operation) -> &Arc<Worker> {
    match &operation.backend {
        Backend::Worker(worker) => worker,
        Backend::Builtin(_) => panic!("{} is built in", operation.name),
    }
}

/// Calls the worker as the pipeline would, and gives the number of messages in the reply.
pub async fn send(
    operation: &Operation,
    arguments: Value,
    time: Duration,
) -> Result<usize, Failure> {
    let message = DynamicMessage::deserialize(operation.method.input(), arguments).unwrap();
    let request = Request {
        operation,
        message: &message.encode_to_vec(),
        metadata: &Default::default,
        deadline: Instant::now() + time,
        repeatable: operation.effect != Effect::Action,
    };
    let mut replies = backend(operation).call(request).await?;
    let mut count = 0;
    while replies.next().await?.is_some() {
        count += 1;
    }
    Ok(count)
}

pub async fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

/// Serves `routes` and nothing else.
pub async fn serve(routes: tonic::service::Routes) -> (SocketAddr, AbortOnDropHandle<()>) {
    let (listener, address) = listen().await;
    let incoming = tonic::transport::server::TcpIncoming::from(listener);
    let server = tonic::transport::Server::builder().serve_with_incoming(routes, incoming);
    (address, AbortOnDropHandle::new(tokio::spawn(async { server.await.unwrap() })))
}

/// A directory that holds `proto` as `depot.proto`.
pub fn proto_directory(proto: &str) -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("depot.proto"), proto).unwrap();
    directory
}
