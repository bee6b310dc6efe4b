//! Which pages and host names may reach `/mcp`. This is what stops DNS rebinding.

use std::{net::IpAddr, sync::Arc, time::Duration};

use anyhow::Context;
use http::{HeaderName, HeaderValue, Method, StatusCode, header, request::Parts, uri::Authority};
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};
use url::Url;

use crate::{
    Config,
    protocol::{Fault, headers},
};

pub struct Guard {
    /// Whether requests need no token, so that reaching the port is all it takes.
    local: bool,
    any_host: bool,
    hosts: Vec<String>,
    any_origin: bool,
    /// Whether tools on the same machine, such as an inspector, may call from any port.
    loopback_origins: bool,
    origins: Vec<String>,
}

impl Guard {
    pub fn new(config: &Config, local: bool) -> anyhow::Result<Self> {
        let http = &config.http;
        let public = config.parsed_public_url()?;
        let public_host = public.host_str().unwrap_or_default();

        let any_origin = http.allowed_origins.iter().any(|origin| origin == "*");
        anyhow::ensure!(
            !(any_origin && local),
            "`http.allowed_origins` cannot be `*` here: any web page could call without a token"
        );
        let mut origins = Vec::new();
        for origin in http.allowed_origins.iter().filter(|origin| *origin != "*") {
            let url = Url::parse(origin).ok().filter(Url::has_host).with_context(|| {
                format!("`http.allowed_origins`: `{origin}` should look like https://example.com")
            })?;
            origins.push(url[..url::Position::BeforePath].to_owned());
        }
        let mut hosts = Vec::new();
        for host in &http.allowed_hosts {
            let authority: Authority = host.parse().with_context(|| {
                format!("`http.allowed_hosts`: `{host}` should look like mcp.example.com")
            })?;
            hosts.push(authority.host().to_owned());
        }
        let any_host = !local && hosts.is_empty();
        if !local {
            origins.push(public.origin().ascii_serialization());
            hosts.push(public_host.to_owned());
        }
        let loopback_origins = local || is_loopback(public_host);
        Ok(Self { local, any_host, hosts, any_origin, loopback_origins, origins })
    }

    pub fn check(&self, request: &Parts) -> Result<(), Fault> {
        let forbid = |why| Err(Fault::refusal(StatusCode::FORBIDDEN, why));
        if !self.any_host && !host_of(request).is_some_and(|host| self.allows_host(host.host())) {
            return forbid(
                "This `Host` is not served. To allow it, add it to `http.allowed_hosts`.",
            );
        }
        if !request.headers.get_all(header::ORIGIN).iter().all(|from| self.allows_origin(from)) {
            return forbid(
                "This `Origin` may not call. To allow it, add it to `http.allowed_origins`.",
            );
        }
        Ok(())
    }

    /// Ports are ignored, since proxies drop them. A probe's bare address cannot be rebound.
    fn allows_host(&self, host: &str) -> bool {
        is_loopback(host)
            || self.hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(host))
            || (!self.local && address(host).is_some())
    }

    fn allows_origin(&self, origin: &HeaderValue) -> bool {
        let Ok(origin) = origin.to_str() else { return false };
        let on_loopback = |url: Url| url.host_str().is_some_and(is_loopback);
        self.any_origin
            || self.origins.iter().any(|allowed| allowed == origin)
            || (self.loopback_origins && Url::parse(origin).is_ok_and(on_loopback))
    }

    pub fn cors(self: Arc<Self>) -> CorsLayer {
        let exposed: [HeaderName; 3] =
            [header::WWW_AUTHENTICATE, header::RETRY_AFTER, headers::SESSION.clone()];
        CorsLayer::new()
            .allow_origin(AllowOrigin::predicate(move |origin, _| self.allows_origin(origin)))
            .allow_methods([Method::GET, Method::POST, Method::DELETE])
            // `Mcp-Param-*` cannot be listed ahead of time.
            .allow_headers(AllowHeaders::mirror_request())
            .expose_headers(exposed)
            .max_age(Duration::from_secs(3600))
    }
}

/// HTTP/2 carries the host in the URI.
fn host_of(request: &Parts) -> Option<Authority> {
    let in_header = || request.headers.get(header::HOST)?.as_bytes().try_into().ok();
    request.uri.authority().cloned().or_else(in_header)
}

fn address(host: &str) -> Option<IpAddr> {
    host.trim_start_matches('[').trim_end_matches(']').parse().ok()
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost") || address(host).is_some_and(|ip| ip.is_loopback())
}
