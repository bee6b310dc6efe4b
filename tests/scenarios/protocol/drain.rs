//! What clients see when a frontend is told to stop.

use serde_json::json;
use tokio::net::TcpStream;

use super::{lab::Lab, session::Session};
use crate::harness::*;

#[tokio::test]
async fn a_drain_turns_unready_first_and_goes_on_serving() {
    let lab = Lab::start();
    let mut d = lab.deployment().config("http: { drain_delay: 10m }").start().await;

    d.frontends[0].terminate();

    let unready = async || (d.frontends[0].admin("/readyz").await.0 == 503).then_some(());
    eventually("it is unready", unready).await;
    assert_eq!(d.frontends[0].admin("/healthz").await.0, 200);
    let reply = d.client("alice").call("echo", json!({})).await;
    assert_eq!((reply.outcome(), reply.header("connection")), ("ok", Some("close")));
}

#[tokio::test]
async fn a_drain_ends_listeners_and_lets_open_calls_finish() {
    let lab = Lab::start();
    let mut d = lab.deployment().config("http: { drain_timeout: 10m }").start().await;
    let alice = d.client("alice");
    let mut listener =
        alice.request("subscriptions/listen", json!({"notifications": {}})).events().await;
    listener.next().await.unwrap();
    let mut older_listener = Session::begin(&alice, "2025-11-25").await.listen(&d.url()).await;
    let _idle = TcpStream::connect(d.frontends[0].address()).await.unwrap();
    let call = tokio::spawn(alice.call("wait", json!({})).send());
    lab.worker.called("Wait", 1).await;

    d.frontends[0].terminate();

    assert_eq!(listener.next().await.unwrap()["result"]["resultType"], "complete");
    assert_eq!(older_listener.next().await, None);
    let address = d.frontends[0].address();
    eventually("the port is closed", async || TcpStream::connect(address).await.err()).await;
    lab.gate.open();
    assert_eq!(call.await.unwrap().string("text"), "waited");
    assert!(d.frontends[0].process.wait().await.success());
    assert_eq!(d.frontends[0].audit().len(), 1);
}

#[tokio::test]
async fn a_call_that_outlasts_the_drain_gets_a_final_error() {
    let lab = Lab::start();
    let mut d = lab.deployment().config("http: { drain_timeout: 50ms }").start().await;
    let alice = d.client("alice");
    let mut asking =
        Session::begin(&alice, "2025-06-18").await.call("ask", json!({})).events().await;
    let question = asking.next().await.unwrap();
    let call = tokio::spawn(alice.call("wait", json!({})).send());
    lab.worker.called("Wait", 1).await;

    d.frontends[0].terminate();

    let reply = call.await.unwrap();
    assert_eq!((reply.outcome(), &reply.error()["retryable"]), ("unavailable", &json!(true)));
    assert_eq!(asking.next().await.unwrap()["params"]["requestId"], question["id"]);
    let last = asking.next().await.unwrap();
    assert_eq!(last["result"]["_meta"]["cloakroom/error"]["code"], "unavailable");
    assert!(d.frontends[0].process.wait().await.success());
}
