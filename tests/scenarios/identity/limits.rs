//! What one principal may use, over all frontends.

use serde_json::json;

use crate::harness::{Deployment, Script, Worker, eventually};

const PROTO: &str = r#"
    syntax = "proto3";
    package pads;
    import "cloakroom/v1/options.proto";
    message Pad { option (cloakroom.v1.handle) = {}; string text = 1; }
    message Nothing {}
    message Writing { optional Pad pad = 1; string text = 2; }
    message WithPad { Pad pad = 1; }
    service Pads {
      rpc Write(Writing) returns (WithPad) { option (cloakroom.v1.tool) = { effect: EFFECT_STATE }; }
      rpc Discard(WithPad) returns (Nothing) {
        option (cloakroom.v1.tool) = { effect: EFFECT_STATE, closes: "pad" };
      }
      rpc Look(WithPad) returns (Nothing) {
        option (cloakroom.v1.tool) = { effect: EFFECT_READ, output: OUTPUT_TRUSTED };
      }
      rpc Scarce(Nothing) returns (Nothing) {
        option (cloakroom.v1.tool) = {
          effect: EFFECT_STATE, rate_limit: { per_second: 0.001, burst: 2 }
        };
      }
    }"#;

async fn pads(yaml: &str) -> (Worker, Deployment) {
    let script = Script::new(PROTO)
        .unary("Write", async |call| Ok(json!({"pad": {"text": call.json["text"]}})));
    let others = ["Discard", "Look", "Scarce"].into_iter();
    let worker = others.fold(script, |script, name| script.fixed(name, json!({}))).start();
    let builder = Deployment::builder().frontends(2).worker("pads", worker.address());
    (worker, builder.config(yaml).start().await)
}

#[tokio::test]
async fn a_principals_rate_limit_holds_across_frontends_and_tokens_and_spares_others() {
    let (worker, deployment) = pads("rate_limit: { per_second: 0.001, burst: 5 }").await;
    let alice = deployment.client("alice");
    for _ in 0..5 {
        assert_eq!(alice.call("write", json!({})).await.outcome(), "ok");
    }
    let new_token = alice.token(&deployment.token("alice", "write"));
    for frontend in 0..2 {
        let reply = new_token.via(frontend).call("write", json!({})).await;
        assert_eq!(reply.outcome(), "rate_limited");
        assert_eq!(reply.error()["retryable"], true);
        assert!((1..=1_000_000).contains(&reply.error()["retryAfterMs"].as_u64().unwrap()));
    }
    assert_eq!(worker.count("Write"), 5);
    assert_eq!(deployment.client("bob").call("write", json!({})).await.outcome(), "ok");
}

#[tokio::test]
async fn a_limited_caller_is_served_again_after_the_wait_that_it_was_told() {
    let (_worker, deployment) = pads("rate_limit: { per_second: 2, burst: 1 }").await;
    let alice = deployment.client("alice");
    let wait = eventually("a call is limited", async || {
        let reply = alice.call("write", json!({})).await;
        (reply.outcome() == "rate_limited").then(|| reply.error()["retryAfterMs"].as_u64().unwrap())
    });
    tokio::time::sleep(std::time::Duration::from_millis(wait.await)).await;
    assert_eq!(alice.call("write", json!({})).await.outcome(), "ok");
}

#[tokio::test]
async fn a_tools_own_limit_holds_across_frontends_and_leaves_other_tools_alone() {
    let (worker, deployment) = pads("").await;
    let alice = deployment.client("alice");
    for expected in ["ok", "ok", "rate_limited", "rate_limited"] {
        assert_eq!(alice.call("scarce", json!({})).await.outcome(), expected);
    }
    assert_eq!(worker.count("Scarce"), 2);
    assert_eq!(alice.call("write", json!({})).await.outcome(), "ok");
}

#[tokio::test]
async fn state_past_its_limit_is_refused_and_the_old_state_stays() {
    let (worker, deployment) = pads("limits: { state_bytes: 1000 }").await;
    let alice = deployment.client("alice");
    let pad = alice.call("write", json!({"text": "kept"})).await.string("pad_id");

    let reply = alice.call("write", json!({"pad_id": pad, "text": "x".repeat(1000)})).await;
    assert_eq!(reply.outcome(), "failed_precondition");
    assert!(reply.text().contains("limits.state_bytes"), "{}", reply.text());
    alice.call("look", json!({"pad_id": pad})).await;
    assert_eq!(worker.called("Look", 1).await.json["pad"]["text"], "kept");
}

#[tokio::test]
async fn a_principal_stores_only_so_much_until_it_closes_a_handle() {
    let (_worker, deployment) = pads("limits: { principal_bytes: 25000 }").await;
    let [alice, bob] = ["alice", "bob"].map(|name| deployment.client(name));
    let big = || json!({"text": "x".repeat(10_000)});
    let first = alice.call("write", big()).await.string("pad_id");
    assert_eq!(alice.call("write", big()).await.outcome(), "ok");

    let reply = alice.call("write", big()).await;
    assert_eq!(reply.outcome(), "rate_limited");
    assert!(reply.text().contains("limits.principal_bytes"), "{}", reply.text());
    assert_eq!(bob.call("write", big()).await.outcome(), "ok");

    assert_eq!(alice.call("discard", json!({"pad_id": first})).await.outcome(), "ok");
    assert_eq!(alice.call("write", big()).await.outcome(), "ok");
}
