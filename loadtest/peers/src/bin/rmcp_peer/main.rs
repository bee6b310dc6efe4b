//! The frontend's job for the basket tools, written on the official Rust SDK.
//!
//! It checks tokens and handles through caches, sends Redis the frontend's own commands, and calls
//! the same worker. It keeps no audit log and no metrics, and its types are compiled in.

mod identity;
mod store;
mod tools;

use std::sync::Arc;

use anyhow::bail;
use axum::{Router, middleware};
use cloakroom_proto::shop_v1::baskets_client::BasketsClient;
use rmcp::transport::streamable_http_server::{
    StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
};

use crate::{identity::Identity, store::Store, tools::Baskets};

fn main() -> anyhow::Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [address, redis, worker, key_file, audience] = &arguments[..] else {
        bail!("usage: rmcp_peer ADDRESS REDIS_URL WORKER_ADDRESS KEY_FILE AUDIENCE");
    };
    let identity = Arc::new(Identity::new(&std::fs::read_to_string(key_file)?, audience)?);

    cloakroom_peers::serve(address, async || {
        let worker = BasketsClient::connect(format!("http://{worker}")).await?;
        let baskets = Arc::new(Baskets::new(identity.clone(), Store::open(redis).await?, worker));
        // Stateless and plain JSON, which is the SDK's cheapest way to answer.
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true);
        let sessions = Arc::new(NeverSessionManager::default());
        let mcp = StreamableHttpService::new(move || Ok(baskets.clone()), sessions, config);
        let authenticate = middleware::from_fn_with_state(identity.clone(), identity::authenticate);
        Ok(Router::new().route_service("/mcp", mcp).layer(authenticate))
    })
}
