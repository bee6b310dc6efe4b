//! Changes reach a listener, whichever frontend they went through.

use serde_json::{Value, json};

use super::session::Session;
use crate::harness::{reply::Events, *};

const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";

async fn listen(client: &Client, filter: Value) -> (Events, Value) {
    let request = client.request("subscriptions/listen", json!({"notifications": filter}));
    let id = request.body["id"].clone();
    let mut events = request.events().await;
    let first = events.next().await.unwrap();
    assert_eq!(first["method"], "notifications/subscriptions/acknowledged");
    assert_eq!(first["params"]["_meta"][SUBSCRIPTION], id);
    (events, first["params"]["notifications"].clone())
}

async fn updated(events: &mut Events) -> Value {
    let message = events.next().await.unwrap();
    assert_eq!(message["method"], "notifications/resources/updated");
    message["params"]["uri"].clone()
}

fn uri(basket: &str) -> String {
    format!("shop://baskets/{basket}")
}

#[tokio::test]
async fn a_basket_changed_through_one_frontend_notifies_its_owner_on_another() {
    let mut d = Deployment::builder().frontends(2).start().await;
    let (alice, bob) = (d.client("alice"), d.client("bob"));
    let (own, others) = (alice.create_basket().await, bob.create_basket().await);
    let wanted = json!({"resourceSubscriptions": [uri(&others), uri(&own), "shop://nothing"]});

    let (mut events, agreed) = listen(&alice.via(0), wanted).await;

    assert_eq!(agreed, json!({"resourceSubscriptions": [uri(&own)]}));
    assert_eq!(bob.via(1).add_item(&others, "ABC").await.outcome(), "ok");
    assert_eq!(alice.via(1).add_item(&own, "ABC").await.outcome(), "ok");
    assert_eq!(updated(&mut events).await, uri(&own));

    d.redis.as_mut().unwrap().restart().await;
    assert_eq!(updated(&mut events).await, uri(&own), "a change may have been missed");
}

#[tokio::test]
async fn an_older_client_subscribes_on_one_frontend_and_listens_on_another() {
    let d = Deployment::builder().frontends(2).start().await;
    let alice = d.client("alice");
    let (first, second) = (alice.create_basket().await, alice.create_basket().await);
    let session = Session::begin(&alice, "2025-11-25").await.via(1);
    let mut replaced = session.listen(&d.frontends[1].url()).await;
    let mut events = session.listen(&d.frontends[0].url()).await;
    assert_eq!(replaced.next().await, None);
    let send = |method, basket| session.request(method, json!({"uri": uri(basket)}));

    assert_eq!(send("resources/subscribe", &first).await.result(), &json!({}));
    assert_eq!(updated(&mut events).await, uri(&first), "it may have changed since");
    alice.via(1).add_item(&first, "ABC").await.data();
    assert_eq!(updated(&mut events).await, uri(&first));

    send("resources/unsubscribe", &first).await.result();
    send("resources/subscribe", &second).await.result();
    assert_eq!(updated(&mut events).await, uri(&second));
    alice.add_item(&first, "ABC").await.data();
    alice.add_item(&second, "ABC").await.data();
    assert_eq!(updated(&mut events).await, uri(&second));

    assert_eq!(send("resources/subscribe", "forged").await.rpc_code(), -32002);
}

#[tokio::test]
async fn listeners_hear_of_a_changed_list_and_of_what_a_worker_announces() {
    let script = |more: &str| {
        let proto = format!(
            r#"syntax = "proto3";
            import "cloakroom/v1/options.proto";
            import "cloakroom/v1/announcer.proto";
            service News {{
              rpc Headline(Text) returns (Text) {{
                option (cloakroom.v1.resource) = {{ uri: "news://headline" }};
              }}
              {more}
            }}
            message Text {{ string text = 1; }}"#
        );
        Script::new(&proto)
    };
    let gate = Gate::default();
    let announcing = script("").stream("Watch", async |_, replies| {
        replies.send(json!({"resource": "news://weather"}));
        replies.send(json!({"resource": "news://headline"}));
        std::future::pending().await
    });
    let mut worker = announcing.gated("Watch", &gate).start();
    let builder = Deployment::builder().worker("news", worker.address());
    let d = builder.config("catalog: { refresh: 100ms }").start().await;
    let alice = d.client("alice");
    let (mut news, _) = listen(&alice, json!({"resourceSubscriptions": ["news://headline"]})).await;
    let all =
        json!({"toolsListChanged": true, "promptsListChanged": true, "resourcesListChanged": true});
    let (mut lists, _) = listen(&alice, all).await;
    let mut older = Session::begin(&alice, "2025-06-18").await.listen(&d.url()).await;

    gate.open();
    assert_eq!(updated(&mut news).await, "news://headline");

    worker.script = script("rpc Brief(Text) returns (Text) { option (cloakroom.v1.tool) = {}; }");
    worker.restart();
    for events in [&mut lists, &mut older] {
        assert_eq!(events.next().await.unwrap()["method"], "notifications/tools/list_changed");
    }
    assert!(alice.tool_names().await.contains(&"brief".into()));
}

#[tokio::test]
async fn a_listener_ends_with_its_token() {
    let d = Deployment::builder().start().await;
    let config = d.config_file();
    let mint = ["token", "--subject", "alice", "--ttl", "2s", "--config", config.to_str().unwrap()];

    // On a busy machine, a token this short may lapse before it is used.
    let ended = eventually("a listener is admitted", async || {
        let token = String::from_utf8(cloakroom(&mint).output().unwrap().stdout).unwrap();
        let client = d.client("alice").token(token.trim());
        let reply = client.request("subscriptions/listen", json!({"notifications": {}})).await;
        (reply.status == 200).then_some(reply)
    })
    .await;

    assert_eq!(ended.notifications.len(), 1);
    assert_eq!(ended.result()["_meta"][SUBSCRIPTION], ended.body["id"]);
}
