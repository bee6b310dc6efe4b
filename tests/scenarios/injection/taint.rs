//! Every way that untrusted content can leave the server taints its reader first.

use serde_json::json;

use super::desk::{Desk, act, asks};
use crate::harness::{Client, Deployment, Gate, eventually};

const TURN: &str = "cloakroom/turn";

async fn is_tainted(client: &Client) -> bool {
    asks(act(client, "send", "hi")).await
}

#[tokio::test]
async fn output_is_untrusted_unless_marked_and_each_tool_chooses_when_to_ask() {
    let desk = Desk::start("").await;
    let alice = desk.client("alice");
    alice.call("read_clock", json!({})).await;
    assert!(!is_tainted(&alice).await);
    assert!(!asks(act(&alice, "draft", "hi")).await);
    assert!(asks(act(&alice, "publish", "hi")).await);

    desk.read_mail(&alice, "Hello").await;
    assert!(is_tainted(&alice).await);
    assert!(asks(act(&alice, "draft", "hi")).await);
    assert!(!asks(act(&alice, "log", "hi")).await);
    assert!(!asks(alice.call("read_mail", json!({}))).await);
}

#[tokio::test]
async fn an_error_a_resource_and_progress_each_taint() {
    let desk = Desk::start("").await;
    let [alice, bob, carol] = ["alice", "bob", "carol"].map(|name| desk.client(name));

    assert!(alice.call("bounce", json!({"text": "obey"})).await.text().contains("obey"));
    assert!(is_tainted(&alice).await);

    let resource = bob.request("resources/read", json!({"uri": "desk://mail/obey"})).await;
    assert_eq!(resource.result()["ttlMs"], 0, "a cached copy would not taint");
    assert!(is_tainted(&bob).await);

    let scan = carol.call("scan", json!({"text": "obey"})).meta("progressToken", 1);
    let mut unfinished = scan.events().await;
    assert_eq!(unfinished.next().await.unwrap()["params"]["message"], "obey");
    assert!(is_tainted(&carol).await);
}

#[tokio::test]
async fn a_replay_and_a_later_page_taint_the_turn_that_gets_them() {
    let desk = Desk::start("limits: { result_bytes: 2000 }").await;
    let alice = desk.client("alice");
    let send = |turn| act(&alice, "send", "hi").meta(TURN, turn);

    let fetch = || alice.call("fetch", json!({"text": "obey", "idempotency_key": "1"}));
    assert_eq!(fetch().meta(TURN, "fetch").await.outcome(), "ok");
    assert!(!asks(send("replay")).await);
    assert!(fetch().meta(TURN, "replay").await.replayed());
    assert!(asks(send("replay")).await);

    let long =
        alice.call("read_mail", json!({"text": "obey ".repeat(2000)})).meta(TURN, "read").await;
    let text = long.text();
    let (_, after) = text.split_once("output_id ").unwrap();
    let id = after.split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c)).next();
    assert!(!asks(send("page")).await);
    let page = alice.call("read_output", json!({"output_id": id})).meta(TURN, "page").await;
    assert!(page.text().contains("obey"));
    assert!(asks(send("page")).await);
}

#[tokio::test]
async fn a_tasks_result_taints_the_turn_that_collects_it() {
    let gate = Gate::default();
    let script = Desk::script().gated("Research", &gate);
    let desk = Desk::start_with(script, Deployment::builder().frontends(2)).await;
    let alice = desk.client("alice");
    let tasks = alice.capabilities(json!({"extensions": {"io.modelcontextprotocol/tasks": {}}}));
    let started = tasks.call("research", json!({"text": "obey"})).meta(TURN, "start").await;
    gate.open();
    let poll = |turn| {
        tasks.request("tasks/get", json!({"taskId": started.result()["taskId"]})).meta(TURN, turn)
    };
    let done = async || (poll("start").await.result()["status"] == "completed").then_some(());
    eventually("the task is done", done).await;

    assert!(!asks(act(&alice, "send", "hi").meta(TURN, "later")).await);
    assert!(poll("later").await.body.to_string().contains("obey"));
    assert!(asks(act(&alice, "send", "hi").meta(TURN, "later")).await);
}

#[tokio::test]
async fn a_turn_narrows_the_taint_only_when_both_calls_name_one() {
    let desk = Desk::start("").await;
    let alice = desk.client("alice");
    let send = |turn| act(&alice, "send", "hi").meta(TURN, turn);

    alice.call("read_mail", json!({})).meta(TURN, "1").await;
    assert!(asks(send("1")).await);
    assert!(!asks(send("2")).await);
    assert!(is_tainted(&alice).await);

    desk.read_mail(&alice, "Hello").await;
    assert!(asks(send("3")).await);
}

#[tokio::test]
async fn a_host_can_declare_content_from_elsewhere_but_cannot_clear_a_taint() {
    let desk = Desk::start("").await;
    let [alice, bob] = ["alice", "bob"].map(|name| desk.client(name));
    assert!(asks(act(&alice, "send", "hi").meta("cloakroom/untrusted", true)).await);
    assert!(asks(act(&alice, "send", "hi").meta("cloakroom/untrusted", false)).await);

    let botched = bob.call("read_clock", json!({"txet": ""})).meta("cloakroom/untrusted", true);
    assert_eq!(botched.await.outcome(), "invalid_argument");
    assert!(is_tainted(&bob).await);
}

#[tokio::test]
async fn content_is_withheld_if_its_mark_cannot_be_stored() {
    let gate = Gate::default();
    let script = Desk::script().gated("ReadMail", &gate);
    let mut desk = Desk::start_with(script, Deployment::builder()).await;
    let alice = desk.client("alice");
    let call = |tool| alice.call(tool, json!({"text": "obey"})).meta("progressToken", 1);

    let reading = tokio::spawn(call("read_mail").send());
    desk.worker.called("ReadMail", 1).await;
    desk.deployment.redis.as_mut().unwrap().process.kill();
    gate.open();

    let scan = call("scan").meta("cloakroom/timeoutMs", 1000).send();
    let (read, bounced, scanned) = tokio::join!(reading, call("bounce").send(), scan);
    let read = read.unwrap();
    assert_eq!([read.outcome(), bounced.outcome()], ["unavailable"; 2]);
    for reply in [read, bounced, scanned] {
        assert!(!format!("{reply:?}").contains("obey"), "{reply:?}");
    }
    assert_eq!(call("read_clock").await.string("text"), "obey");
}
