//! Approvals on Redis Cluster, on a Redis that stalls, and across a read server and a write server.

use super::{office::*, *};
use crate::{
    harness::{Flow, Proxy, eventually, redis::Cluster},
    injection::{assert_has, read_reviews, split::Split},
};

#[tokio::test]
async fn approvals_and_grants_hold_on_a_cluster() {
    let cluster = Cluster::start("").await;
    let office =
        Office::start(&format!("store: {}\napproval: {{ wait: 0s }}", cluster.config())).await;
    let deployment = &office.deployment;
    let clients = ["alice", "bob", "carol", "dave"].map(|name| plain(deployment, name));
    for client in &clients {
        read_mail(client).await;
        pending(&send(client, "mum", "hi").await);
    }
    let listed = approvals(deployment, &["list"]).await;
    assert_eq!(listed.as_array().unwrap().len(), 4);
    for approval in listed.as_array().unwrap() {
        approvals(deployment, &["approve", approval["id"].as_str().unwrap(), "--for", "5m"]).await;
    }
    for client in &clients {
        assert!(!waits(send(client, "mum", "hi")).await && !waits(send(client, "dad", "hi")).await);
    }
    assert_eq!(office.worker.count("Send"), 8);
}

#[tokio::test]
async fn a_repeat_repairs_the_list_of_pending_approvals() {
    let office = Office::start("approval: { wait: 0s }").await;
    let (deployment, alice) = (&office.deployment, plain(&office.deployment, "alice"));
    let publish = || act(&alice, "publish", json!({"text": "news"}));
    let id = pending(&publish().await);
    let index: Vec<String> =
        deployment.redis().query(&["KEYS", "cloakroom:approval:{shared}:*"]).await;
    let _: () = deployment.redis().query(&["DEL", &index[0]]).await;
    assert_eq!(approvals(deployment, &["list"]).await, json!([]));
    publish().await;
    assert_eq!(approvals(deployment, &["list"]).await[0]["id"], id);
}

#[tokio::test]
async fn an_approval_whose_call_was_never_sent_stands_though_a_repeat_asked_anew_meanwhile() {
    let Office { worker, deployment } = Office::start("approval: { wait: 0s }").await;
    let proxy = Proxy::to(deployment.redis().address()).await;
    let stalling = Deployment::builder()
        .store(format!("redis://{}", proxy.address()))
        .worker("office", worker.address())
        .file("key.pem", std::fs::read(deployment.path("key.pem")).unwrap())
        .start()
        .await;
    let publish =
        |via: &Deployment, text: &str| act(&plain(via, "alice"), "publish", json!({"text": text}));
    let status = async |id: &str| approvals(&deployment, &["show", id]).await["status"].clone();

    // The second "news" is a twin of the first.
    for (text, outcome, second_ends, published) in [
        ("news", "ok", "withdrawn", 1),
        ("news", "ok", "withdrawn", 2),
        ("gossip", "approval_declined", "denied", 2),
    ] {
        let first = pending(&publish(&deployment, text).await);
        approvals(&deployment, &["approve", &first]).await;
        proxy.replies_from("\r\ncommit\r\n", 0, Flow::Hold);
        let unsent = publish(&stalling, text).meta("cloakroom/timeoutMs", 5000).await;
        assert_has(&unsent.text(), &["nothing was sent"]);
        let second = pending(&publish(&deployment, text).await);
        assert_ne!(second, first);
        if second_ends == "denied" {
            approvals(&deployment, &["deny", &second]).await;
        }

        proxy.heal();
        let given_back = async || (status(&first).await == "approved").then_some(());
        eventually("the approval is given back", given_back).await;
        assert_eq!(publish(&deployment, text).await.outcome(), outcome);
        assert_eq!(status(&second).await, second_ends);
        assert_eq!(worker.count("Publish"), published);
    }
}

#[tokio::test]
async fn the_write_side_answers_for_both_servers_and_the_read_side_for_no_write() {
    let split = Split::start().await;
    let [reader, writer] = [&split.read, &split.write].map(|server| plain(server, "alice"));
    read_reviews(&reader).await;
    let search = || reader.call("search_products", json!({"query": "https://example.org/a"}));
    let pay = || act(&writer, "transfer", json!({"to": "mum", "amount_cents": 1}));
    let (read, write) = (pending(&search().await), pending(&pay().await));

    assert!(refusal(&split.read, &["approve", &write]).await.contains("no such approval"));
    assert_eq!(approvals(&split.write, &["list"]).await.as_array().unwrap().len(), 2);
    for id in [&read, &write] {
        approvals(&split.write, &["approve", id]).await;
    }
    assert!(!waits(search()).await && !waits(pay()).await);
    assert_eq!(reader.payments().await.len(), 1);
}
