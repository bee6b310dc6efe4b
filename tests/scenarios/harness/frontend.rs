//! A real `cloakroom serve` process.

use std::{net::SocketAddr, path::PathBuf, process::Command};

use serde_json::Value;

use super::{Port, Process, Signal, client::http, cloakroom, eventually, programs::listening};

/// It keeps its ports through a restart.
pub struct Frontend {
    pub process: Process,
    command: Command,
    port: Port,
    admin_port: Port,
}

impl Frontend {
    pub(super) fn spawn(
        port: Port,
        config_file: PathBuf,
        environment: &[(String, String)],
    ) -> Self {
        let admin_port = Port::reserve();
        let mut command = cloakroom(&["serve", "--config", config_file.to_str().unwrap()]);
        command.current_dir(config_file.parent().unwrap());
        command.env("CLOAKROOM_LISTEN", port.address().to_string());
        command.env("CLOAKROOM_ADMIN_LISTEN", admin_port.address().to_string());
        command.envs(environment.iter().cloned());
        let process = Process::spawn("frontend", &mut command);
        Self { process, command, port, admin_port }
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    pub fn admin_address(&self) -> SocketAddr {
        self.admin_port.address()
    }

    pub fn url(&self) -> String {
        format!("http://{}/mcp", self.address())
    }

    /// The status and text of `path` on the admin port.
    pub async fn admin(&self, path: &str) -> (u16, String) {
        let url = format!("http://{}{path}", self.admin_address());
        let response = http().get(url).send().await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    }

    pub fn logs(&self) -> String {
        self.process.stderr()
    }

    /// The audit lines written so far.
    pub fn audit(&self) -> Vec<Value> {
        let output = self.process.stdout();
        let lines = output.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        lines.map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn kill(&mut self) {
        self.process.kill();
    }

    pub fn pause(&mut self) {
        self.process.signal(Signal::STOP);
    }

    pub fn resume(&mut self) {
        self.process.signal(Signal::CONT);
    }

    /// Sends SIGTERM. `process.wait()` then gives the exit status.
    pub fn terminate(&mut self) {
        self.process.signal(Signal::TERM);
    }

    /// Kills it if it runs, and starts it again.
    pub async fn restart(&mut self) {
        self.process.kill();
        self.process = Process::spawn("frontend", &mut self.command);
        self.wait_until_ready().await;
    }

    pub async fn wait_until_listening(&mut self) {
        listening(&mut self.process, "address").await;
    }

    pub async fn wait_until_ready(&mut self) {
        self.wait_until_listening().await;
        let ready = async || (self.admin("/readyz").await.0 == 200).then_some(());
        eventually("the frontend is ready", ready).await;
    }
}
