//! Serves one connection, in HTTP/1.1 or HTTP/2 without TLS.

use std::{
    convert::Infallible,
    pin::pin,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use axum::{Router, body::Body, extract::Request, response::Response, routing::any};
use http::{HeaderValue, Version, header};
use hyper::{body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto::Builder,
};
use tokio::{net::TcpStream, time::sleep};
use tower::ServiceExt;
use tower_http::cors::CorsLayer;

use super::endpoint::{self, Endpoint};
use crate::{auth, protocol::Capacity};

/// The request line and all headers. Some providers' tokens run to many kilobytes.
const MAX_HEADER_BYTES: usize = 64 * 1024;
const MAX_CONCURRENT_STREAMS: u32 = 256;
/// How long an idle connection stays open in a drain, for a request that is already on its way.
const LAST_CALL: Duration = Duration::from_millis(250);

/// All that one thread needs to serve the public port.
pub struct Site {
    endpoint: Arc<Endpoint>,
    router: Router,
    protocols: Builder<TokioExecutor>,
    /// Set from the start of a drain, so that clients move on after their next response.
    leaving: Arc<AtomicBool>,
    /// Those whose response has yet to begin.
    pub requests: Capacity,
}

/// What a connection's requests tell its watchdog.
#[derive(Default)]
struct Activity {
    http1: AtomicBool,
    http2: AtomicBool,
    lately: AtomicBool,
}

impl Site {
    pub fn new(endpoint: Endpoint, leaving: Arc<AtomicBool>) -> Self {
        let endpoint = Arc::new(endpoint);
        let frontend = &endpoint.dispatcher.frontend;
        let served = endpoint.clone();
        let mcp = any(move |request: Request| async move { served.serve(request).await })
            // Outside authentication, so that a preflight passes and a page can read the 401.
            .layer(endpoint.guard.clone().cors());
        let mut router = auth::well_known(frontend).layer(CorsLayer::permissive());
        for path in endpoint::PATHS {
            router = router.route(path, mcp.clone());
        }

        let config = &frontend.config.http;
        let mut protocols = Builder::new(TokioExecutor::new());
        protocols
            .http1()
            .timer(TokioTimer::new())
            .header_read_timeout(config.idle_timeout)
            .max_buf_size(MAX_HEADER_BYTES);
        protocols
            .http2()
            .timer(TokioTimer::new())
            .keep_alive_interval(config.idle_timeout)
            .keep_alive_timeout(config.transfer_timeout)
            .max_header_list_size(MAX_HEADER_BYTES as u32)
            .max_concurrent_streams(MAX_CONCURRENT_STREAMS);
        Self { endpoint, router, protocols, leaving, requests: Capacity::new(usize::MAX) }
    }

    pub async fn serve(self: Arc<Self>, stream: TcpStream) {
        let dispatcher = &self.endpoint.dispatcher;
        let activity = Activity::default();
        let service = service_fn(|request: Request<Incoming>| {
            let http2 = request.version() == Version::HTTP_2;
            if http2 { &activity.http2 } else { &activity.http1 }.store(true, Relaxed);
            activity.lately.store(true, Relaxed);
            // Boxed, so that an idle connection does not keep room for a request.
            Box::pin(self.clone().respond(request.map(Body::new), http2))
        });
        let mut connection = pin!(self.protocols.serve_connection(TokioIo::new(stream), service));
        let idle = activity.lapsed(dispatcher.frontend.config.http.idle_timeout);
        let closing = async {
            dispatcher.closing.cancelled().await;
            sleep(LAST_CALL).await;
        };
        tokio::select! {
            biased;
            _ = connection.as_mut() => return,
            () = idle => {}
            () = closing => {}
        }
        if activity.http1.load(Relaxed) || activity.http2.load(Relaxed) {
            connection.as_mut().graceful_shutdown();
            let _ = connection.await;
        }
    }

    async fn respond(
        self: Arc<Self>,
        request: Request,
        http2: bool,
    ) -> Result<Response, Infallible> {
        let _open = self.requests.take(1);
        // Nearly every request is for `/mcp` and not from a page, so needs no routing and no CORS.
        let direct = endpoint::PATHS.contains(&request.uri().path())
            && !request.headers().contains_key(header::ORIGIN);
        let mut response = match direct {
            true => self.endpoint.serve(request).await,
            false => self.router.clone().oneshot(request).await?,
        };
        if !http2 && self.leaving.load(Relaxed) {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        Ok(response)
    }
}

impl Activity {
    /// Returns once a whole `period` has seen no new request. hyper times HTTP/1 itself, but
    /// neither HTTP/2 nor a connection that has yet to show which it is.
    async fn lapsed(&self, period: Duration) {
        loop {
            sleep(period).await;
            if self.http1.load(Relaxed) {
                return std::future::pending().await;
            }
            if !self.lately.swap(false, Relaxed) {
                return;
            }
        }
    }
}
