//! What a test's own gRPC worker serves: a `.proto` file, and a closure for each method.
//!
//! ```ignore
//! let echo = Script::new(PROTO).unary("Echo", async |call| Ok(json!({"text": call.json["text"]})));
//! let worker = echo.start();
//! ```

use std::{collections::HashMap, fs, sync::Arc};

use futures_util::future::BoxFuture;
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor, MethodDescriptor};
use serde_json::Value;
use tokio::sync::mpsc::UnboundedSender;
use tokio_util::sync::CancellationToken;
use tonic::{Status, metadata::MetadataMap};

use super::{Worker, repository};

type Handler = Arc<dyn Fn(Call, Replies) -> BoxFuture<'static, Result<(), Status>> + Send + Sync>;

#[derive(Clone)]
pub struct Script {
    /// An encoded descriptor set, with imports, comments and options.
    pub descriptors: Vec<u8>,
    pub(super) pool: DescriptorPool,
    pub(super) handlers: HashMap<String, Handler>,
    pub(super) gates: HashMap<String, Gate>,
}

impl Script {
    /// `proto` may import anything under the repository's `proto/`, and Google's common types.
    pub fn new(proto: &str) -> Self {
        let directory = tempfile::tempdir().unwrap();
        fs::write(directory.path().join("test.proto"), proto).unwrap();
        let mut compiler = protox::Compiler::new([directory.path(), &repository("proto")]).unwrap();
        compiler.include_imports(true).include_source_info(true);
        compiler.open_file("test.proto").unwrap_or_else(|error| panic!("{error:?}"));
        Self::from_descriptors(&compiler.encode_file_descriptor_set())
    }

    pub fn from_descriptors(descriptors: &[u8]) -> Self {
        let pool = DescriptorPool::decode(descriptors).unwrap();
        Self { descriptors: descriptors.into(), pool, handlers: [].into(), gates: [].into() }
    }

    /// `method` is a bare name, such as `AddItem`. The answer is in protobuf's JSON form.
    pub fn unary<F>(self, method: &str, answer: impl Fn(Call) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Value, Status>> + Send + 'static,
    {
        self.stream(method, move |call, replies| {
            let answer = answer(call);
            async move { answer.await.map(|answer| replies.send(answer)) }
        })
    }

    /// Always gives the same answer.
    pub fn fixed(self, method: &str, answer: Value) -> Self {
        self.unary(method, move |_| std::future::ready(Ok(answer.clone())))
    }

    /// For a server stream, or a unary method that answers with raw bytes.
    pub fn stream<F>(
        mut self,
        method: &str,
        handler: impl Fn(Call, Replies) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<(), Status>> + Send + 'static,
    {
        assert!(self.methods().any(|known| known.name() == method), "no method {method}");
        let handler: Handler = Arc::new(move |call, replies| Box::pin(handler(call, replies)));
        self.handlers.insert(method.into(), handler);
        self
    }

    /// Calls to `method` are recorded, then wait for `gate` before their closure runs.
    pub fn gated(mut self, method: &str, gate: &Gate) -> Self {
        self.gates.insert(method.into(), gate.clone());
        self
    }

    /// Call it again for a replica.
    pub fn start(&self) -> Worker {
        Worker::start(self.clone())
    }

    pub(super) fn methods(&self) -> impl Iterator<Item = MethodDescriptor> {
        self.pool.services().flat_map(|service| service.methods().collect::<Vec<_>>())
    }
}

/// One request, as the worker got it.
#[derive(Clone, Debug)]
pub struct Call {
    /// With the `.proto` file's field names, and with default values.
    pub json: Value,
    pub metadata: MetadataMap,
    /// How many calls to this method came before it.
    pub index: usize,
}

impl Call {
    #[track_caller]
    pub fn header(&self, name: &str) -> &str {
        let Some(value) = self.metadata.get(name) else { panic!("the call has no {name}") };
        value.to_str().unwrap()
    }
}

pub struct Replies {
    pub descriptor: MessageDescriptor,
    pub(super) sender: UnboundedSender<Result<Vec<u8>, Status>>,
}

impl Replies {
    pub fn send(&self, json: Value) {
        let message = DynamicMessage::deserialize(self.descriptor.clone(), json).unwrap();
        self.send_bytes(message.encode_to_vec());
    }

    pub fn send_bytes(&self, message: Vec<u8>) {
        // If the caller has gone, the handler is about to be dropped.
        let _ = self.sender.send(Ok(message));
    }
}

/// Shut until it is opened, and open from then on.
#[derive(Clone, Default)]
pub struct Gate(CancellationToken);

impl Gate {
    pub fn open(&self) {
        self.0.cancel();
    }

    pub async fn wait(&self) {
        self.0.cancelled().await;
    }
}
