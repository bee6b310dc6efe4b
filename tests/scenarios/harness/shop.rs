//! A real `cloakroom shop` process.

use std::{net::SocketAddr, process::Command};

use super::{Port, Process, cloakroom, programs::listening};

pub struct Shop {
    pub process: Process,
    command: Command,
    port: Port,
}

impl Shop {
    /// `arguments` are those after `--listen`.
    pub async fn start(arguments: &[&str]) -> Self {
        Self::start_with(arguments, &[]).await
    }

    pub async fn start_with(arguments: &[&str], environment: &[(&str, &str)]) -> Self {
        let port = Port::reserve();
        let mut command = cloakroom(&["shop", "--listen", &port.address().to_string()]);
        command.args(arguments).envs(environment.iter().copied());
        Self { process: Self::spawn(&mut command).await, command, port }
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }

    /// Kills it if it runs, and starts it again on the same port.
    pub async fn restart(&mut self) {
        self.process.kill();
        self.process = Self::spawn(&mut self.command).await;
    }

    async fn spawn(command: &mut Command) -> Process {
        let mut process = Process::spawn("shop", command);
        listening(&mut process, "address").await;
        process
    }
}
