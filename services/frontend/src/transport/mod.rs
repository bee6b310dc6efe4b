//! Carries JSON-RPC messages over Streamable HTTP and stdio.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::Frontend;

#[derive(Clone, Debug, Default, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {}

/// Bound first, so that a caller can learn the addresses when it asked for port 0.
pub struct Listeners {
    pub public: std::net::TcpListener,
    pub admin: Option<std::net::TcpListener>,
}

/// Serves HTTP on a runtime per core until `stop`, then drains.
pub async fn serve(
    frontend: Arc<Frontend>,
    listeners: Listeners,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    todo!()
}

/// Serves one client on stdin and stdout until stdin closes or `stop`, then drains.
pub async fn serve_stdio(frontend: Arc<Frontend>, stop: CancellationToken) -> anyhow::Result<()> {
    todo!()
}
