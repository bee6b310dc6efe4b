//! A model that retries under a new key must not do the same thing twice unasked.

use futures_util::future::join_all;
use serde_json::json;

use super::{assert_has, desk::Desk, prompt, transfer};
use crate::harness::{Deployment, Gate};

#[tokio::test]
async fn the_same_transfer_under_a_new_key_asks_and_a_different_one_does_not() {
    let deployment = Deployment::builder().frontends(2).start().await;
    let alice = deployment.client("alice");
    assert_eq!(transfer(&alice, "mum", 100, "1").await.outcome(), "ok");

    let asked = transfer(&alice, "mum", 100, "2").await;
    assert_has(prompt(&asked), &["a second time"]);
    assert_eq!(transfer(&alice, "mum", 101, "3").await.outcome(), "ok");
    assert_eq!(alice.payments().await.len(), 2);

    assert_eq!(transfer(&alice, "mum", 100, "2").accept(&asked).await.outcome(), "ok");
    assert_eq!(alice.payments().await.len(), 3);
}

#[tokio::test]
async fn of_parallel_twins_on_two_frontends_one_runs() {
    let gate = Gate::default();
    let script = Desk::script().gated("Send", &gate);
    let desk = Desk::start_with(script, Deployment::builder().frontends(2)).await;
    let alice = desk.client("alice");
    let twin =
        |key: usize| alice.call("send", json!({"text": "hi", "idempotency_key": key.to_string()}));

    let parallel = tokio::spawn(join_all((0..8).map(|key| twin(key).send())));
    desk.worker.called("Send", 1).await;
    assert_eq!(twin(8).await.outcome(), "input_required");
    gate.open();

    let replies = parallel.await.unwrap();
    assert_eq!(replies.iter().filter(|reply| reply.outcome() == "input_required").count(), 7);
    assert_eq!(desk.worker.count("Send"), 1);
}
