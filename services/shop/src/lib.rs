//! The example shop: three ordinary gRPC workers, to copy from. `proto/shop/v1` describes them.
//!
//! ```text
//! frontend ─► basket ─► catalog     for prices
//!                └────► payments    at checkout ─► SQLite or PostgreSQL
//! ```

mod basket;
mod catalog;
mod ledger;
mod payments;
mod products;

use std::net::Ipv4Addr;

use anyhow::Context;
use cloakroom_proto::shop_v1::{
    BASKET_DESCRIPTORS, CATALOG_DESCRIPTORS, PAYMENTS_DESCRIPTORS, baskets_server::BasketsServer,
    catalog_server::CatalogServer, payments_server::PaymentsServer,
};
use cloakroom_worker::Worker;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

pub use crate::{basket::Baskets, catalog::Catalog};
use crate::{ledger::Ledger, payments::Payments};

/// By default: all three workers, and a ledger that ends with the process.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Serves one worker instead of all three.
    pub only: Option<Part>,
    /// Where the basket worker finds the catalog, as `host:port`. Unset: in this process.
    pub catalog: Option<String>,
    /// Where the basket worker finds payments, as `host:port`. Unset: in this process.
    pub payments: Option<String>,
    /// A `sqlite:` or `postgres:` URL for the ledger.
    pub database: Option<String>,
    pub worker: cloakroom_worker::Options,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Catalog,
    Basket,
    Payments,
}

/// Serves until `stop`, then drains.
pub async fn serve(
    listener: TcpListener,
    options: Options,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    Shop::open(options).await?.serve(listener, stop).await
}

/// A shop whose database is open, ready to serve.
pub struct Shop {
    front: Worker,
    /// With all three in one process, the basket worker calls the others on a port of their own.
    /// It closes last, so a call that is under way can still finish during a drain.
    back: Option<(Worker, TcpListener)>,
}

impl Shop {
    pub async fn open(options: Options) -> anyhow::Result<Self> {
        let worker = Worker::new(options.worker.clone());
        let front = match options.only {
            None => return Self::open_all(options).await,
            Some(Part::Catalog) => with_catalog(worker),
            Some(Part::Payments) => with_payments(worker, Ledger::open(options.database).await?),
            Some(Part::Basket) => {
                let catalog = options.catalog.context("the catalog's address is missing")?;
                let payments = options.payments.context("the address of payments is missing")?;
                with_baskets(worker, Baskets::new(&catalog, &payments)?)
            }
        };
        Ok(Self { front, back: None })
    }

    async fn open_all(options: Options) -> anyhow::Result<Self> {
        let ledger = Ledger::open(options.database).await?;
        let both = |options| with_payments(with_catalog(Worker::new(options)), ledger.clone());

        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let own = listener.local_addr()?.to_string();
        let baskets = Baskets::new(
            options.catalog.as_ref().unwrap_or(&own),
            options.payments.as_ref().unwrap_or(&own),
        )?;
        let trust = options.worker.trust.clone();
        let back = both(cloakroom_worker::Options { trust, ..Default::default() });
        Ok(Self {
            front: with_baskets(both(options.worker), baskets),
            back: Some((back, listener)),
        })
    }

    pub async fn serve(self, listener: TcpListener, stop: CancellationToken) -> anyhow::Result<()> {
        let front_closed = CancellationToken::new();
        let front = async {
            let _on_return = front_closed.drop_guard_ref();
            self.front.serve(listener, stop).await
        };
        let back = async {
            let Some((worker, listener)) = self.back else { return Ok(()) };
            worker.serve(listener, front_closed.clone()).await
        };
        tokio::try_join!(front, back)?;
        Ok(())
    }
}

fn with_catalog(worker: Worker) -> Worker {
    worker.service(CatalogServer::new(Catalog), CATALOG_DESCRIPTORS)
}

fn with_baskets(worker: Worker, baskets: Baskets) -> Worker {
    worker.service(BasketsServer::new(baskets), BASKET_DESCRIPTORS)
}

fn with_payments(worker: Worker, ledger: Ledger) -> Worker {
    worker.service(PaymentsServer::new(Payments { ledger }), PAYMENTS_DESCRIPTORS)
}
