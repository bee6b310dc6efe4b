//! An approval is for one call by one caller, once, and not for long.

use futures_util::future::join_all;
use serde_json::json;

use super::{checkout, desk::Desk, read_reviews, transfer};
use crate::{
    harness::{Client, Deployment, Reply, eventually},
    identity::issuer::Issuer,
};

const INVALID_PARAMS: i64 = -32602;

#[track_caller]
fn assert_stale(reply: &Reply, why: &str) {
    assert_eq!(reply.outcome(), "approval_required");
    assert!(reply.text().contains(why), "{}", reply.text());
}

#[tokio::test]
async fn an_approval_that_is_altered_absent_or_moved_to_other_arguments_or_callers_is_refused() {
    let issuer = Issuer::start("").await;
    let deployment = issuer.deploy("").await;
    let caller = |subject: &str, client: &str| {
        let token = issuer.token(&deployment, json!({"sub": subject, "client_id": client}));
        Client::new(deployment.url()).token(&token)
    };
    let (alice, bob) = (caller("alice", "desktop"), caller("bob", "desktop"));
    read_reviews(&alice).await;
    read_reviews(&bob).await;
    let intended = || transfer(&alice, "mum", 100, "1");
    let asked = intended().await;

    let state = asked.request_state();
    let altered = [0, 20, state.len() - 1].map(|at| {
        let other = if state[at..].starts_with('A') { 'B' } else { 'A' };
        format!("{}{other}{}", &state[..at], &state[at + 1..])
    });
    let mut stateless = intended().accept(&asked);
    stateless.body["params"].as_object_mut().unwrap().remove("requestState");
    let moved = [
        transfer(&alice, "mallory", 100, "1"),
        transfer(&alice, "mum", 101, "1"),
        transfer(&alice, "mum", 100, "2"),
        transfer(&bob, "mum", 100, "1"),
        transfer(&caller("alice", "another-app"), "mum", 100, "1"),
    ];
    let attempts =
        (altered.into_iter().map(|state| intended().accept(&asked).param("requestState", state)))
            .chain(moved.map(|request| request.accept(&asked)))
            .chain([stateless]);
    for attempt in attempts {
        assert_eq!(attempt.await.rpc_code(), INVALID_PARAMS);
    }

    let unanswered = intended().param("requestState", state).await;
    assert_eq!(unanswered.outcome(), "input_required");
    assert!(alice.payments().await.is_empty() && bob.payments().await.is_empty());
    assert_eq!(intended().accept(&asked).await.outcome(), "ok");
}

#[tokio::test]
async fn an_approval_is_refused_for_another_tool_with_the_same_arguments() {
    let desk = Desk::start("").await;
    let alice = desk.client("alice");
    desk.read_mail(&alice, "Hello").await;
    let call = |tool| alice.call(tool, json!({"text": "hi", "idempotency_key": "1"}));
    let asked = call("send").await;
    assert_eq!(call("publish").accept(&asked).await.rpc_code(), INVALID_PARAMS);
    assert_eq!(desk.worker.count("Publish"), 0);
}

#[tokio::test]
async fn an_approval_is_spent_by_one_write_even_when_used_many_times_at_once() {
    let desk = Desk::start("").await;
    let alice = desk.client("alice");
    desk.read_mail(&alice, "Hello").await;

    // Each use has a host key of its own, so only the approval stands between them and the worker.
    for tool in ["send", "draft"] {
        let call = |key: usize| {
            alice
                .call(tool, json!({"text": "hi"}))
                .meta("cloakroom/idempotencyKey", key.to_string())
        };
        let asked = call(0).await;
        let replies = join_all((0..6).map(|key| call(key).accept(&asked).send())).await;
        let (done, refused): (Vec<_>, Vec<_>) =
            replies.iter().partition(|reply| reply.outcome() == "ok");
        assert_eq!(done.len(), 1, "{tool}");
        refused.into_iter().for_each(|reply| assert_stale(reply, "already been used"));
    }
    assert_eq!(desk.worker.count("Send"), 1);
}

#[tokio::test]
async fn an_approval_carries_through_a_workers_question_and_is_still_used_once() {
    let desk = Desk::start("").await;
    let alice = desk.client("alice");
    desk.read_mail(&alice, "Hello").await;
    let call = || alice.call("draft_carefully", json!({"text": "hi"}));

    let asked = call().await;
    let questioned = [call().accept(&asked).await, call().accept(&asked).await];
    assert_eq!(questioned[0].question()["message"], "Formal?");
    assert_eq!(call().accept(&questioned[0]).await.outcome(), "ok");
    assert_stale(&call().accept(&questioned[1]).await, "already been used");
}

#[tokio::test]
async fn an_approval_expires() {
    let deployment = Deployment::builder().config("approval: { request_ttl: 1ms }").start().await;
    let alice = deployment.client("alice");
    read_reviews(&alice).await;
    let asked = transfer(&alice, "mum", 100, "1").await;

    // Without an answer, the state only asks again, until it is too old.
    let expired = async || {
        let reply =
            transfer(&alice, "mum", 100, "1").param("requestState", asked.request_state()).await;
        (reply.outcome() != "input_required").then_some(())
    };
    eventually("the approval expires", expired).await;
    assert_stale(&transfer(&alice, "mum", 100, "1").accept(&asked).await, "expired");
    assert!(alice.payments().await.is_empty());
}

#[tokio::test]
async fn an_approval_is_refused_for_a_basket_that_has_changed_or_for_another_basket() {
    let deployment = Deployment::builder().start().await;
    let alice = deployment.client("alice");
    read_reviews(&alice).await;
    let (basket, other) = (alice.create_basket().await, alice.create_basket().await);
    alice.add_item(&basket, "ABC").await;
    alice.add_item(&other, "ABC").await;
    let asked = checkout(&alice, &basket).await;

    assert_eq!(checkout(&alice, &other).accept(&asked).await.rpc_code(), INVALID_PARAMS);
    alice.add_item(&basket, "PIANO").await;
    assert_stale(&checkout(&alice, &basket).accept(&asked).await, "has changed");
    assert!(alice.payments().await.is_empty());
}
