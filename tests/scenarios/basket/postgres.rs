//! A real PostgreSQL server, from Debian's package.

use std::{
    fs,
    os::unix::{fs::chown, process::CommandExt},
    process::Command,
};

use tempfile::TempDir;

use crate::harness::{Port, Process, Signal};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

pub struct Postgres {
    process: Process,
    port: Port,
    _directory: TempDir,
}

impl Postgres {
    pub async fn start() -> Self {
        let versions = fs::read_dir("/usr/lib/postgresql").expect("PostgreSQL: run tests/run");
        let mut programs = versions.map(|version| version.unwrap().path().join("bin"));
        let programs = programs.find(|bin| bin.join("initdb").exists()).expect("run tests/run");
        // A TMPDIR of root's may be closed to other users.
        let (directory, port) = (TempDir::new_in("/tmp").unwrap(), Port::reserve());
        let user = rustix::process::geteuid().is_root().then_some(NOBODY);
        chown(&directory, user, user).unwrap();
        let spawn = |program: &str, arguments: &[&str]| {
            let mut command = Command::new(programs.join(program));
            command.current_dir(&directory).args(["-D", "data"]).args(arguments);
            if let Some(user) = user {
                command.uid(user).gid(user);
            }
            Process::spawn(program, command.env("LC_ALL", "C"))
        };

        let mut setup = spawn("initdb", &["--no-sync", "--auth=trust", "-U", "shop", "-E", "UTF8"]);
        assert!(setup.wait().await.success());
        let number = port.number().to_string();
        let mut process = spawn("postgres", &["-F", "-h", "127.0.0.1", "-k", "", "-p", &number]);
        process.wait_for_line("ready to accept connections").await;
        Self { process, port, _directory: directory }
    }

    pub fn url(&self) -> String {
        format!("postgres://shop@{}/postgres", self.port.address())
    }
}

impl Drop for Postgres {
    /// Unlike a kill, this ends its children and frees its shared memory.
    fn drop(&mut self) {
        self.process.signal(Signal::QUIT);
        while self.process.exit_status().is_none() {
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
    }
}
