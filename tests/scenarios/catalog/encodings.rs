//! `bytes` that hold text or JSON, and strings that do not hold UTF-8.

use serde_json::json;

use super::fixture::*;
use crate::harness::*;

const STORE: &str = r#"
    syntax = "proto2";
    service Store { rpc Get(Entry) returns (Entry); rpc Legacy(Entry) returns (Old); }
    message Entry {
      optional bytes key = 1; optional bytes value = 2; map<string, bytes> labels = 3;
      optional bytes raw = 4; optional int32 version = 5;
    }
    message Old { optional string name = 1; map<string, int32> counts = 2; }
"#;
const SETTINGS: &str = "tools: {Store/*: {effect: read}}
fields: {Entry.key: {encoding: text}, Entry.value: {encoding: json}, Entry.labels: {encoding: text}}";

#[tokio::test]
async fn bytes_are_given_and_shown_as_text_or_json() {
    let store = Script::new(STORE).unary("Get", async |call| Ok(call.json)).start();
    let deployment =
        Deployment::builder().worker_with("store", &[store.address()], SETTINGS).start().await;
    let entry =
        |note| json!({"key": "user", "value": {"b": [1.5, null], "a": note}, "labels": {"x": "y"}});
    let reply = deployment.client("alice").call("get", entry("hi\u{200b}")).await;
    assert_eq!(reply.data(), &entry("hi"));
    let sent = &store.calls("Get")[0].json;
    assert_eq!((&sent["key"], &sent["labels"]["x"]), (&json!("dXNlcg=="), &json!("eQ==")));
    let value =
        base64::Engine::decode(&base64::prelude::BASE64_STANDARD, sent["value"].as_str().unwrap());
    assert_eq!(value.unwrap(), "{\"a\":\"hi\u{200b}\",\"b\":[1.5,null]}".as_bytes());
}

#[tokio::test]
async fn a_prompt_shows_bytes_as_text_only_when_all_of_them_can_be_seen() {
    let (catalog, _) = checked_from(&[proto_directory(STORE).path()], "tools: {Store/*: {}}").await;
    let codec = &catalog.tool("get").unwrap().codec;
    // "user", then "a" with an escape character, then bytes that are not UTF-8.
    let given = json!({"key": "dXNlcg==", "value": "YRs=", "raw": "/w=="});
    let shown = codec.show(&codec.prepare(&(&given).into()).unwrap());
    assert_eq!(
        shown.root().to_value(),
        json!({"key": {"text": "user"}, "value": "YRs=", "raw": "/w=="})
    );
}

#[tokio::test]
async fn json_in_bytes_is_never_sent_or_shown_with_an_integer_rounded() {
    const LONG: &str = r#"{"id":123456789012345678901234567890}"#;
    let (catalog, _) =
        checked_from(&[proto_directory(STORE).path()], &SETTINGS.replace('\n', ", ")).await;
    let given = serde_json::from_str(&format!(r#"{{"value": {LONG}}}"#)).unwrap();
    let refusal = catalog.tool("get").unwrap().codec.prepare(&given).unwrap_err();
    assert_has(&refusal.cause, "`value` would be rounded");

    let store = Script::new(STORE).stream("Get", async |_, replies| {
        replies.send_bytes([&[0x12, LONG.len() as u8], LONG.as_bytes()].concat());
        Ok(())
    });
    let store = store.start();
    let deployment =
        Deployment::builder().worker_with("store", &[store.address()], SETTINGS).start().await;
    assert_eq!(deployment.client("alice").call("get", json!({})).await.data()["value"], LONG);
}

#[tokio::test]
async fn an_encoding_on_another_type_is_an_error() {
    let settings = "tools: {Store/Get: {}}, fields: {Entry.version: {encoding: text}}";
    let (_, problems) = checked_from(&[proto_directory(STORE).path()], settings).await;
    assert_has(&problems, "`Entry.version` has an `encoding`, but is not bytes");
}

#[tokio::test]
async fn latin_1_in_a_string_spoils_only_its_own_characters() {
    let reply = b"\x0a\x04caf\xe9\x12\x05\x0a\x01\xe8\x10\x01\x12\x05\x0a\x01\xe9\x10\x02";
    let store = Script::new(STORE).stream("Legacy", async |_, replies| {
        replies.send_bytes(reply.to_vec());
        Ok(())
    });
    let store = store.start();
    let deployment =
        Deployment::builder().worker_with("store", &[store.address()], SETTINGS).start().await;
    assert_eq!(
        deployment.client("alice").call("legacy", json!({})).await.data(),
        &json!({"name": "caf\u{fffd}", "counts": {"\u{fffd}": 1, "\u{fffd} (2)": 2}})
    );
}
