//! Child processes that end with their test.

use std::{
    fs,
    net::{Ipv4Addr, SocketAddr},
    process::{Child, Command, ExitStatus, Stdio},
    time::{Duration, Instant},
};

use rustix::process::Pid;
pub use rustix::process::Signal;
use tempfile::NamedTempFile;
use tokio::net::TcpSocket;

/// How long any wait lasts before its test fails. Generous, since the machine may be busy.
pub const PATIENCE: Duration = Duration::from_secs(60);
const POLL: Duration = Duration::from_millis(20);
const LINES_SHOWN: usize = 40;

/// Killed when dropped. If its test is failing, the end of its output is shown.
pub struct Process {
    name: String,
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    pub fn spawn(name: &str, command: &mut Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command.stdin(Stdio::null()).stdout(stdout.reopen().unwrap());
        let child = command.stderr(stderr.reopen().unwrap()).spawn().unwrap_or_else(|error| {
            panic!("cannot start {name}: {error}. tests/run installs what the tests need.")
        });
        Self { name: name.into(), child, stdout, stderr }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn stdout(&self) -> String {
        text(&self.stdout)
    }

    pub fn stderr(&self) -> String {
        text(&self.stderr)
    }

    /// The first whole line, on either stream, that contains `needle`.
    pub async fn wait_for_line(&mut self, needle: &str) -> String {
        eventually(&format!("{} logs {needle:?}", self.name), async || {
            let exit = self.exit_status();
            let line = [self.stderr(), self.stdout()].iter().find_map(|output| {
                let mut lines = output.split_inclusive('\n');
                let line = lines.find(|line| line.ends_with('\n') && line.contains(needle))?;
                Some(line.trim_end().to_owned())
            });
            if let (None, Some(exit)) = (&line, exit) {
                panic!("{} ended ({exit}) without logging {needle:?}", self.name);
            }
            line
        })
        .await
    }

    /// `None` while it runs.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    pub async fn wait(&mut self) -> ExitStatus {
        eventually(&format!("{} ends", self.name), async || self.exit_status()).await
    }

    /// Does nothing once the process has ended, when its id may be another's.
    pub fn signal(&mut self, signal: Signal) {
        if self.exit_status().is_none() {
            rustix::process::kill_process(Pid::from_child(&self.child), signal).unwrap();
        }
    }

    /// Returns once the process is gone.
    pub fn kill(&mut self) {
        self.signal(Signal::KILL);
        self.child.wait().unwrap();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            for (stream, output) in [("stdout", self.stdout()), ("stderr", self.stderr())] {
                let lines: Vec<_> = output.lines().collect();
                let last = &lines[lines.len().saturating_sub(LINES_SHOWN)..];
                if !last.is_empty() {
                    eprintln!("--- {} {stream}\n{}", self.name, last.join("\n"));
                }
            }
        }
    }
}

fn text(file: &NamedTempFile) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned()
}

/// Repeats `check` until it gives a value. `what` completes "gave up waiting until".
pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = check().await {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        tokio::time::sleep(POLL).await;
    }
}

/// A loopback port for a server that cannot take port 0, or that restarts on the same port.
///
/// It stays bound but never listens. So Linux gives it to nobody else, while a server that sets
/// `SO_REUSEADDR`, as Redis, nginx and tokio do, can still listen on it.
pub struct Port(TcpSocket);

impl Port {
    pub fn reserve() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.set_reuseaddr(true).unwrap();
        socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        Self(socket)
    }

    pub fn address(&self) -> SocketAddr {
        self.0.local_addr().unwrap()
    }

    pub fn number(&self) -> u16 {
        self.address().port()
    }
}
