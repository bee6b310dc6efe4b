//! An unchanged service, served through configuration alone to the official Rust SDK.

use std::process::Command;

use base64::{Engine, prelude::BASE64_STANDARD};
use rmcp::{
    ServiceExt,
    model::CallToolRequestParams,
    transport::{
        StreamableHttpClientTransport, streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use serde_json::{Value, json};

use crate::harness::*;

const TOOLS: &str = "
tools:
  etcdserverpb.KV/*: {}
  etcdserverpb.KV/Range: { name: get, effect: read, output: trusted }
  etcdserverpb.KV/Put: { output: trusted }
  etcdserverpb.KV/Txn: { output: trusted }
  etcdserverpb.Watch/*: {}
fields:
  etcdserverpb.PutRequest.key: { required: true }";

#[tokio::test]
async fn the_rust_sdk_uses_etcd() {
    let (port, peer, data) = (Port::reserve(), Port::reserve(), tempfile::tempdir().unwrap());
    let [url, peer_url] = [&port, &peer].map(|port| format!("http://{}", port.address()));
    let mut command = Command::new(installed("etcd/etcd"));
    command.arg("--data-dir").arg(data.path().join("etcd"));
    command.args(["--listen-client-urls", &url, "--advertise-client-urls", &url]);
    command.args(["--listen-peer-urls", &peer_url, "--initial-advertise-peer-urls", &peer_url]);
    command.args(["--initial-cluster", &format!("default={peer_url}")]);
    let mut etcd = Process::spawn("etcd", &mut command);
    etcd.wait_for_line("serving insecure client requests").await;

    let settings = format!("descriptors: {}{TOOLS}", installed("etcd/proto").display());
    let builder = Deployment::builder().worker_with("etcd", &[port.address()], &settings);
    let deployment = builder.start().await;
    let config = StreamableHttpClientTransportConfig::with_uri(deployment.url())
        .auth_header(deployment.token("alice", "read write"));
    let transport = StreamableHttpClientTransport::with_client(client::http().clone(), config);
    let client = ().serve(transport).await.unwrap();

    // Watch takes a stream, so it is skipped; etcd's other services were not asked for.
    let tools = client.list_all_tools().await.unwrap();
    let mut names: Vec<_> = tools.iter().map(|tool| tool.name.as_ref()).collect();
    names.sort_unstable();
    assert_eq!(names, ["compact", "delete_range", "get", "put", "read_output", "txn"]);
    let call = async |name: &'static str, arguments: Value| {
        let tool = tools.iter().find(|tool| tool.name == name).unwrap();
        assert!(jsonschema::is_valid(&json!(tool.input_schema), &arguments), "{arguments}");
        let arguments = arguments.as_object().unwrap().clone();
        let request = CallToolRequestParams::new(name).with_arguments(arguments);
        let result = client.call_tool(request).await.unwrap();
        let data = result.structured_content.ok_or_else(|| json!(result.content).to_string())?;
        assert!(jsonschema::is_valid(&json!(tool.output_schema), &data), "{data}");
        Ok::<_, String>(data)
    };
    let [key, red, blue] = ["colour", "red", "blue"].map(|text| BASE64_STANDARD.encode(text));

    let put = json!({"key": key, "value": red, "idempotency_key": "first"});
    assert_eq!(call("put", put.clone()).await, call("put", put).await);
    let stored = &call("get", json!({"key": key})).await.unwrap()["kvs"][0];
    assert_eq!((&stored["value"], &stored["version"]), (&json!(red), &json!("1")));

    let swap = json!({
        "compare": [{"key": key, "target": "VALUE", "result": "EQUAL", "value": red}],
        "success": [{"request_put": {"key": key, "value": blue}}, {"request_range": {"key": key}}],
        "idempotency_key": "second",
    });
    let swapped = call("txn", swap).await.unwrap();
    assert_eq!(swapped["succeeded"], true);
    assert_eq!(swapped["responses"][1]["response_range"]["kvs"][0]["value"], blue);

    let refusal = call("get", json!({"key": key, "revision": "999"})).await.unwrap_err();
    assert!(
        refusal.contains("invalid_argument") && refusal.contains("future revision"),
        "{refusal}"
    );
}
