//! A worker that has fallen behind is sent only what it can answer in time.

use std::future::pending;

use futures_util::future::join_all;
use serde_json::json;

use crate::harness::*;

const PROTO: &str = r#"
    syntax = "proto3";
    import "cloakroom/v1/options.proto";

    service Desk {
      rpc File(Form) returns (Form) {
        option (cloakroom.v1.tool) = { approval: APPROVAL_NEVER, timeout: { seconds: 600 } };
      }
    }
    message Form { string text = 1; }
"#;

#[tokio::test]
async fn a_call_that_would_only_queue_is_refused_unsent_and_can_be_repeated() {
    let gate = Gate::default();
    let held = gate.clone();
    let desk = Script::new(PROTO)
        .unary("File", move |call| {
            let held = held.clone();
            async move {
                match call.json["text"].as_str().unwrap().split(' ').next() {
                    Some("held") => held.wait().await,
                    Some("lost") => pending().await,
                    _ => {}
                }
                Ok(json!({}))
            }
        })
        .start();
    let deployment = Deployment::builder().worker("desk", desk.address()).start().await;
    let (alice, bob) = (deployment.client("alice"), deployment.client("bob"));
    let file = |client: &Client, text: &str, milliseconds: u32| {
        let arguments = json!({"text": text, "idempotency_key": text});
        client.call("file", arguments).meta("cloakroom/timeoutMs", milliseconds).send()
    };
    let hold = |n| tokio::spawn(file(&alice, &format!("held {n}"), 600_000));

    let waiting: Vec<_> = (0..10).map(hold).collect();
    desk.called("File", 10).await;
    for lost in join_all((0..8).map(|n| file(&alice, &format!("lost {n}"), 5000))).await {
        assert_eq!(lost.outcome(), "outcome_unknown");
    }

    let refused = file(&alice, "hurried", 2500).await;
    assert_eq!((refused.outcome(), &refused.error()["retryable"]), ("unavailable", &json!(true)));
    assert_eq!(desk.count("File"), 18);
    let metrics = deployment.frontends[0].admin("/metrics").await.1;
    assert!(metrics.contains("cloakroom_shed_requests_total 1\n"), "{metrics}");
    // Only Alice's calls were late, which may be her arguments' doing.
    for text in ["one", "two"] {
        assert_eq!(file(&bob, text, 2500).await.outcome(), "ok");
    }

    gate.open();
    for call in waiting {
        assert_eq!(call.await.unwrap().outcome(), "ok");
    }
    assert_eq!(file(&alice, "hurried", 2500).await.outcome(), "ok");
}
