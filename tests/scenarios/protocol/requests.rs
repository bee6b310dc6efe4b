//! Single requests on 2026-07-28.

use serde_json::json;

use super::lab::{Lab, each, named};
use crate::harness::*;

#[tokio::test]
async fn progress_and_logs_reach_only_a_client_that_asked() {
    let lab = Lab::start();
    let d = lab.deployment().start().await;
    let work = || d.client("alice").call("work", json!({}));

    let unasked = work().await;
    assert_eq!(unasked.header("content-type"), Some("application/json"));

    let progress = work().meta("progressToken", "p\"1").await;
    assert_eq!(each(&progress, "progress"), json!([1.0, 2.0]), "progress must grow");
    assert_eq!(each(&progress, "progressToken"), json!(["p\"1", "p\"1"]));
    assert_eq!(each(&progress, "level"), json!([]));
    assert_eq!(progress.string("text"), "worked");

    let logs = work().meta("io.modelcontextprotocol/logLevel", "info").await;
    assert_eq!(each(&logs, "level"), json!(["info", "error"]));
    assert_eq!(work().meta("io.modelcontextprotocol/logLevel", "loud").await.rpc_code(), -32602);
}

#[tokio::test]
async fn headers_that_repeat_an_argument_must_agree_with_it() {
    let lab = Lab::start();
    let d = lab.deployment().start().await;

    for (region, header, agrees) in [
        (Some("north"), Some("north"), true),
        (Some("nörth"), Some("=?base64?bsO2cnRo?="), true),
        (None, None, true),
        (Some("north"), Some("south"), false),
        (Some("north"), None, false),
        (None, Some("north"), false),
        (Some("north"), Some("=?base64?bm9ydGg?="), false),
    ] {
        let before = lab.worker.count("Echo");
        let mut request = d.client("alice").call("echo", json!({"region": region}));
        if let Some(header) = header {
            request = request.header("mcp-param-region", header);
        }
        let reply = request.await;
        assert_eq!(lab.worker.count("Echo") - before, usize::from(agrees), "{region:?} {header:?}");
        assert!(agrees || (reply.status, reply.rpc_code()) == (400, -32020));
    }
}

#[tokio::test]
async fn a_question_is_answered_on_another_frontend_and_only_with_its_own_state() {
    let lab = Lab::start();
    let d = lab.deployment().frontends(2).start().await;
    let (alice, bob) = (d.client("alice"), d.client("bob"));
    let asked = alice.via(0).call("ask", json!({})).await;
    let answer = |client: &Client| client.via(1).call("ask", json!({})).answer(&asked, named("Al"));

    assert_eq!(answer(&bob).await.rpc_code(), -32602);
    let forged = answer(&alice).param("requestState", format!("{}A", asked.request_state()));
    assert_eq!(forged.await.rpc_code(), -32602);
    assert_eq!(answer(&alice).param("inputResponses", json!({"who": 1})).await.rpc_code(), -32602);
    assert_eq!(lab.worker.count("Ask"), 1);
    assert_eq!(answer(&alice).await.string("text"), "Hello, Al");

    let unable = alice.capabilities(json!({})).call("ask", json!({})).await;
    assert_eq!((unable.status, unable.rpc_code()), (400, -32021));
    assert!(unable.body["error"]["data"]["requiredCapabilities"]["elicitation"].is_object());
}

#[tokio::test]
async fn a_basket_is_a_resource_under_the_same_checks_and_is_never_cached() {
    let d = Deployment::builder().start().await;
    let alice = d.client("alice");
    let uri = format!("shop://baskets/{}", alice.create_basket().await);
    let read = |client: &Client| client.request("resources/read", json!({"uri": uri}));

    let own = read(&alice).await;
    assert_eq!(own.result()["contents"][0]["uri"], uri);
    assert_eq!(
        (&own.result()["ttlMs"], &own.result()["cacheScope"]),
        (&json!(0), &json!("private"))
    );

    let others = read(&d.client("bob")).await;
    assert_eq!(others.rpc_code(), -32602);
    assert_eq!(others.body["error"]["data"]["cloakroom/error"]["code"], "handle_invalid");

    let unscoped = read(&alice.token(&d.token("alice", "write"))).await;
    assert_eq!(unscoped.status, 403);
    assert!(unscoped.header("www-authenticate").unwrap().contains("insufficient_scope"));
}
