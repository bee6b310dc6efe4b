//! Serves a [`Script`] as a plain gRPC worker, with reflection and health, and records its calls.

use std::{
    collections::HashMap,
    net::SocketAddr,
    sync::{Arc, Mutex},
    thread::JoinHandle,
    time::{Duration, Instant},
};

use axum::extract::{Request, State};
use bytes::{Buf, BufMut, Bytes};
use futures_util::{FutureExt, Stream, StreamExt, stream};
use prost_reflect::{DynamicMessage, MethodDescriptor, SerializeOptions};
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::sync::{CancellationToken, DropGuard};
use tonic::{
    Status,
    codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder},
    service::Routes,
    transport::{Server, server::TcpIncoming},
};
use tonic_health::server::{HealthReporter, HealthService};

use super::{
    PATIENCE, Port, Script, eventually,
    script::{Call, Replies},
};

/// It runs on a thread of its own, so stopping it breaks its connections as a crash would.
pub struct Worker {
    pub health: HealthReporter,
    /// What `restart` serves.
    pub script: Script,
    history: History,
    running: Option<(DropGuard, JoinHandle<()>)>,
    port: Port,
}

type History = Arc<Mutex<HashMap<String, MethodHistory>>>;

#[derive(Default)]
struct MethodHistory {
    calls: Vec<Call>,
    cancelled: usize,
}

impl Worker {
    pub(super) fn start(script: Script) -> Self {
        let (health, history, port) = (HealthReporter::new(), History::default(), Port::reserve());
        let mut worker = Self { health, script, history, running: None, port };
        worker.restart();
        worker
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    pub fn calls(&self, method: &str) -> Vec<Call> {
        self.history.lock().unwrap().entry(method.into()).or_default().calls.clone()
    }

    pub fn count(&self, method: &str) -> usize {
        self.calls(method).len()
    }

    /// Waits until `method` has had `count` calls, and gives the last of those.
    pub async fn called(&self, method: &str, count: usize) -> Call {
        let call = async || self.calls(method).into_iter().nth(count - 1);
        eventually(&format!("{method} has had {count} calls"), call).await
    }

    /// How many calls were dropped unfinished, by their caller or their `grpc-timeout`.
    pub fn cancellations(&self, method: &str) -> usize {
        self.history.lock().unwrap().entry(method.into()).or_default().cancelled
    }

    pub async fn cancelled(&self, method: &str, count: usize) {
        let enough = async || (self.cancellations(method) >= count).then_some(());
        eventually(&format!("{count} calls to {method} are cancelled"), enough).await;
    }

    pub fn stop(&mut self) {
        if let Some((guard, thread)) = self.running.take() {
            drop(guard);
            thread.join().unwrap();
        }
    }

    /// On the same port, and with its history.
    pub fn restart(&mut self) {
        self.stop();
        let reflection = tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(&self.script.descriptors);
        let health = HealthService::from_health_reporter(self.health.clone());
        let scripted = axum::Router::new().fallback(dispatch);
        let state = (Arc::new(self.script.clone()), self.history.clone());
        let routes = Routes::from(scripted.with_state(state))
            .add_service(reflection.build_v1().unwrap())
            .add_service(tonic_health::pb::health_server::HealthServer::new(health));

        let listener = listen(self.address());
        listener.set_nonblocking(true).unwrap();
        let stop = CancellationToken::new();
        let guard = stop.clone().drop_guard();
        let thread = std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            runtime.unwrap().block_on(stop.run_until_cancelled(async {
                let listener = tokio::net::TcpListener::from_std(listener).unwrap();
                let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
                Server::builder().serve_with_incoming(routes, incoming).await.unwrap();
            }));
        });
        self.running = Some((guard, thread));
    }
}

/// A process that another test is spawning holds a copy of the last listener until it execs.
fn listen(address: SocketAddr) -> std::net::TcpListener {
    let start = Instant::now();
    loop {
        match std::net::TcpListener::bind(address) {
            Ok(listener) => return listener,
            Err(error) => assert!(start.elapsed() < PATIENCE, "cannot listen: {error}"),
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

async fn dispatch(
    State((script, history)): State<(Arc<Script>, History)>,
    request: Request,
) -> axum::http::Response<tonic::body::Body> {
    let method = script.methods().find(|method| {
        let path = format!("/{}/{}", method.parent_service().full_name(), method.name());
        path == request.uri().path() && script.handlers.contains_key(method.name())
    });
    let Some(method) = method else { return Status::unimplemented("not scripted").into_http() };
    let service = tower::service_fn(|request| {
        let mut replies = Box::pin(run(&script, &history, &method, request).peekable());
        async move {
            // As stock servers do: no headers before the first message, and none with an error.
            match replies.as_mut().peek().await {
                Some(Err(status)) => Err(status.clone()),
                _ => Ok(tonic::Response::new(replies)),
            }
        }
    });
    // On the wire, a unary reply is a stream of one.
    let mut grpc = tonic::server::Grpc::new(Raw).max_decoding_message_size(usize::MAX);
    grpc.server_streaming(service, request).await
}

/// The handler runs as the stream is polled, so it is dropped when the call is.
fn run(
    script: &Script,
    history: &History,
    method: &MethodDescriptor,
    request: tonic::Request<Bytes>,
) -> impl Stream<Item = Result<Vec<u8>, Status>> + use<> {
    let (metadata, _, bytes) = request.into_parts();
    let message = DynamicMessage::decode(method.input(), bytes).unwrap();
    let options = SerializeOptions::new().use_proto_field_name(true).skip_default_fields(false);
    let json = message.serialize_with_options(serde_json::value::Serializer, &options).unwrap();
    let mut methods = history.lock().unwrap();
    let calls = &mut methods.entry(method.name().into()).or_default().calls;
    let call = Call { json, metadata, index: calls.len() };
    calls.push(call.clone());

    let (sender, receiver) = mpsc::unbounded_channel();
    let replies = Replies { descriptor: method.output(), sender: sender.clone() };
    let handler = script.handlers[method.name()].clone();
    let gate = script.gates.get(method.name()).cloned();
    let mut unfinished = Unfinished(Some((history.clone(), method.name().into())));
    let work = async move {
        if let Some(gate) = gate {
            gate.wait().await;
        }
        if let Err(status) = handler(call, replies).await {
            let _ = sender.send(Err(status));
        }
        unfinished.finish();
    };
    let work = work.into_stream().filter_map(async |()| None);
    stream::select(work, UnboundedReceiverStream::new(receiver))
}

/// Counts a cancellation if it is dropped before `finish`.
struct Unfinished(Option<(History, String)>);

impl Unfinished {
    fn finish(&mut self) {
        self.0 = None;
    }
}

impl Drop for Unfinished {
    fn drop(&mut self) {
        if let Some((history, method)) = self.0.take() {
            history.lock().unwrap().entry(method).or_default().cancelled += 1;
        }
    }
}

/// Leaves messages as bytes.
struct Raw;

impl Codec for Raw {
    type Encode = Vec<u8>;
    type Decode = Bytes;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self {
        Self
    }
}

impl Encoder for Raw {
    type Item = Vec<u8>;
    type Error = Status;

    fn encode(&mut self, message: Vec<u8>, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put_slice(&message);
        Ok(())
    }
}

impl Decoder for Raw {
    type Item = Bytes;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<Bytes>, Status> {
        Ok(Some(buffer.copy_to_bytes(buffer.remaining())))
    }
}
