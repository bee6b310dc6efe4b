//! Clients on 2025-03-26, 2025-06-18 and 2025-11-25, with each request on another frontend.

use std::fs;

use serde_json::json;

use super::{
    lab::{Lab, each, named},
    session::Session,
};
use crate::harness::*;

#[tokio::test]
async fn every_older_revision_works_behind_a_balancer_in_its_own_wording() {
    let lab = Lab::start();
    let d = lab.deployment().frontends(3).nginx().start().await;

    for (offered, agreed, link) in [
        ("2025-03-26", "2025-03-26", "text"),
        ("2025-06-18", "2025-06-18", "resource_link"),
        ("2025-11-25", "2025-11-25", "resource_link"),
        ("2024-11-05", "2025-11-25", "resource_link"),
    ] {
        let session = Session::begin(&d.client("alice"), offered).await;
        assert_eq!(session.revision(), agreed);
        assert_eq!(session.request("ping", json!({})).await.result(), &json!({}));
        let list = session.request("tools/list", json!({})).await;
        assert_eq!(list.result().as_object().unwrap().keys().collect::<Vec<_>>(), ["tools"]);
        assert_eq!(session.call("link", json!({})).await.result()["content"][0]["type"], link);

        assert_eq!(each(&session.call("work", json!({})).await, "level"), json!(["info", "error"]));
        session.request("logging/setLevel", json!({"level": "error"})).await.result();
        assert_eq!(each(&session.call("work", json!({})).await, "level"), json!(["error"]));

        let unknown = session.request("server/discover", json!({})).await;
        assert_eq!(
            (unknown.status, unknown.rpc_code()),
            (200, -32601),
            "404 would end the session"
        );
    }
}

#[tokio::test]
async fn a_session_outlives_a_redeploy_that_retires_its_key_but_is_nobody_elses() {
    let lab = Lab::start();
    let mut d = lab.deployment().start().await;
    let session = Session::begin(&d.client("alice"), "2025-11-25").await;

    fs::write(d.path("key.pem"), deployment::new_key()).unwrap();
    d.frontends[0].restart().await;

    let session = session.by(&d.client("alice"));
    let mut call = session.call("ask", json!({})).events().await;
    session.answer(&call.next().await.unwrap(), named("Al")).await;
    assert_eq!(call.next().await.unwrap()["result"]["structuredContent"]["text"], "Hello, Al");
    assert_eq!(session.by(&d.client("bob")).request("ping", json!({})).await.status, 404);
}

#[tokio::test]
async fn a_confirmation_posted_to_another_frontend_decides_the_call() {
    let d = Deployment::builder().frontends(2).start().await;
    let alice = d.client("alice");
    let session = Session::begin(&alice, "2025-06-18").await;
    let other_session = Session::begin(&alice, "2025-06-18").await;
    session.call("read_reviews", json!({"sku": "ABC"})).await.data();
    let payment = json!({"to": "bob", "amount_cents": 5, "idempotency_key": "rent"});

    let unable = Session::declaring(&alice, "2025-06-18", json!({})).await;
    assert_eq!(unable.call("transfer", payment.clone()).await.outcome(), "approval_required");

    for (mut answer, refusal, payments) in [
        (json!({"result": {"action": "decline"}}), json!("approval_declined"), 0),
        (json!({"error": {"code": -32603, "message": "No window"}}), json!("approval_declined"), 0),
        (json!({"result": {"action": "accept", "content": {}}}), json!(null), 1),
    ] {
        let mut call = session.via(0).call("transfer", payment.clone()).events().await;
        let question = call.next().await.unwrap();
        assert_eq!(question["method"], "elicitation/create");
        other_session.answer(&question, json!({"action": "accept"})).await;

        answer["id"] = question["id"].clone();
        assert_eq!(session.via(1).post(answer).await.status, 202);

        let result = call.next().await.unwrap()["result"].clone();
        assert_eq!(result["_meta"]["cloakroom/error"]["code"], refusal, "{result}");
        assert_eq!(alice.payments().await.len(), payments);
    }
}

#[tokio::test]
async fn an_answer_is_found_though_its_announcement_was_lost() {
    let (lab, redis) = (Lab::start(), Redis::start().await);
    let proxy = Proxy::to(redis.address()).await;
    let direct = lab.deployment().store(redis.url()).start().await;
    let key = fs::read(direct.path("key.pem")).unwrap();
    let cut_off = lab.deployment().store(format!("redis://{}", proxy.address()));
    let cut_off = cut_off.file("key.pem", key).start().await;
    let session = Session::begin(&cut_off.client("alice"), "2025-11-25").await;
    let mut call = session.call("ask", json!({})).events().await;
    let question = call.next().await.unwrap();

    proxy.replies(Flow::Drop);
    session.by(&direct.client("alice")).answer(&question, named("Al")).await;
    proxy.caught().await;
    proxy.cut();
    proxy.heal();

    let reply = call.next().await.unwrap();
    assert_eq!(reply["result"]["structuredContent"]["text"], "Hello, Al", "{reply}");
}

#[tokio::test]
async fn a_question_that_nobody_answers_is_withdrawn_and_ends_its_call() {
    let lab = Lab::start();
    let d = lab.deployment().config("approval: { request_ttl: 1s }").start().await;
    let session = Session::begin(&d.client("alice"), "2025-11-25").await;

    let reply = session.call("ask", json!({})).await;

    assert_eq!(reply.outcome(), "failed_precondition");
    let asked = reply.notifications.iter().filter_map(|sent| sent.get("id")).cloned();
    assert_eq!(each(&reply, "requestId"), asked.collect::<serde_json::Value>());
    assert_eq!(lab.worker.count("Ask"), 1);
}

#[tokio::test]
async fn a_cancellation_on_any_frontend_stops_a_call_and_a_disconnect_does_not() {
    let lab = Lab::start();
    let d = lab.deployment().frontends(2).start().await;
    let session = Session::begin(&d.client("alice"), "2025-11-25").await;
    let other_session = Session::begin(&d.client("alice"), "2025-11-25").await;
    let [left, cancelled, overtaken] = [(); 3].map(|()| session.via(0).call("wait", json!({})));

    other_session.cancel(&left.body["id"]).await;
    let connection = tokio::spawn(left.send());
    lab.worker.called("Wait", 1).await;
    connection.abort();

    let id = cancelled.body["id"].clone();
    let cancelled = tokio::spawn(cancelled.send());
    lab.worker.called("Wait", 2).await;
    session.via(1).cancel(&id).await;
    assert_eq!(cancelled.await.unwrap().body, json!(null), "a cancelled request has no response");
    lab.worker.cancelled("Wait", 1).await;

    session.via(1).cancel(&overtaken.body["id"]).await;
    assert_eq!(overtaken.await.body, json!(null));

    lab.gate.open();
    let mut outcomes: Vec<_> =
        d.audit(3).await.iter().map(|line| line["outcome"].clone()).collect();
    outcomes.sort_by_key(ToString::to_string);
    assert_eq!(outcomes, ["cancelled", "cancelled", "ok"]);
}

#[tokio::test]
async fn only_2025_03_26_has_batches() {
    let lab = Lab::start();
    let d = lab.deployment().start().await;
    let session = Session::begin(&d.client("alice"), "2025-03-26").await;
    let notification = json!({"jsonrpc": "2.0", "method": "notifications/roots/list_changed"});
    let (echo, work) =
        (session.call("echo", json!({"text": "abc"})), session.call("work", json!({})));
    let batch = json!([work.body, notification, 7, echo.body]);

    let reply = session.post(batch.clone()).await;

    let [worked, invalid, echoed] = &reply.body.as_array().unwrap()[..] else {
        panic!("{reply:?}")
    };
    assert_eq!((&worked["id"], &echoed["id"]), (&work.body["id"], &echo.body["id"]));
    assert_eq!(echoed["result"]["structuredContent"]["text"], "3");
    assert_eq!(invalid["error"]["code"], -32600);
    assert_eq!(each(&reply, "level"), json!(["info", "error"]));
    assert_eq!(session.post(json!([notification])).await.status, 202);
    assert_eq!(session.post(json!([])).await.rpc_code(), -32600);
    let later = Session::begin(&d.client("alice"), "2025-06-18").await;
    assert_eq!(later.post(batch).await.rpc_code(), -32600);
    assert_eq!(lab.worker.count("Echo"), 1);
}
