//! A real nginx, as a plain round-robin balancer.

use std::{fs, net::SocketAddr, process::Command};

use tempfile::TempDir;
use tokio::net::TcpStream;

use super::{Port, Process, eventually};

pub struct Nginx {
    _process: Process,
    _directory: TempDir,
    port: Port,
}

impl Nginx {
    /// A request moves on to the next upstream only if it could not be sent.
    pub async fn start(port: Port, upstreams: &[SocketAddr]) -> Self {
        let directory = TempDir::new().unwrap();
        let address = port.address();
        let servers: String =
            upstreams.iter().map(|address| format!("server {address} max_fails=0;")).collect();
        let temporary: String = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path {kind};"))
            .concat();
        let settings = format!(
            "daemon off; master_process off; pid nginx.pid; error_log stderr;
            events {{ worker_connections 2048; }}
            http {{
                access_log off; client_max_body_size 0; {temporary}
                upstream frontends {{ {servers} }}
                server {{
                    listen {address};
                    location / {{
                        proxy_pass http://frontends;
                        proxy_http_version 1.1;
                        proxy_set_header Host $http_host;
                    }}
                }}
            }}"
        );
        fs::write(directory.path().join("nginx.conf"), settings).unwrap();
        // Debian's place for it, which is not on an ordinary user's PATH.
        let mut command = Command::new("/usr/sbin/nginx");
        command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(directory.path());
        let mut process = Process::spawn("nginx", &mut command);
        eventually("nginx listens", async || {
            assert_eq!(process.exit_status(), None, "nginx ended");
            TcpStream::connect(address).await.ok()
        })
        .await;
        Self { _process: process, _directory: directory, port }
    }

    pub fn address(&self) -> SocketAddr {
        self.port.address()
    }
}
