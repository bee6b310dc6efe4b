//! The shop, under parallel calls and broken connections.

use futures_util::future::join_all;
use serde_json::json;

use super::three_frontends;
use crate::harness::{Client, Flow, Proxy, Reply, client::Request, eventually};

fn checkout(client: &Client, basket: &str) -> Request {
    client.call("checkout", json!({"basket_id": basket}))
}

#[tokio::test]
async fn a_hundred_parallel_adds_all_land_and_a_hundred_checkouts_pay_once() {
    let deployment = three_frontends().start().await;
    let alice = deployment.client("alice");
    let basket = alice.create_basket().await;

    let added = join_all((0..100).map(|_| alice.add_item(&basket, "ABC").send())).await;
    let count = |reply: &Reply| reply.data()["view"]["item_count"].as_u64().unwrap();
    let mut counts: Vec<_> = added.iter().map(count).collect();
    counts.sort();
    assert_eq!(counts, Vec::from_iter(1..=100));

    let orders = join_all((0..100).map(|_| checkout(&alice, &basket).send())).await;
    assert!(orders.iter().all(|order| order.data() == orders[0].data()));
    assert_eq!(orders.iter().filter(|order| !order.replayed()).count(), 1);
    assert_eq!(orders[0].data()["item_count"], 100);
    let payments = alice.payments().await;
    assert_eq!(payments.len(), 1);
    assert_eq!(payments[0]["order_id"], orders[0].data()["order_id"]);
}

#[tokio::test]
async fn an_add_that_races_a_checkout_is_paid_for_or_refused() {
    let deployment = three_frontends().start().await;
    for round in 0..5 {
        let client = deployment.client(&format!("shopper{round}"));
        let basket = client.create_basket().await;
        client.add_item(&basket, "ABC").await.data();
        let adding = (0..6).map(async |_| {
            let mut accepted = 0;
            // Bounded, so that the checkout gets its turn.
            for _ in 0..4 {
                match client.add_item(&basket, "ABC").await.outcome() {
                    "ok" => accepted += 1,
                    refusal => {
                        assert!(["handle_busy", "handle_expired"].contains(&refusal), "{refusal}")
                    }
                }
            }
            accepted
        });
        let (accepted, order) = tokio::join!(join_all(adding), checkout(&client, &basket));
        let items = 1 + accepted.iter().sum::<u64>();
        assert_eq!(order.data()["item_count"], items);
        assert_eq!(client.payments().await[0]["amount_cents"], (250 * items).to_string());
    }
}

#[tokio::test]
async fn a_retry_after_a_dropped_connection_gets_the_first_result() {
    let deployment = three_frontends().start().await;
    let alice = deployment.client("alice");
    let proxy = Proxy::to(deployment.frontends[0].address()).await;
    proxy.replies(Flow::Drop);
    let arguments = json!({"to": "bob", "amount_cents": 500, "idempotency_key": "rent"});
    let cut_off = alice.at(&format!("http://{}/mcp", proxy.address()));
    let first = tokio::spawn(cut_off.call("transfer", arguments.clone()).try_send());
    let paid = eventually("it is paid", async || alice.payments().await.pop()).await;
    proxy.cut();
    assert!(first.await.unwrap().is_err());

    let retry = alice.via(1).call("transfer", arguments).await;
    assert!(retry.replayed());
    assert_eq!(retry.data(), &paid);
    assert_eq!(alice.payments().await, [paid]);
}

#[tokio::test]
async fn a_declined_payment_can_be_tried_again() {
    let deployment = three_frontends().start().await;
    let alice = deployment.client("alice");
    let basket = alice.create_basket().await;
    for sku in ["ABC", "PIANO"] {
        alice.add_item(&basket, sku).await.data();
    }
    assert_eq!(checkout(&alice, &basket).await.outcome(), "failed_precondition");
    alice.call("remove_item", json!({"basket_id": basket, "sku": "PIANO"})).await.data();
    assert_eq!(checkout(&alice, &basket).await.data()["total_cents"], "250");
    assert_eq!(alice.payments().await.len(), 1);
}
