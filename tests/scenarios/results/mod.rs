//! What a caller sees of a reply: its schema, its size and its text.

use serde_json::{Value, json};

use crate::harness::*;

const CAP: usize = 32 * 1024;

const PROTO: &str = r#"
syntax = "proto3";
package archive;
import "cloakroom/v1/content.proto";
import "cloakroom/v1/options.proto";

message Cursor { option (cloakroom.v1.handle) = {}; string secret = 1; }
message Query { uint32 count = 1; }
message Row { int64 id = 1; string text = 2; }
message Rows { repeated Row rows = 1; uint32 total = 2; }
message Export { repeated Row rows = 1; Cursor cursor = 2; }

service Archive {
  rpc List(Query) returns (Rows) {
    option (cloakroom.v1.tool) = { effect: EFFECT_READ output: OUTPUT_TRUSTED };
    option (cloakroom.v1.resource) = { uri: "archive://rows/{count}" output: OUTPUT_TRUSTED };
  }
  rpc Comments(Query) returns (Rows) { option (cloakroom.v1.tool) = { effect: EFFECT_READ }; }
  rpc Open(Query) returns (Export) { option (cloakroom.v1.tool) = { effect: EFFECT_STATE }; }
  rpc Tail(Query) returns (stream Row) { option (cloakroom.v1.tool) = { effect: EFFECT_READ }; }
  rpc Scan(Query) returns (cloakroom.v1.Media) { option (cloakroom.v1.tool) = { effect: EFFECT_READ }; }
  rpc Broken(Query) returns (Rows) { option (cloakroom.v1.tool) = { effect: EFFECT_READ }; }
}"#;

const TEXT: &str = "Größe \"日本語\" 🧺\u{200b}\n";

fn rows(count: u64, text: &str) -> Value {
    (0..count).map(|id| json!({"id": id.to_string(), "text": text})).collect()
}

fn archive() -> Worker {
    let list = async |call: script::Call| {
        let count = call.json["count"].as_u64().unwrap();
        Ok(json!({"rows": rows(count, TEXT), "total": count}))
    };
    Script::new(PROTO)
        .unary("List", list)
        .unary("Comments", list)
        .fixed("Open", json!({"rows": rows(2_000, TEXT), "cursor": {"secret": "hush"}}))
        .fixed("Scan", json!({"data": "A".repeat(4 * CAP), "mime_type": "image/png"}))
        .stream("Tail", async |_, replies| {
            replies.send(json!({"id": 1, "text": "a"}));
            replies.send(json!({}));
            Ok(())
        })
        .stream("Broken", async |_, replies| {
            replies.send_bytes(b"\x0a\x7fshort".into());
            Ok(())
        })
        .start()
}

fn output_id(reply: &Reply) -> String {
    reply.string("_truncated").rsplit(' ').next().unwrap().into()
}

async fn page_through(client: &Client, id: &str) -> Value {
    let mut whole = String::new();
    loop {
        let page =
            client.call("read_output", json!({"output_id": id, "offset": whole.len()})).await;
        assert!(page.text().len() <= CAP);
        let blocks = &page.result()["content"];
        whole += blocks[0]["text"].as_str().unwrap();
        if blocks[1]["text"].as_str().unwrap().contains("This is the end") {
            return serde_json::from_str(&whole).unwrap();
        }
    }
}

#[tokio::test]
async fn a_cut_result_fits_its_schema_and_is_paged_whole_from_any_frontend() {
    let worker = archive();
    let builder = Deployment::builder().frontends(2).worker("archive", worker.address());
    let mut deployment = builder.start().await;
    let alice = deployment.client("alice");
    let tools = alice.tools().await;
    let schema = &tools.iter().find(|tool| tool["name"] == "open").unwrap()["outputSchema"];

    let open = |via| alice.clone().via(via).call("open", json!({"idempotency_key": "once"}));
    let cut = open(0).await;
    assert!(cut.text().len() <= CAP && !cut.text().contains("hush"));
    assert_eq!(&serde_json::from_str::<Value>(&cut.text()).unwrap(), cut.data());
    assert!(jsonschema::is_valid(schema, cut.data()));
    assert_eq!(cut.data()["rows"].as_array().unwrap().last().unwrap()["id"], "1999");
    let replay = open(1).await;
    assert!(replay.replayed() && replay.text() == cut.text());

    deployment.frontends[0].kill();
    let whole = page_through(&alice.clone().via(1), &output_id(&cut)).await;
    assert!(whole == json!({"cursor_id": cut.string("cursor_id"), "rows": rows(2_000, TEXT)}));
    let bob = deployment.client("bob").via(1);
    let stolen = bob.call("read_output", json!({"output_id": output_id(&cut)})).await;
    assert_eq!(stolen.outcome(), "handle_invalid");
}

#[tokio::test]
async fn pages_of_untrusted_output_are_clean_and_taint_the_turn_that_reads_them() {
    let worker = archive();
    let builder = Deployment::builder().worker("archive", worker.address());
    let deployment = builder.config("catalog: { mode: gateway }").start().await;
    let alice = deployment.client("alice");
    let in_turn = |tool, arguments| alice.call(tool, arguments).meta("cloakroom/turn", "later");
    let comments = alice.call("comments", json!({"count": 2_000}));
    let id = output_id(&comments.meta("cloakroom/turn", "earlier").await);

    assert_eq!(in_turn("open", json!({})).await.outcome(), "ok");
    assert_eq!(in_turn("read_output", json!({"output_id": id})).await.outcome(), "ok");
    assert_eq!(in_turn("open", json!({})).await.outcome(), "input_required");
    let whole = page_through(&alice, &id).await;
    assert!(whole["rows"] == rows(2_000, &TEXT.replace('\u{200b}', "")));
}

#[tokio::test]
async fn without_the_store_a_result_is_still_cut_and_says_that_the_rest_is_gone() {
    let worker = archive();
    let builder = Deployment::builder().worker("archive", worker.address());
    let mut deployment = builder.start().await;
    drop(deployment.redis.take());
    let cut = deployment.client("alice").call("list", json!({"count": 2_000})).await;
    assert!(cut.text().len() <= CAP);
    assert_eq!(cut.data()["total"], 2_000);
    assert!(cut.string("_truncated").contains("The rest was not kept"));
}

#[tokio::test]
async fn images_and_resources_are_never_cut() {
    let worker = archive();
    let deployment = Deployment::builder().worker("archive", worker.address()).start().await;
    let alice = deployment.client("alice");
    let scan = alice.call("scan", json!({})).await;
    let image = json!({"type": "image", "data": "A".repeat(4 * CAP), "mimeType": "image/png"});
    assert!(scan.result()["content"] == json!([image]));

    let read = alice.request("resources/read", json!({"uri": "archive://rows/2000"})).await;
    let text = read.result()["contents"][0]["text"].as_str().unwrap();
    assert!(serde_json::from_str::<Value>(text).unwrap()["rows"] == rows(2_000, TEXT));
}

#[tokio::test]
async fn bad_arguments_never_reach_the_worker_and_a_bad_reply_fails_only_its_call() {
    let worker = archive();
    let deployment = Deployment::builder().worker("archive", worker.address()).start().await;
    let alice = deployment.client("alice");
    let misspelt = alice.call("list", json!({"cuont": 1})).await;
    assert_eq!(misspelt.outcome(), "invalid_argument");
    assert!(misspelt.text().contains("`cuont` is not an argument; the nearest is `count`."));
    assert_eq!(worker.count("List"), 0);

    assert_eq!(alice.call("broken", json!({})).await.outcome(), "internal");
    let items = json!({"items": [{"id": "1", "text": "a"}, {"id": "0", "text": ""}]});
    assert_eq!(alice.call("tail", json!({"count": "2"})).await.data(), &items);
}

#[tokio::test]
async fn the_end_of_a_very_large_result_is_one_page_away() {
    let text = "a".repeat(5_000_000) + "z";
    let worker = Script::new(PROTO).fixed("List", json!({"rows": [{"text": text}]})).start();
    let deployment = Deployment::builder().worker("archive", worker.address()).start().await;
    let alice = deployment.client("alice");
    let cut = alice.call("list", json!({})).await;
    assert!(cut.text().len() <= CAP && cut.text().contains("bytes cut…]aaa"));
    let arguments = json!({"output_id": output_id(&cut), "offset": 5_000_000});
    assert!(alice.call("read_output", arguments).await.text().contains(r#"aaz"}],"total":0}"#));
}
