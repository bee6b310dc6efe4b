//! Deadlines, cancellation and traces, through frontend → basket → catalog.

use std::time::Duration;

use cloakroom_proto::shop_v1::CATALOG_DESCRIPTORS;
use serde_json::json;

use super::balanced;
use crate::harness::{client::Request, *};

const TRACE: &str = "0af7651916cd43dd8448eb211c80319c";

/// The shop, with a last hop that the test watches and holds up.
pub struct Chain {
    pub deployment: Deployment,
    pub shop: Shop,
    pub catalog: Worker,
    pub gate: Gate,
    pub alice: Client,
    pub basket: String,
}

impl Chain {
    pub async fn start() -> Self {
        let gate = Gate::default();
        let catalog = Script::from_descriptors(CATALOG_DESCRIPTORS)
            .fixed("GetProduct", json!({"sku": "ABC", "price_cents": 1}))
            .gated("GetProduct", &gate)
            .start();
        let shop = Shop::start(&["--catalog", &catalog.address().to_string()]).await;
        // Longer than a test waits, so that no default timeout passes for a cancellation.
        let tools = "tools: { shop.v1.Baskets/AddItem: { timeout: 5m } }";
        let deployment = balanced().worker_with("shop", &[shop.address()], tools).start().await;
        let alice = deployment.client("alice");
        let basket = alice.create_basket().await;
        Self { deployment, shop, catalog, gate, alice, basket }
    }

    pub fn add_item(&self) -> Request {
        self.alice.add_item(&self.basket, "ABC")
    }
}

/// In the two units that tonic uses for less than 100 seconds.
fn timeout(header: &str) -> Duration {
    match header.split_at(header.len() - 1) {
        (nanos, "n") => Duration::from_nanos(nanos.parse().unwrap()),
        (micros, "u") => Duration::from_micros(micros.parse().unwrap()),
        _ => panic!("a timeout of {header}"),
    }
}

#[tokio::test]
async fn a_budget_reaches_the_last_hop_and_stops_it() {
    let chain = Chain::start().await;
    let budgets: [fn(Request) -> Request; 2] = [
        |request| request.meta("cloakroom/timeoutMs", 300),
        |request| request.header("grpc-timeout", "300m"),
    ];
    for with_budget in budgets {
        let before = chain.catalog.count("GetProduct");
        // On a busy machine the budget can run out before the last hop.
        let seen = eventually("a call reaches the last hop", async || {
            assert_eq!(with_budget(chain.add_item()).await.outcome(), "deadline_exceeded");
            chain.catalog.calls("GetProduct").into_iter().nth(before)
        })
        .await;
        assert!(timeout(seen.header("grpc-timeout")) < Duration::from_millis(300));
        chain.catalog.cancelled("GetProduct", before + 1).await;
    }
    assert_eq!(chain.alice.item_count(&chain.basket).await, 0);
}

#[tokio::test]
async fn a_disconnect_cancels_every_hop() {
    let chain = Chain::start().await;
    let call = tokio::spawn(chain.add_item().send());
    chain.catalog.called("GetProduct", 1).await;
    assert_eq!(chain.catalog.cancellations("GetProduct"), 0);

    call.abort();
    chain.catalog.cancelled("GetProduct", 1).await;
    chain.gate.open();
    assert_eq!(chain.add_item().await.data()["view"]["item_count"], 1);
}

#[tokio::test]
async fn one_trace_and_one_caller_reach_every_hop() {
    let chain = Chain::start().await;
    chain.gate.open();
    let traced = (chain.add_item().meta("traceparent", format!("00-{TRACE}-b7ad6b7169203331-01")))
        .meta("tracestate", "vendor=1")
        .meta("baggage", "tenant=blue");
    assert_eq!(traced.await.outcome(), "ok");
    assert_eq!(chain.add_item().await.outcome(), "ok");

    let seen = chain.catalog.calls("GetProduct");
    let trace_of = |call: &script::Call| call.header("traceparent")[3..35].to_owned();
    assert_eq!(trace_of(&seen[0]), TRACE);
    assert_eq!(seen[0].header("tracestate"), "vendor=1");
    assert_eq!(seen[0].header("baggage"), "tenant=blue");
    assert_eq!(seen[0].header("cloakroom-principal"), "cloakroom#alice");
    assert!(!seen[0].metadata.contains_key("authorization"));

    // A call that brings no trace is given one.
    assert_ne!(trace_of(&seen[1]), TRACE);
    let audit = chain.deployment.audit(3).await;
    for call in &seen {
        assert_eq!(audit.iter().filter(|line| line["trace_id"] == trace_of(call)).count(), 1);
    }
}
