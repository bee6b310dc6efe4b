//! Serves a router on tokio's default runtime, or, with `tuned`, as Cloakroom does.

use axum::Router;

#[cfg(feature = "tuned")]
mod tuned;

/// `make` runs once in each runtime, so that connections to Redis and the worker stay with it.
pub fn serve(
    address: &str,
    make: impl AsyncFn() -> anyhow::Result<Router> + Sync,
) -> anyhow::Result<()> {
    #[cfg(feature = "tuned")]
    return tuned::serve(address, make);

    #[cfg(not(feature = "tuned"))]
    tokio::runtime::Runtime::new()?.block_on(async {
        use axum::serve::ListenerExt;
        let listener = tokio::net::TcpListener::bind(address).await?;
        let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
        Ok(axum::serve(listener, make().await?.into_make_service()).await?)
    })
}
