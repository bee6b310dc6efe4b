//! The basket and catalog handlers on tonic alone, which `loadtest/workers` measures the worker
//! library against. Like `cloakroom shop`, it has mimalloc, tokio's default runtime, and a second
//! port for the calls between them. Usage: `bare_tonic ADDRESS`.

use anyhow::Context;
use cloakroom_proto::shop_v1::{baskets_server::BasketsServer, catalog_server::CatalogServer};
use cloakroom_shop::{Baskets, Catalog};
use tokio::net::TcpListener;
use tonic::transport::{Server, server::TcpIncoming};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> anyhow::Result<()> {
    let address = std::env::args().nth(1).context("usage: bare_tonic ADDRESS")?;
    tokio::runtime::Runtime::new()?.block_on(async {
        let (front, back) =
            (TcpListener::bind(address).await?, TcpListener::bind("127.0.0.1:0").await?);
        let own = back.local_addr()?.to_string();
        let incoming = |listener| TcpIncoming::from(listener).with_nodelay(Some(true));
        let baskets = BasketsServer::new(Baskets::new(&own, &own)?);
        tokio::try_join!(
            Server::builder().serve_with_incoming(baskets, incoming(front)),
            Server::builder().serve_with_incoming(CatalogServer::new(Catalog), incoming(back)),
        )?;
        Ok(())
    })
}
