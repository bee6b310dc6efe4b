//! What callers send and get stays out of logs, spans and metrics.

use serde_json::json;

use super::issuer::{Issuer, present};
use crate::{
    harness::{Client, Deployment, Signal},
    telemetry::traces::Collector,
};

const MARKER: &str = "zqmarker";

#[tokio::test]
async fn arguments_results_tokens_and_handles_reach_no_log_span_or_metric() {
    let ((collector, endpoint), issuer) = (Collector::start(), Issuer::start("").await);
    let builder = Deployment::builder()
        .config(&format!("auth: {{ issuers: [{{ issuer: '{}' }}] }}", issuer.name))
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint)
        .env("RUST_LOG", "trace");
    let mut deployment = builder.start().await;
    let token = issuer.token(&deployment, json!({"email": MARKER}));
    let alice = Client::new(deployment.url()).token(&token);

    let basket = alice.create_basket().await;
    let reviews =
        alice.call("read_reviews", json!({"sku": "ABC"})).meta("cloakroom/turn", MARKER).await;
    assert!(reviews.text().contains("warranty"));
    let payment = json!({"to": format!("{MARKER}@example.net"), "amount_cents": 5, "idempotency_key": MARKER});
    let asked = alice.call("transfer", payment.clone()).await;
    assert_eq!(alice.call("transfer", payment).accept(&asked).await.outcome(), "ok");
    assert!(alice.payments().await[0]["to"].as_str().unwrap().contains(MARKER));

    // Failures are where text tends to be logged.
    assert_eq!(alice.add_item(&basket, MARKER).await.outcome(), "not_found");
    assert_eq!(alice.add_item(MARKER, "ABC").await.outcome(), "handle_invalid");
    assert_eq!(alice.call("add_item", json!({MARKER: MARKER})).await.outcome(), "invalid_argument");
    alice.call(MARKER, json!({})).await.rpc_code();
    alice.request(MARKER, json!({})).await.rpc_code();
    alice.request("tools/list", json!({})).raw(format!("{{\"{MARKER}")).await.rpc_code();
    let uri = format!("shop://baskets/{basket}");
    alice.request("resources/read", json!({"uri": uri})).await.result();
    let misdirected = issuer.token(&deployment, json!({"aud": "another", "email": MARKER}));
    for refused in [MARKER, &misdirected] {
        assert_eq!(present(&deployment, refused).await.status, 401);
    }

    let frontend = &mut deployment.frontends[0];
    let (_, metrics) = frontend.admin("/metrics").await;
    frontend.terminate();
    frontend.process.wait().await;
    let shop = &mut deployment.shop.as_mut().unwrap().process;
    shop.signal(Signal::TERM);
    shop.wait().await;

    let signature = |jwt: &str| jwt.rsplit('.').next().unwrap().to_owned();
    let secrets = [
        MARKER.into(),
        "warranty".into(),
        signature(&token),
        signature(&misdirected),
        basket["basket_".len()..].into(),
        asked.request_state().into(),
    ];
    for (place, text, proof_of_use) in [
        ("the log", frontend.logs(), "DEBUG"),
        ("the audit log", frontend.process.stdout(), "transfer"),
        ("the shop's log", shop.stderr() + &shop.stdout(), "DEBUG"),
        ("the metrics", metrics, "transfer"),
        ("the spans", format!("{:?}", collector.spans()), "shop.v1.Payments/Transfer"),
    ] {
        assert!(text.contains(proof_of_use), "nothing of the calls is in {place}");
        for secret in &secrets {
            let found = text.lines().find(|line| line.contains(secret));
            assert_eq!(found, None, "{place} has {secret}");
        }
    }
}
