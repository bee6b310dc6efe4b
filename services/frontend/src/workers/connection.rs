//! One HTTP/2 connection to one replica.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::Context;
use arc_swap::ArcSwap;
use bytes::Bytes;
use h2::client::SendRequest;
use http::{
    HeaderMap, HeaderValue, Method, Uri,
    header::{CONTENT_TYPE, HeaderName, TE},
    uri::{Authority, PathAndQuery, Scheme},
};
use prost::Message;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
    time::{Instant, timeout},
};
use tokio_util::sync::CancellationToken;
use tonic_health::pb::{HealthCheckResponse, health_check_response::ServingStatus};

use super::{
    credentials::Tls,
    fault::Fault,
    stream::{self, Stream},
};
use crate::catalog::Descriptors;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct Connection {
    sender: SendRequest<Bytes>,
    scheme: Scheme,
    authority: Authority,
    secrets: Arc<ArcSwap<HeaderMap>>,
    /// What the process at the other end serves. It belongs to the connection, since the next one
    /// to the same address may reach another version. `None` if the worker is not asked.
    pub schema: Option<Arc<Descriptors>>,
    /// Cancelled once the connection should take no new calls.
    pub retired: CancellationToken,
}

/// What a replica said to `grpc.health.v1.Health/Check`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pulse {
    Serving,
    NotServing,
    /// It is alive, and has no health service.
    Unserved,
    /// The connection is closed or closing.
    Closed,
    Silent,
}

impl Connection {
    pub async fn open(
        address: SocketAddr,
        authority: Authority,
        tls: Option<&Tls>,
        secrets: Arc<ArcSwap<HeaderMap>>,
    ) -> anyhow::Result<Self> {
        let retired = CancellationToken::new();
        let connect = async {
            let socket = TcpStream::connect(address).await?;
            socket.set_nodelay(true)?;
            let Some(tls) = tls else {
                let hint = "it does not answer in plain HTTP/2; if it uses TLS, set `tls`";
                return handshake(socket, retired.clone()).await.context(hint);
            };
            let name = tls.server_name(authority.host())?;
            let socket = tls.connector()?.connect(name, socket).await.context("TLS failed")?;
            let hint = "it hung up after TLS began; for mutual TLS, check `tls.cert` and `tls.key`";
            handshake(socket, retired.clone()).await.context(hint)
        };
        let sender =
            timeout(CONNECT_TIMEOUT, connect).await.ok().context("it does not answer")??;
        let scheme = if tls.is_some() { Scheme::HTTPS } else { Scheme::HTTP };
        Ok(Self { sender, scheme, authority, secrets, schema: None, retired })
    }

    /// Sends a whole request. `body` is framed, and `limit` is on the whole reply.
    pub fn send(
        &self,
        path: PathAndQuery,
        mut metadata: HeaderMap,
        body: Bytes,
        deadline: Option<Instant>,
        limit: usize,
    ) -> Result<Stream, Fault> {
        metadata.insert(CONTENT_TYPE, HeaderValue::from_static("application/grpc"));
        metadata.insert(TE, HeaderValue::from_static("trailers"));
        if let Some(deadline) = deadline {
            let name = const { HeaderName::from_static("grpc-timeout") };
            metadata.insert(name, stream::timeout_header(deadline - Instant::now()));
        }
        // Keeps values that never repeat from pushing the others out of the HPACK table.
        for (name, value) in &mut metadata {
            if matches!(name.as_str(), "grpc-timeout" | "traceparent" | "cloakroom-idempotency-key")
            {
                value.set_sensitive(true);
            }
        }
        for (name, value) in self.secrets.load().iter() {
            metadata.insert(name, value.clone());
        }
        let mut request = http::Request::new(());
        *request.method_mut() = Method::POST;
        *request.headers_mut() = metadata;
        *request.uri_mut() = Uri::builder()
            .scheme(self.scheme.clone())
            .authority(self.authority.clone())
            .path_and_query(path)
            .build()
            .expect("all three parts are there");

        let Ok((response, mut sending)) = self.sender.clone().send_request(request, false) else {
            self.retired.cancel();
            return Err(Fault::TurnedAway);
        };
        // If this fails, the response says why.
        let _ = sending.send_data(body, true);
        Ok(Stream::new(response, limit))
    }

    /// Whether it is closed, or the peer has said that it is going away.
    pub fn is_closing(&self) -> bool {
        let mut context = std::task::Context::from_waker(std::task::Waker::noop());
        matches!(self.sender.clone().poll_ready(&mut context), std::task::Poll::Ready(Err(_)))
    }

    /// Any answer shows life. It is a call because stock servers hang up on repeated pings.
    pub async fn pulse(&self) -> Pulse {
        let path = PathAndQuery::from_static("/grpc.health.v1.Health/Check");
        let check = async {
            self.send(path, HeaderMap::new(), stream::frame(&[[]]), None, 1024)?.only().await
        };
        match timeout(PROBE_TIMEOUT, check).await {
            Ok(Ok(reply)) => match HealthCheckResponse::decode(reply).map(|reply| reply.status()) {
                Ok(ServingStatus::NotServing) => Pulse::NotServing,
                _ => Pulse::Serving,
            },
            Ok(Err(Fault::Broken(_) | Fault::TurnedAway)) if self.is_closing() => Pulse::Closed,
            Ok(Err(fault)) if fault.is_the_replicas() && !fault.is_unimplemented() => {
                Pulse::NotServing
            }
            Ok(Err(_)) => Pulse::Unserved,
            Err(_) => Pulse::Silent,
        }
    }
}

async fn handshake(
    socket: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    retired: CancellationToken,
) -> anyhow::Result<SendRequest<Bytes>> {
    let (sender, mut driver) = h2::client::Builder::new()
        .initial_window_size(2 << 20)
        .initial_connection_window_size(16 << 20)
        .max_header_list_size(64 << 10)
        .enable_push(false)
        // Replies to cancelled calls are no reason to drop the others.
        .max_local_error_reset_streams(None)
        .handshake(socket)
        .await?;
    let mut pings = driver.ping_pong().expect("a new connection has it");
    // The kernel accepts connections for a paused process, so we wait to hear from the process
    // itself before it gets a request. This is the only ping that we ever send.
    tokio::select! {
        biased;
        pong = pings.ping(h2::Ping::opaque()) => { pong?; }
        ended = &mut driver => {
            ended?;
            anyhow::bail!("the connection was closed");
        }
    }
    tokio::spawn(async move {
        let _retire = retired.drop_guard();
        driver.await
    });
    Ok(sender)
}
