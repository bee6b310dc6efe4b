//! Which answers free a claim, which leave it in doubt, and the ways out of doubt.

use serde_json::json;
use tonic::Code;

use super::{
    HOST_KEY, bank::Failure, bank_behind_three_frontends, claim_in, is_retryable, on_tab, open_tab,
    persist, resolve, settle,
};
use crate::harness::eventually;

const DOUBTFUL: [Code; 6] = [
    Code::Cancelled,
    Code::Unknown,
    Code::DeadlineExceeded,
    Code::Internal,
    Code::Unavailable,
    Code::DataLoss,
];

#[tokio::test]
async fn a_refusal_frees_the_key_and_any_other_status_leaves_a_doubt() {
    let (bank, deployment) = bank_behind_three_frontends().await;
    let alice = deployment.client("alice");
    for code in (1..=16).map(Code::from_i32) {
        let send = || alice.call("send", json!({"amount": 5})).meta(HOST_KEY, code.description());
        let calls = bank.worker.count("Send");
        bank.fail(Failure::BeforeActing(code));
        let (first, retry) = (send().await, send().await);
        let in_doubt = DOUBTFUL.contains(&code);
        assert_eq!(first.outcome() == "outcome_unknown", in_doubt, "{code:?}: {}", first.text());
        assert_eq!(retry.outcome(), if in_doubt { "outcome_unknown" } else { "ok" }, "{code:?}");
        assert_eq!(bank.worker.count("Send") - calls, if in_doubt { 1 } else { 2 }, "{code:?}");
    }
}

#[tokio::test]
async fn an_operator_settles_a_plain_methods_doubt_either_way() {
    let (bank, deployment) = bank_behind_three_frontends().await;
    let alice = deployment.client("alice");
    let tab = open_tab(&alice).await;
    bank.fail(Failure::BeforeActing(Code::Internal));
    let doubt = on_tab(&alice, "pay", &tab).await;
    assert!(!is_retryable(&doubt));

    // Showing a claim changes nothing.
    let shown = resolve(&deployment, &[&claim_in(&doubt)]).await;
    let worker_key = bank.worker.calls("Pay")[0].header("cloakroom-idempotency-key").to_owned();
    assert!(String::from_utf8_lossy(&shown.stdout).contains(&worker_key), "{shown:?}");
    assert_eq!(on_tab(&alice, "add", &tab).await.outcome(), "handle_busy");
    assert_eq!(claim_in(&on_tab(&alice, "pay", &tab).await), claim_in(&doubt));

    settle(&deployment, &doubt, "--not-done").await;
    assert_eq!(on_tab(&alice, "add", &tab).await.data()["items"], 1);
    bank.fail(Failure::AfterActing(Code::Internal));
    settle(&deployment, &on_tab(&alice, "pay", &tab).await, "--done").await;
    let retry = on_tab(&alice, "pay", &tab).await;
    assert!(retry.replayed() && retry.text().contains("operator"), "{}", retry.body);
    assert_eq!(on_tab(&alice, "add", &tab).await.outcome(), "handle_expired");

    for claim in [&claim_in(&doubt), "claim_nonsense"] {
        assert!(!resolve(&deployment, &[claim, "--not-done"]).await.status.success());
    }
    assert!(on_tab(&alice, "pay", &tab).await.replayed());
    assert_eq!(bank.effects("alice"), 1);
}

#[tokio::test]
async fn an_operator_cannot_free_a_claim_that_is_running() {
    let (bank, deployment) = bank_behind_three_frontends().await;
    let alice = deployment.client("alice");
    let tab = open_tab(&alice).await;
    bank.hold_answers(true);
    let paying = tokio::spawn(on_tab(&alice, "pay", &tab).send());
    bank.acted_for("alice").await;
    let claim = claim_in(&on_tab(&alice, "add", &tab).await);
    let refusal = resolve(&deployment, &[&claim, "--not-done"]).await;
    assert!(String::from_utf8_lossy(&refusal.stderr).contains("still running"), "{refusal:?}");
    bank.hold_answers(false);
    assert_eq!(bank.receipts("alice"), [paying.await.unwrap().data().clone()]);
}

#[tokio::test]
async fn only_an_idempotent_workers_own_answer_settles_its_doubt() {
    let (mut bank, deployment) = bank_behind_three_frontends().await;
    let alice = deployment.client("alice");
    let tab = open_tab(&alice).await;
    on_tab(&alice, "add", &tab).await.data();
    let pay = || on_tab(&alice, "pay_idempotently", &tab);

    // The worker's connection drops after it has committed.
    bank.hold_answers(true);
    let first = tokio::spawn(pay().send());
    bank.acted_for("alice").await;
    bank.worker.stop();
    let first = first.await.unwrap();
    assert_eq!((first.outcome(), is_retryable(&first)), ("outcome_unknown", true));
    assert_eq!(
        pay().await.outcome(),
        "outcome_unknown",
        "a retry that is not sent settles nothing"
    );

    bank.hold_answers(false);
    bank.fail(Failure::BeforeActing(Code::ResourceExhausted));
    bank.worker.restart();
    eventually("a retry is turned away as overloaded", async || {
        assert_eq!(pay().await.outcome(), "outcome_unknown");
        (bank.worker.count("PayIdempotently") == 2).then_some(())
    })
    .await;
    assert_eq!(on_tab(&alice, "add", &tab).await.outcome(), "handle_busy");

    assert_eq!(bank.receipts("alice"), [persist(pay).await.data().clone()]);
    let calls = bank.worker.calls("PayIdempotently");
    assert!(calls.iter().all(|call| call.json == json!({"tab": {"items": 1}})), "{calls:?}");
}

#[tokio::test]
async fn a_call_that_was_never_sent_leaves_no_doubt() {
    let (mut bank, deployment) = bank_behind_three_frontends().await;
    let alice = deployment.client("alice").via(0);
    let tab = open_tab(&alice).await;
    bank.worker.stop();
    // By its end, the frontend knows that its connection has closed.
    assert_eq!(on_tab(&alice, "add", &tab).await.outcome(), "unavailable");
    assert_eq!(on_tab(&alice, "pay", &tab).await.outcome(), "unavailable");
    bank.worker.restart();
    let paid = persist(|| on_tab(&alice, "pay", &tab)).await;
    assert_eq!(bank.receipts("alice"), [paid.data().clone()]);
}
