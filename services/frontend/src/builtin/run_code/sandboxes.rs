//! Reaches `cloakroom sandbox`.

use std::time::Duration;

use anyhow::Context;
use cloakroom_proto::sandbox::{
    MESSAGE_BYTES, Program, RunRequest, ToolResult, run_request, run_response,
    sandbox_client::SandboxClient,
};
use futures_util::{Stream, StreamExt, stream};
use rand::seq::SliceRandom;
use tokio::{sync::mpsc, time::Instant};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::transport::{Channel, Endpoint};

use crate::{
    builtin::SandboxConfig,
    error::{CallError, Code},
    pipeline::Admitted,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Sandboxes(Vec<Endpoint>);

impl Sandboxes {
    pub fn new(config: &SandboxConfig) -> anyhow::Result<Self> {
        let endpoints = config.addresses.iter().map(|address| {
            let endpoint = Endpoint::from_shared(format!("http://{address}"));
            let endpoint = endpoint
                .with_context(|| format!("sandbox.addresses: `{address}` is not HOST:PORT"))?;
            Ok(endpoint.connect_timeout(CONNECT_TIMEOUT))
        });
        endpoints.collect::<anyhow::Result<_>>().map(Self)
    }

    pub fn check_configured(&self) -> Result<(), CallError> {
        if !self.0.is_empty() {
            return Ok(());
        }
        let cause = "This server has no sandbox to run programs in: its operator must run `cloakroom sandbox` \
            and set `sandbox.addresses`.";
        Err(CallError::new(
            Code::FailedPrecondition,
            cause,
            "Call the tools directly, by name, if your client lets you.",
        ))
    }

    /// Starts `program`. Dropping what is returned ends it.
    pub async fn run(
        &self,
        admitted: &Admitted<'_>,
        program: Program,
    ) -> Result<
        (
            mpsc::UnboundedSender<ToolResult>,
            impl Stream<Item = Result<run_response::Kind, CallError>> + use<>,
        ),
        CallError,
    > {
        let (results, queued) = mpsc::unbounded_channel();
        let kinds = stream::iter([run_request::Kind::Program(program)])
            .chain(UnboundedReceiverStream::new(queued).map(run_request::Kind::Result));
        let mut request = tonic::Request::new(kinds.map(|kind| RunRequest { kind: Some(kind) }));
        request.set_timeout(admitted.deadline.duration_since(Instant::now()));
        admitted.call.trace.inject(request.metadata_mut().as_mut());

        let mut client =
            SandboxClient::new(self.connect().await?).max_decoding_message_size(MESSAGE_BYTES);
        let responses = client.run(request).await.map_err(to_error)?.into_inner().map(|response| {
            response
                .map_err(to_error)?
                .kind
                .ok_or_else(|| CallError::internal("The sandbox sent an empty message."))
        });
        Ok((results, responses))
    }

    /// A connection per program costs little beside the program, and lets a Service balance them.
    async fn connect(&self) -> Result<Channel, CallError> {
        let mut endpoints: Vec<_> = self.0.iter().collect();
        endpoints.shuffle(&mut rand::rng());
        for endpoint in endpoints {
            match endpoint.connect().await {
                Ok(channel) => return Ok(channel),
                Err(error) => {
                    tracing::warn!(sandbox = %endpoint.uri(), ?error, "cannot reach a sandbox")
                }
            }
        }
        Err(CallError::unavailable("The sandbox cannot be reached."))
    }
}

fn to_error(status: tonic::Status) -> CallError {
    match status.code() {
        tonic::Code::ResourceExhausted => CallError::unavailable("Too many programs are running.")
            .retry_after(Duration::from_millis(500)),
        tonic::Code::DeadlineExceeded => CallError::deadline_exceeded(),
        _ => CallError::unavailable("The sandbox failed while it ran the program."),
    }
}
