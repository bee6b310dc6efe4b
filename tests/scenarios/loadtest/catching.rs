//! Faulty servers, missed thresholds and dead targets.

use serde_json::Value;

use super::{
    keys,
    mock::{Mock, Quirk},
    number, run,
};
use crate::harness::Port;

async fn violations(quirk: Quirk, flags: &str) -> Value {
    let mock = Mock::start(quirk).await;
    run(&format!("--json -c 2 {flags}"), &[&mock.url]).await.report(1)["checks"]["violations"]
        .take()
}

#[tokio::test]
async fn lost_writes_are_caught_in_every_scenario() {
    for scenario in ["shop", "add", "hot"] {
        let flags = format!("--calls 100 --scenario {scenario}");
        assert_eq!(
            keys(&violations(Quirk::LosesWrites, &flags).await),
            ["lost_write"],
            "{scenario}"
        );
    }
}

#[tokio::test]
async fn one_doubled_or_missing_payment_is_caught() {
    for (quirk, kind) in
        [(Quirk::PaysTwice, "duplicate_payment"), (Quirk::LosesPayments, "lost_payment")]
    {
        let found = violations(quirk, "--calls 100 --scenario shop").await;
        assert_eq!(keys(&found), [kind]);
        assert_eq!(found[kind]["count"], 1);
    }
}

#[tokio::test]
async fn dropped_connections_expose_a_server_that_ignores_idempotency_keys() {
    let flags = "--calls 200 --scenario shop --drop 50%";
    assert_eq!(keys(&violations(Quirk::IgnoresKeys, flags).await), ["duplicate_write"]);

    let honest = Mock::start(Quirk::None).await;
    let report = run(flags, &["--json", "-c", "2", &honest.url]).await.report(0);
    assert!(number(&report["retries"]["dropped"]["count"]) > 0.0);
    assert_eq!(report["checks"]["payments"], honest.shop().payments.len());
}

#[tokio::test]
async fn an_answer_later_than_the_deadline_and_its_grace_is_caught() {
    let flags = "--calls 1 --scenario shop --timeout 1s --retry-for 0s";
    assert_eq!(keys(&violations(Quirk::NeverAnswersCheckout, flags).await), ["past_deadline"]);
}

#[tokio::test]
async fn a_retry_keeps_its_key_and_waits_as_long_as_it_was_told() {
    let mock = Mock::start(Quirk::FailsAfterWriting).await;
    let report = run("--json -c 2 --calls 2 --scenario add", &[&mock.url]).await.report(0);
    assert_eq!(keys(&report["retries"]), ["unavailable"]);
    assert!(number(&report["latency_ms"]["p50"]) >= 200.0);
    assert!(
        mock.shop().calls.iter().all(|(_, call)| call["_meta"]["cloakroom/timeoutMs"] == 10_000)
    );
}

#[tokio::test]
async fn a_write_in_doubt_is_a_failure_but_no_violation() {
    let mock = Mock::start(Quirk::FailsAfterWriting).await;
    let report =
        run("--json --calls 9 --scenario add --retry-for 0s", &[&mock.url]).await.report(1);
    assert_eq!(report["succeeded"], 0);
    assert_eq!(report["checks"]["writes_in_doubt"], report["failed"]);
    assert!(keys(&report["checks"]["violations"]).is_empty());
}

#[tokio::test]
async fn a_missed_threshold_fails_the_run_and_is_named() {
    let mock = Mock::start(Quirk::None).await;
    for (flag, missed, met) in [("--max-p99", "1us", "1h"), ("--min-rate", "1e9", "0.01")] {
        let finished = run("--calls 10", &[&mock.url, flag, missed]).await.exited_with(1);
        let last = finished.stdout.lines().last().unwrap();
        assert!(last.starts_with("FAILED") && last.contains(flag), "{last}");
        run("--calls 10", &[&mock.url, flag, met]).await.exited_with(0);
    }
}

#[tokio::test]
async fn a_dead_target_is_named_even_beside_a_live_one() {
    let (mock, closed) = (Mock::start(Quirk::None).await, Port::reserve());
    let dead = format!("http://{}/mcp", closed.address());
    let finished = run("--calls 10", &[&mock.url, &dead]).await.exited_with(2);
    assert!(
        finished.stderr.contains(&format!("cannot use {dead}: connect")),
        "{}",
        finished.stderr
    );
}
