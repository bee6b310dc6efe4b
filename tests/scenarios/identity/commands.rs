//! `dev`, `serve`, `keygen` and `token`, as a person types them.

use std::{fs, net::TcpListener, process::Command};

use serde_json::json;
use tempfile::TempDir;

use crate::harness::{
    Client, Deployment, Process, Redis, Script, Signal, cloakroom, deployment::new_key,
    programs::listening,
};

async fn start_dev(command: &mut Command) -> (Process, Client) {
    let mut process = Process::spawn("dev", command.args(["--listen", "127.0.0.1:0"]));
    let url = format!("http://{}/mcp", listening(&mut process, "address").await);
    assert!(process.stderr().contains(&format!(r#""url": "{url}""#)));
    (process, Client::new(url))
}

/// With a free admin port, where the default would take 9090.
fn dev() -> Command {
    let mut command = cloakroom(&["dev"]);
    command.env("CLOAKROOM_ADMIN_LISTEN", "127.0.0.1:0");
    command
}

async fn failure(command: &mut Command) -> String {
    let mut process = Process::spawn("cloakroom", command);
    assert!(!process.wait().await.success());
    process.stderr()
}

#[tokio::test]
async fn dev_serves_the_shop_with_no_token_redis_or_rate_limit_though_its_admin_port_is_taken() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut command = dev();
    command.env("CLOAKROOM_ADMIN_LISTEN", taken.local_addr().unwrap().to_string());
    command.env("CLOAKROOM_RATE_LIMIT", "{ per_second: 0.001, burst: 1 }");
    let (mut process, client) = start_dev(&mut command).await;

    let basket = client.create_basket().await;
    client.add_item(&basket, "ABC").await;
    assert_eq!(client.item_count(&basket).await, 1);

    process.signal(Signal::TERM);
    assert!(process.wait().await.success());
    assert_eq!(process.stdout().lines().count(), 3, "one audit line a call");
}

#[tokio::test]
async fn dev_serves_a_configurations_workers_in_place_of_the_shop_and_uses_redis_when_asked() {
    let proto = r#"syntax = "proto3"; package a.v1; message M {} service Depot { rpc Ship(M) returns (M); }"#;
    let worker = Script::new(proto).fixed("Ship", json!({})).start();
    let (folder, redis) = (TempDir::new().unwrap(), Redis::start().await);
    let file = folder.path().join("depot.yaml");
    let address = worker.address();
    let yaml = format!(
        "workers: [{{ name: depot, addresses: ['{address}'], tools: {{ a.v1.Depot/*: {{}} }} }}]"
    );
    fs::write(&file, yaml).unwrap();
    let (_process, client) =
        start_dev(dev().args(["--redis", &redis.url(), "--config"]).arg(file)).await;

    assert!(!client.tool_names().await.contains(&"create_basket".into()));
    assert_eq!(client.call("ship", json!({"idempotency_key": "1"})).await.outcome(), "ok");
    assert_eq!(redis.query::<Vec<String>>(&["KEYS", "cloakroom:record:*"]).await.len(), 1);
}

#[tokio::test]
async fn dev_runs_programs_in_a_sandbox_of_its_own() {
    let (_process, client) = start_dev(&mut dev()).await;
    let reply = client.call("run_code", json!({"code": "return 6 * 7"})).await;
    assert!(reply.outcome() == "ok" && reply.text().contains("42"), "{}", reply.body);
}

#[tokio::test]
async fn dev_refuses_to_listen_beyond_loopback() {
    assert!(failure(dev().args(["--listen", "0.0.0.0:0"])).await.contains("only on loopback"));
}

#[tokio::test]
async fn serve_refuses_to_start_without_a_key_a_store_or_a_way_to_sign_in() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("key.pem"), new_key()).unwrap();
    let redis = Redis::start().await;
    let (keys, store) = ("keys: { sign: key.pem }", format!("store: {{ url: '{}' }}", redis.url()));
    for (yaml, cause) in [
        (store.clone(), "`keys.sign` is not set"),
        (keys.into(), "`store.url` is not set"),
        (format!("{keys}\n{store}\nauth: {{ own_tokens: false }}"), "`auth.issuers` is empty"),
        (
            format!("{keys}\n{store}\nauth: {{ issuers: [{{ issuer: 'http://id.example' }}] }}"),
            "not HTTPS",
        ),
    ] {
        let file = folder.path().join("cloakroom.yaml");
        fs::write(&file, format!("listen: 127.0.0.1:0\nadmin_listen: 127.0.0.1:0\n{yaml}"))
            .unwrap();
        let error = failure(cloakroom(&["serve", "--config"]).arg(file)).await;
        assert!(error.contains(cause), "{error}");
    }
}

#[tokio::test]
async fn a_printed_token_has_the_scopes_asked_for() {
    let deployment = Deployment::builder().start().await;
    let client = |options: &[&str]| {
        let mut token = cloakroom(&["token", "--subject", "alice", "--config"]);
        let printed = token.arg(deployment.config_file()).args(options).output().unwrap().stdout;
        Client::new(deployment.url()).token(str::from_utf8(&printed).unwrap().trim_end())
    };
    let basket = client(&[]).create_basket().await;
    let reader = client(&["--scopes", "read,audit", "--ttl", "30m"]);
    assert_eq!(reader.item_count(&basket).await, 0);
    assert_eq!(reader.add_item(&basket, "ABC").await.status, 403);
}
