//! SIGTERM loses no call, at a frontend or at a worker.

use std::net::SocketAddr;

use tokio::net::TcpStream;

use super::chain::Chain;
use crate::harness::*;

async fn stops_listening(address: SocketAddr) {
    eventually("the port closes", async || TcpStream::connect(address).await.err()).await;
}

#[tokio::test]
async fn a_stopping_frontend_finishes_its_calls() {
    let mut chain = Chain::start().await;
    let call = tokio::spawn(chain.alice.via(0).add_item(&chain.basket, "ABC").send());
    chain.catalog.called("GetProduct", 1).await;

    let frontend = &mut chain.deployment.frontends[0];
    frontend.terminate();
    stops_listening(frontend.address()).await;
    assert_eq!(frontend.process.exit_status(), None);
    chain.gate.open();
    assert_eq!(call.await.unwrap().outcome(), "ok");
    assert!(frontend.process.wait().await.success());
    assert_eq!(frontend.audit().last().unwrap()["tool"], "add_item");

    for count in 2..=4 {
        assert_eq!(chain.add_item().await.data()["view"]["item_count"], count);
    }
}

#[tokio::test]
async fn a_stopping_worker_finishes_its_calls() {
    let mut chain = Chain::start().await;
    let call = tokio::spawn(chain.add_item().send());
    chain.catalog.called("GetProduct", 1).await;

    chain.shop.process.signal(Signal::TERM);
    stops_listening(chain.shop.address()).await;
    assert_eq!(chain.shop.process.exit_status(), None);
    chain.gate.open();
    assert_eq!(call.await.unwrap().data()["view"]["item_count"], 1);
    assert!(chain.shop.process.wait().await.success());
}
