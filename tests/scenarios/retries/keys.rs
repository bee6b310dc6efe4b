//! Where a key comes from, and what a second call under it gets.

use futures_util::future::join_all;
use serde_json::json;

use super::{HOST_KEY, TIMEOUT, bank_behind_three_frontends, on_tab, open_tab, send};
use crate::harness::eventually;

#[tokio::test]
async fn the_same_arguments_replay_and_others_conflict() {
    let (bank, deployment) = bank_behind_three_frontends().await;
    let (alice, bob) = (deployment.client("alice"), deployment.client("bob"));
    let first = send(&alice, 5, "rent").await;
    let respelt = alice.call("send", json!({"idempotency_key": "rent", "amount": "5"})).await;
    assert_eq!((first.replayed(), respelt.replayed()), (false, true));
    assert_eq!((respelt.data(), respelt.text()), (first.data(), first.text()));
    assert_eq!(send(&alice, 6, "rent").await.outcome(), "idempotency_conflict");
    assert_eq!(bank.effects("alice"), 1);

    // The key is new to another principal, and to another method.
    assert!(!send(&bob, 5, "rent").await.replayed());
    alice.call("tip", json!({"amount": 6, "idempotency_key": "rent"})).await.data();
    assert_eq!((bank.effects("alice"), bank.effects("bob")), (2, 1));
    let calls = bank.worker.calls("Send");
    let [hers, his] = [0, 1].map(|call| calls[call].header("cloakroom-idempotency-key"));
    assert_ne!(hers, his);
}

#[tokio::test]
async fn the_key_is_the_tools_fields_or_else_the_hosts_or_else_the_argument() {
    let (bank, deployment) = bank_behind_three_frontends().await;
    let alice = deployment.client("alice");
    let keyless = || alice.call("send", json!({"amount": 5}));
    assert_eq!(keyless().await.outcome(), "invalid_argument");
    assert_eq!(bank.effects("alice"), 0);

    keyless().meta(HOST_KEY, "host").await.data();
    assert!(keyless().header("idempotency-key", "host").await.replayed());
    assert!(send(&alice, 5, "invented").meta(HOST_KEY, "host").await.replayed());
    assert_eq!(bank.effects("alice"), 1);

    let tab = open_tab(&alice).await;
    on_tab(&alice, "pay", &tab).meta(HOST_KEY, "one").await.data();
    assert!(on_tab(&alice, "pay", &tab).meta(HOST_KEY, "two").await.replayed());
    assert_eq!(bank.effects("alice"), 2);
}

#[tokio::test]
async fn a_state_write_is_applied_once_for_each_key_and_handle() {
    let (_bank, deployment) = bank_behind_three_frontends().await;
    let alice = deployment.client("alice");
    let (tab, other) = (open_tab(&alice).await, open_tab(&alice).await);
    let keyed = |tab| alice.call("add", json!({"tab_id": tab, "idempotency_key": "milk"})).send();
    for reply in join_all((0..12).map(|_| keyed(&tab))).await {
        assert_eq!(reply.data()["items"], 1);
    }
    assert!(!keyed(&other).await.replayed());
    for items in [2, 3] {
        assert_eq!(on_tab(&alice, "add", &tab).await.data()["items"], items);
    }

    let opening = (0..6).map(|_| alice.call("open", json!({"idempotency_key": "new"})).send());
    let opened = join_all(opening).await;
    assert!(opened.iter().all(|reply| reply.data() == opened[0].data()));
}

#[tokio::test]
async fn a_duplicate_waits_for_the_first_even_if_that_ones_client_has_gone() {
    let (bank, deployment) = bank_behind_three_frontends().await;
    let alice = deployment.client("alice");
    let tab = open_tab(&alice).await;
    bank.hold_answers(true);
    let first = tokio::spawn(on_tab(&alice.via(0), "pay", &tab).send());
    bank.acted_for("alice").await;
    first.abort();

    let patient = tokio::spawn(on_tab(&alice.via(1), "pay", &tab).send());
    eventually("a hurried duplicate gives up", async || {
        let hurried = on_tab(&alice.via(2), "pay", &tab).meta(TIMEOUT, 200).await;
        // On a busy machine, its time can run out while it reads the store.
        assert!(["deadline_exceeded", "unavailable"].contains(&hurried.outcome()));
        hurried.text().contains("still running").then_some(())
    })
    .await;
    assert_eq!(on_tab(&alice, "add", &tab).await.outcome(), "handle_busy");
    bank.hold_answers(false);

    let reply = patient.await.unwrap();
    assert!(reply.replayed());
    assert_eq!(bank.receipts("alice"), [reply.data().clone()]);
    assert_eq!((bank.worker.count("Pay"), bank.worker.cancellations("Pay")), (1, 0));
}

#[tokio::test]
async fn a_handle_that_expires_just_after_a_payment_still_replays_it() {
    let (bank, deployment) = bank_behind_three_frontends().await;
    let alice = deployment.client("alice");
    let (voucher, paid) = eventually("a voucher is redeemed within its second", async || {
        let voucher =
            json!({"voucher_id": alice.call("issue", json!({})).await.string("voucher_id")});
        let paid = alice.call("redeem", voucher.clone()).await;
        (paid.outcome() != "handle_expired").then_some((voucher, paid))
    })
    .await;
    eventually("the voucher expires", async || {
        alice.call("inspect", voucher.clone()).await.text().contains("expired at").then_some(())
    })
    .await;
    let retry = alice.call("redeem", voucher).await;
    assert!(retry.replayed());
    assert_eq!(retry.data(), paid.data());
    assert_eq!(bank.effects("alice"), 1);
}
