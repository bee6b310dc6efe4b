//! The example in `examples/python`, built as its tutorial says.

use std::{fs, process::Command, time::Duration};

use serde_json::json;
use tempfile::TempDir;

use crate::harness::*;

fn python(directory: &TempDir, arguments: &str) -> Command {
    let mut command = Command::new(installed("python-worker/bin/python"));
    command.current_dir(directory).args(arguments.split(' '));
    command
}

async fn run(mut command: Command) {
    let mut process = Process::spawn("build", &mut command);
    assert!(process.wait().await.success(), "{}{}", process.stdout(), process.stderr());
}

/// A copy of the example, with its generated code.
async fn build() -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    for name in ["parcels.proto", "worker.py", "mypy.ini"] {
        fs::copy(repository("examples/python").join(name), directory.path().join(name)).unwrap();
    }
    run(cloakroom(&["proto", directory.path().to_str().unwrap()])).await;
    let protoc = "-m grpc_tools.protoc -I. --python_out=. --pyi_out=. --grpc_python_out=. \
                  parcels.proto cloakroom/v1/options.proto";
    run(python(&directory, protoc)).await;
    directory
}

async fn start(directory: &TempDir, options: &str) -> (Process, String) {
    let mut command = python(directory, &format!("worker.py --listen 127.0.0.1:0{options}"));
    let mut worker = Process::spawn("worker.py", &mut command);
    let line = worker.wait_for_line("listening on port").await;
    (worker, format!("127.0.0.1:{}", line.trim().rsplit(' ').next().unwrap()))
}

#[tokio::test]
async fn a_parcel_is_packed_through_two_frontends_and_shipped() {
    let directory = build().await;
    let (_worker, address) = start(&directory, "").await;
    let deployment = Deployment::builder().frontends(2).worker("parcels", address).start().await;
    let alice = deployment.client("alice");
    assert_eq!(alice.tool_names().await, ["pack", "ship", "read_output"]);

    let parcel = alice.call("pack", json!({"item": "mug", "grams": 300})).await.string("parcel_id");
    let pack =
        |grams| alice.call("pack", json!({"parcel_id": parcel, "item": "tea", "grams": grams}));
    assert_eq!(pack(200).await.data(), &json!({"parcel_id": parcel, "total_grams": 500}));
    assert_eq!(pack(30_000).await.outcome(), "failed_precondition");

    let ship = json!({"parcel_id": parcel, "address": "1 Main Street"});
    assert_eq!(
        deployment.client("bob").call("ship", ship.clone()).await.outcome(),
        "handle_invalid"
    );
    assert_eq!(alice.call("ship", ship).await.data(), &json!({"number": 1, "cents": 450}));
    assert_eq!(pack(1).await.outcome(), "handle_expired");
}

#[tokio::test]
async fn the_worker_forwards_its_deadline_and_ships_once_when_its_reply_is_lost() {
    let proto = fs::read_to_string(repository("examples/python/parcels.proto")).unwrap();
    let rates = Script::new(&proto).fixed("Quote", json!({"cents": 7})).start();
    let directory = build().await;
    let (_worker, address) = start(&directory, &format!(" --rates {}", rates.address())).await;
    let proxy = Proxy::to(address.parse().unwrap()).await;
    let deployment = Deployment::builder().worker("parcels", proxy.address()).start().await;
    let alice = deployment.client("alice");
    let parcel = alice.call("pack", json!({"item": "mug", "grams": 300})).await.string("parcel_id");

    let ship = alice.call("ship", json!({"parcel_id": parcel, "address": "1 Main Street"}));
    proxy.replies_from("1 Main Street", 0, Flow::Drop);
    let first = tokio::spawn(ship.clone().meta("cloakroom/timeoutMs", 20_000).send());
    let mut count = python(&directory, "-c");
    count.arg("import sqlite3; print(*sqlite3.connect('shipments.db').execute('SELECT count(*) FROM shipments'))");
    eventually("the parcel is shipped", async || {
        (count.output().unwrap().stdout == b"(1,)\n").then_some(())
    })
    .await;
    proxy.cut();
    proxy.heal();
    first.await.unwrap();

    let retry = async || Some(ship.clone().await).filter(|reply| reply.outcome() == "ok");
    let shipped = eventually("a retry settles the claim", retry).await;
    assert_eq!(shipped.data(), &json!({"number": 1, "cents": 7}));
    let [quote] = &rates.calls("Quote")[..] else { panic!("the parcel was priced again") };
    let timeout = quote.header("grpc-timeout");
    let left = match timeout.split_at(timeout.len() - 1) {
        (seconds, "S") => Duration::from_secs(seconds.parse().unwrap()),
        (millis, "m") => Duration::from_millis(millis.parse().unwrap()),
        _ => panic!("{timeout}"),
    };
    // gRPC's C core rounds a timeout up, by at most 1%.
    assert!(left <= Duration::from_millis(20_500), "{timeout}");
    assert!(quote.metadata.contains_key("traceparent"));
}

#[tokio::test]
async fn the_example_passes_mypy() {
    run(python(&build().await, "-m mypy worker.py")).await;
}
