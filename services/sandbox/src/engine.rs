//! The process that runs one program. It speaks the gRPC messages on stdin and stdout, each after
//! its length as four big-endian bytes.

use std::io::{Read, Write, stdin, stdout};

use anyhow::{Context, bail};
use cloakroom_proto::sandbox::{Finish, RunRequest, RunResponse, run_request, run_response};
use prost::Message;
use rustix::process::{Resource, Rlimit, setpriority_process, setrlimit};

use crate::{
    CPU_TIME,
    interpreter::{Interpreter, Stopped},
};

pub fn run() -> anyhow::Result<()> {
    confine()?;
    let run_request::Kind::Program(program) = receive()? else { bail!("expected a program") };
    let mut interpreter = Interpreter::new()?;
    let mut step = interpreter.start(&program);
    loop {
        let calls = match step {
            Ok(calls) => calls,
            Err(Stopped(finish)) => return send(&response(run_response::Kind::Finish(finish))),
        };
        for call in calls {
            send(&response(run_response::Kind::Call(call)))?;
        }
        let run_request::Kind::Result(result) = receive()? else { bail!("expected a result") };
        step = interpreter.answer(&result);
    }
}

/// Programs have no way to reach files or the network. This holds even if the interpreter has a bug.
fn confine() -> rustix::io::Result<()> {
    let limit = |resource, soft, hard| {
        setrlimit(resource, Rlimit { current: Some(soft), maximum: Some(hard) })
    };
    // The interpreter stops itself first where it can, because it then knows the line.
    limit(Resource::Cpu, CPU_TIME.as_secs() + 1, CPU_TIME.as_secs() + 2)?;
    for resource in [Resource::Nofile, Resource::Nproc, Resource::Fsize, Resource::Core] {
        limit(resource, 0, 0)?;
    }
    // Below a frontend on the same machine, but not so low as to starve. It fails only if we are lower already.
    setpriority_process(None, 5).ok();
    Ok(())
}

pub(crate) fn out_of_time() -> String {
    format!("The program used up its {} seconds of processor time.", CPU_TIME.as_secs())
}

pub(crate) fn failure(text: String) -> RunResponse {
    response(run_response::Kind::Finish(Finish { text, failed: true }))
}

fn response(kind: run_response::Kind) -> RunResponse {
    RunResponse { kind: Some(kind) }
}

fn receive() -> anyhow::Result<run_request::Kind> {
    let mut length = [0; 4];
    stdin().read_exact(&mut length)?;
    let mut frame = vec![0; u32::from_be_bytes(length) as usize];
    stdin().read_exact(&mut frame)?;
    RunRequest::decode(frame.as_slice())?.kind.context("an empty message")
}

fn send(response: &RunResponse) -> anyhow::Result<()> {
    let mut frame = u32::try_from(response.encoded_len())?.to_be_bytes().to_vec();
    response.encode(&mut frame)?;
    stdout().write_all(&frame)?;
    Ok(stdout().flush()?)
}
