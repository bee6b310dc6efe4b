//! One client on standard input and output, a message to a line.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::Frontend;

/// Serves one client on stdin and stdout until stdin closes or `stop`, then drains.
pub async fn serve_stdio(frontend: Arc<Frontend>, stop: CancellationToken) -> anyhow::Result<()> {
    todo!()
}
