//! Relays one gRPC stream to and from one engine process.

use std::{os::unix::process::ExitStatusExt, path::PathBuf, process::Stdio};

use cloakroom_proto::sandbox::{
    MESSAGE_BYTES, RunRequest, RunResponse, run_request, run_response, sandbox_server::Sandbox,
};
use futures_util::{SinkExt, StreamExt};
use prost::Message;
use rustix::process::Signal;
use tokio::{
    process::{Child, Command},
    sync::mpsc,
};
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::codec::LengthDelimitedCodec;
use tonic::{Request, Response, Status, Streaming};

use crate::{engine, places::Places};

type Responses = mpsc::Sender<Result<RunResponse, Status>>;

pub struct Service {
    pub engine: (PathBuf, Vec<String>),
    pub places: Places,
}

#[tonic::async_trait]
impl Sandbox for Service {
    type RunStream = ReceiverStream<Result<RunResponse, Status>>;

    async fn run(
        &self,
        request: Request<Streaming<RunRequest>>,
    ) -> Result<Response<Self::RunStream>, Status> {
        let mut requests = request.into_inner();
        let first = requests.message().await?.unwrap_or_default();
        let Some(run_request::Kind::Program(program)) = &first.kind else {
            return Err(Status::invalid_argument("the first message must be a program"));
        };
        let place = self.places.take(program.owner.clone());
        let place =
            place.ok_or_else(|| Status::resource_exhausted("too many programs are running"))?;

        let mut command = Command::new(&self.engine.0);
        command.args(&self.engine.1).env_clear().kill_on_drop(true);
        let child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (responses, stream) = mpsc::channel(16);
        tokio::spawn(async move {
            // The stream closes at the deadline, or when the frontend gives up.
            let last = tokio::select! {
                last = relay(child, first, requests, &responses) => last,
                () = responses.closed() => return,
            };
            drop(place);
            responses.send(last).await.ok();
        });
        Ok(Response::new(ReceiverStream::new(stream)))
    }
}

/// Returns the last response, without sending it.
async fn relay(
    mut child: Child,
    first: RunRequest,
    requests: Streaming<RunRequest>,
    responses: &Responses,
) -> Result<RunResponse, Status> {
    let (stdin, stdout) =
        child.stdin.take().zip(child.stdout.take()).ok_or_else(|| Status::internal("no pipes"))?;
    let frames = *LengthDelimitedCodec::builder().max_frame_length(MESSAGE_BYTES);
    let (mut input, mut output) = (frames.new_write(stdin), frames.new_read(stdout));

    let feed = async {
        let mut requests = tokio_stream::once(Ok(first)).chain(requests);
        while let Some(Ok(request)) = requests.next().await {
            // An engine that has stopped reading says why in its output or its exit status.
            input.send(prost::bytes::Bytes::from(request.encode_to_vec())).await.ok();
        }
        Err(Status::cancelled("the frontend went away"))
    };
    let drain = async {
        while let Some(frame) = output.next().await {
            let response =
                RunResponse::decode(frame?).map_err(|error| Status::internal(error.to_string()))?;
            if let Some(run_response::Kind::Finish(_)) = response.kind {
                return Ok(response);
            }
            responses.send(Ok(response)).await.ok();
        }
        let signal = child.wait().await?.signal();
        Ok(engine::failure(if signal == Some(Signal::XCPU.as_raw()) {
            engine::out_of_time()
        } else {
            "The program crashed its interpreter.".to_owned()
        }))
    };
    tokio::select! {
        last = drain => last,
        gone = feed => gone,
    }
}
