//! A small unchanged service, and a registry in this process for tests that need no frontend.

use std::{
    fmt::Display,
    net::SocketAddr,
    sync::{Arc, Mutex},
    time::Duration,
};

use cloakroom_core::{
    assertions::Assertions,
    caller::Caller,
    catalog::List,
    operation::{Answer, Attempt, Backend, Observer, Operation, Request, Resumed},
    output::Notice,
    signing::Keys,
    trace::Trace,
    worker::Worker,
};
use cloakroom_engine::catalog::{Catalog, Registry};
use cloakroom_grpc::client::{Failure, Fate};
use cloakroom_proto::v1::InputRequest;
use cloakroom_server::{Config, catalog, check, telemetry::Telemetry, workers::WorkerSet};
use cloakroom_settings::parse_yaml;
use cloakroom_store::Store;
use futures_util::future::BoxFuture;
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
    workers: Mutex<WorkerSet>,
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
        let started =
            catalog::start(config, Arc::default(), &store, telemetry, CancellationToken::new());
        let catalog::Followed { registry, workers } = started.await.unwrap();
        Self { registry, workers: workers.into() }
    }

    /// Replaces the discovered workers, and waits until the catalog has caught up.
    pub async fn discover(&self, found: Vec<cloakroom_upstream::Config>) {
        self.workers.lock().unwrap().set_discovered(found);
        self.registry.set_workers(self.workers.lock().unwrap().list());
        self.registry.caught_up().await;
    }

    pub fn worker_of(&self, tool: &str) -> Arc<dyn Worker> {
        let (tool, workers) = (self.tool(tool), self.workers.lock().unwrap().list());
        workers.into_iter().find(|worker| Some(worker.name()) == tool.worker()).unwrap()
    }

    /// Waits until the tool's worker has been looked at afresh, from start to end, after this moment.
    pub async fn refreshed(&self, tool: &str) {
        let mut descriptions = self.worker_of(tool).describe();
        descriptions.mark_unchanged();
        for _ in 0..2 {
            descriptions.changed().await.unwrap();
        }
    }

    /// Waits until the depot has exactly this many healthy replicas.
    pub async fn healthy(&self, count: usize) {
        let healthy = || self.worker_of("get_stock").describe().borrow().healthy_replicas;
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

struct Deaf;

impl Observer for Deaf {
    fn reply_began(&mut self) {}

    fn notice(&mut self, _: Notice) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }

    fn wants_notices(&self) -> bool {
        false
    }

    fn ask(&mut self, _: InputRequest) -> BoxFuture<'_, Resumed> {
        panic!("a gRPC worker does not pause")
    }
}

/// Calls the worker as the pipeline would, and gives the number of messages in the reply.
pub async fn send(
    operation: &Operation,
    arguments: Value,
    time: Duration,
) -> Result<usize, Failure> {
    send_in(None, operation, arguments, time).await
}

pub async fn send_in(
    session: Option<&bytes::Bytes>,
    operation: &Operation,
    arguments: Value,
    time: Duration,
) -> Result<usize, Failure> {
    let Backend::Worker { invoker, .. } = &operation.backend else {
        panic!("{} is built in", operation.name)
    };
    let request = Request {
        operation,
        arguments: &operation.codec.prepare(&(&arguments).into()).unwrap(),
        states: &[],
        session,
        input: None,
        idempotency_key: None,
        caller: &Caller::local(),
        assertions: &Assertions::new("test".into(), Arc::new(Keys::generate())),
        trace: &Trace::begin(None, None, None),
        timeout: time,
        deadline: Instant::now() + time,
        memory: &cloakroom_core::operation::Unmetered,
    };
    let (fate, error) = match invoker.call(&request, &mut Deaf).await {
        Attempt::Answered(Answer::Done { output, .. }) => {
            let data: Value = serde_json::from_str(&output.structured).unwrap();
            return Ok(data["items"].as_array().map_or(1, Vec::len));
        }
        Attempt::Answered(Answer::NeedsInput(questions)) => panic!("{questions:?}"),
        Attempt::NotSent(error) => (Fate::NotSent, error),
        Attempt::RefusedEarly(error) => (Fate::Unexamined, error),
        Attempt::Refused(error) => (Fate::Refused, error),
        Attempt::MayHaveRun(error) => (Fate::Unknown, error),
    };
    Err(Failure { fate, error })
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
    tree(&[("depot.proto", proto)])
}

/// A directory that holds these files.
pub fn tree(files: &[(&str, impl AsRef<[u8]>)]) -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    for (name, contents) in files {
        let path = directory.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, contents).unwrap();
    }
    directory
}

/// As [`checked`], for a worker that has no reflection and these `descriptors`.
pub async fn checked_from(paths: &[&std::path::Path], settings: &str) -> (Catalog, String) {
    let (address, _server) = serve(Default::default()).await;
    checked(address, &format!("descriptors: {paths:?}, {settings}")).await
}
