//! TCP, TLS and the two versions of HTTP.

use std::{convert::Infallible, sync::Arc, time::Duration};

use anyhow::{Context, bail, ensure};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Uri, header};
use http_body_util::Full;
use hyper::{
    body::{Body, Incoming},
    client::conn::{http1, http2},
};
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustls::pki_types::{CertificateDer, ServerName, pem::PemObject};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};
use tokio_rustls::TlsConnector;
use tokio_util::task::AbortOnDropHandle;
use url::{Host, Position, Url};

use super::Failure;
use crate::Options;

/// A thousand clients with megabytes queued would run this machine's TCP out of memory, and the
/// packets that it then lost would count as the server's latency.
#[cfg(target_os = "linux")]
const MOST_UNSENT_BYTES: u32 = 128 * 1024;

/// The server under test, and how to reach it.
pub struct Target {
    pub endpoints: Vec<Endpoint>,
    pub timeout: Duration,
    pub reconnect: bool,
    http2: bool,
}

pub struct Endpoint {
    /// The URL without its query, which may hold a secret.
    pub name: String,
    pub uri: Uri,
    pub headers: HeaderMap,
    host: String,
    port: u16,
    tls: Option<TlsConnector>,
}

/// Closes when dropped.
pub struct Connection<B = Full<Bytes>> {
    sender: Sender<B>,
    _driver: AbortOnDropHandle<hyper::Result<()>>,
}

enum Sender<B> {
    Http1(http1::SendRequest<B>),
    Http2(http2::SendRequest<B>),
}

pub trait RequestBody: Body<Data = Bytes, Error = Infallible> + Send + Unpin + 'static {}

impl<B: Body<Data = Bytes, Error = Infallible> + Send + Unpin + 'static> RequestBody for B {}

impl Target {
    pub fn new(options: &Options) -> anyhow::Result<Self> {
        let endpoints = options.urls.iter().map(|url| Endpoint::new(url, options));
        Ok(Self {
            endpoints: endpoints.collect::<anyhow::Result<_>>()?,
            timeout: options.timeout,
            reconnect: options.reconnect,
            http2: options.http2,
        })
    }

    pub async fn connect<B: RequestBody>(&self, endpoint: usize) -> Result<Connection<B>, Failure> {
        let endpoint = &self.endpoints[endpoint];
        let connecting = async {
            let tcp = TcpStream::connect((endpoint.host.as_str(), endpoint.port)).await?;
            tcp.set_nodelay(true)?;
            #[cfg(target_os = "linux")]
            socket2::SockRef::from(&tcp).set_tcp_notsent_lowat(MOST_UNSENT_BYTES)?;
            let Some(tls) = &endpoint.tls else { return self.handshake(tcp).await };
            let name = ServerName::try_from(endpoint.host.clone())?;
            self.handshake(tls.connect(name, tcp).await?).await
        };
        let connected = tokio::time::timeout(self.timeout, connecting).await;
        let connected = connected.context("no connection in time").flatten();
        connected.map_err(|error| Failure::unsent("connect", format!("{error:#}")))
    }

    async fn handshake<B: RequestBody>(
        &self,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    ) -> anyhow::Result<Connection<B>> {
        let stream = TokioIo::new(stream);
        let (sender, driver) = if self.http2 {
            let (sender, driver) = http2::handshake(TokioExecutor::new(), stream).await?;
            (Sender::Http2(sender), tokio::spawn(driver))
        } else {
            let (sender, driver) = http1::handshake(stream).await?;
            (Sender::Http1(sender), tokio::spawn(driver))
        };
        Ok(Connection { sender, _driver: AbortOnDropHandle::new(driver) })
    }
}

impl Endpoint {
    fn new(url: &Url, options: &Options) -> anyhow::Result<Self> {
        let plain = url.username().is_empty() && url.password().is_none();
        ensure!(plain, "a URL cannot hold credentials: use --token or --header");
        let name = url[..Position::AfterPath].to_owned();
        let tls = match url.scheme() {
            "http" => None,
            "https" => Some(tls_connector(options)?),
            _ => bail!("{name} must start with http:// or https://"),
        };
        let host = match url.host().context("the URL has no host")? {
            Host::Ipv6(address) => address.to_string(),
            host => host.to_string(),
        };

        let mut headers = HeaderMap::with_capacity(12);
        let accept = HeaderValue::from_static("application/json, text/event-stream");
        headers.insert(header::ACCEPT, accept);
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let uri = if options.http2 {
            &url[..Position::AfterQuery]
        } else {
            headers.insert(header::HOST, url[Position::BeforeHost..Position::AfterPort].parse()?);
            &url[Position::BeforePath..Position::AfterQuery]
        };
        headers.extend(HeaderMap::from_iter(options.headers.iter().cloned()));
        let port = url.port_or_known_default().context("the URL has no port")?;
        Ok(Self { name, uri: uri.parse()?, headers, host, port, tls })
    }
}

fn tls_connector(options: &Options) -> anyhow::Result<TlsConnector> {
    let certificates = match &options.ca_file {
        Some(file) => {
            CertificateDer::pem_slice_iter(cloakroom_settings::read_text(file)?.as_bytes())
                .collect::<Result<_, _>>()
                .with_context(|| format!("cannot read certificates from {}", file.display()))?
        }
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    ensure!(!roots.is_empty(), "there is no certificate to trust: give some with --ca-file");
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let mut config = rustls::ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth();
    config.alpn_protocols = vec![if options.http2 { "h2" } else { "http/1.1" }.into()];
    Ok(Arc::new(config).into())
}

impl<B: RequestBody> Connection<B> {
    /// `None` if the server has closed it since its last use.
    pub async fn ready(mut self) -> Option<Self> {
        let ready = match &mut self.sender {
            Sender::Http1(sender) => sender.ready().await,
            Sender::Http2(sender) => sender.ready().await,
        };
        ready.is_ok().then_some(self)
    }

    pub async fn send(
        &mut self,
        request: http::Request<B>,
    ) -> Result<http::Response<Incoming>, Failure> {
        let response = match &mut self.sender {
            Sender::Http1(sender) => sender.try_send_request(request).await,
            Sender::Http2(sender) => sender.try_send_request(request).await,
        };
        response.map_err(|error| match error.message() {
            Some(_) => Failure::unsent("connect", error.error().to_string()),
            None => Failure::disconnected(error.into_error()),
        })
    }
}
