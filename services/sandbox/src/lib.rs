//! Runs `run_code` programs. It holds no keys and no Redis credentials.
//!
//! Each program gets a process of its own, the [`engine`]. An interpreter cannot be interrupted
//! inside every built-in function, and may crash; a process can always be ended, and takes no other
//! program with it.

pub mod engine;
mod interpreter;
mod places;
mod service;

use std::{path::PathBuf, time::Duration};

use cloakroom_proto::sandbox::{DESCRIPTORS, MESSAGE_BYTES, sandbox_server::SandboxServer};
use cloakroom_worker::Worker;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

/// Processor time for one program. Waiting for tools does not count.
const CPU_TIME: Duration = Duration::from_secs(2);
const MEMORY_BYTES: usize = 64 << 20;
const STACK_BYTES: usize = 1 << 20;
/// What one program logs and returns.
const OUTPUT_BYTES: usize = 1 << 20;

pub struct Options {
    /// A program, and arguments that make it call [`engine::run`].
    pub engine: (PathBuf, Vec<String>),
    /// How many programs run at once. One caller gets a quarter of them.
    pub programs: usize,
    pub worker: cloakroom_worker::Options,
}

/// Serves until `stop`, then lets running programs finish.
pub async fn serve(
    listener: TcpListener,
    options: Options,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    let service =
        service::Service { engine: options.engine, places: places::Places::new(options.programs) };
    let server = SandboxServer::new(service).max_decoding_message_size(MESSAGE_BYTES);
    Ok(Worker::new(options.worker).service(server, DESCRIPTORS).serve(listener, stop).await?)
}
