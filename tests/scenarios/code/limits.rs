//! Programs that would never end on their own.

use futures_util::future::join_all;

use super::{run, with_sandbox};
use crate::harness::*;

#[tokio::test]
async fn runaway_programs_end_with_a_clear_error_while_others_are_served() {
    let (deployment, _sandbox) = with_sandbox(Deployment::builder()).await;
    let runaways = [
        ("for (;;) try { for (;;); } catch {}", "processor time"),
        (
            "const all = []; for (;;) all.push('x'.repeat(1 << 22) + all.length, new ArrayBuffer(1 << 22))",
            "out of memory",
        ),
        ("const down = () => down() + 1; down()", "call stack"),
        ("for (;;) try { tools.list_payments() } catch {}", "at most 500 tool calls"),
        ("for (;;) await tools.nothing().catch(() => {})", "at most 500 tool calls"),
        ("for (;;) console.log('x'.repeat(10000))", "at most 1048576 bytes"),
    ];
    let endings = join_all(runaways.iter().enumerate().map(|(index, (code, _))| {
        run(&deployment.client(&format!("mallory{index}")), code).send()
    }));
    let usual = async {
        let alice = deployment.client("alice");
        let code = "const {basket_id} = await tools.create_basket(); return basket_id";
        assert_eq!(alice.item_count(&run(&alice, code).await.text()).await, 0);
    };

    let (endings, ()) = tokio::join!(endings, usual);
    for ((code, expected), ending) in runaways.iter().zip(endings) {
        assert!(
            ending.outcome() == "invalid_argument" && ending.text().contains(expected),
            "{code}: {}",
            ending.text()
        );
    }
}

#[tokio::test]
async fn one_caller_cannot_take_every_place_in_the_sandbox() {
    let proto = r#"syntax = "proto3"; import "cloakroom/v1/options.proto"; message Empty {}
        service Slow { rpc Wait(Empty) returns (Empty) { option (cloakroom.v1.tool).effect = EFFECT_READ; } }"#;
    let gate = Gate::default();
    let slow = Script::new(proto).fixed("Wait", serde_json::json!({})).gated("Wait", &gate).start();
    let (deployment, _sandbox) =
        with_sandbox(Deployment::builder().worker("slow", slow.address())).await;
    let mallory = deployment.client("mallory");

    let waiting = [(); 4].map(|()| tokio::spawn(run(&mallory, "await tools.wait()").send()));
    slow.called("Wait", 4).await;
    assert_eq!(run(&mallory, "return 1").await.outcome(), "unavailable");
    assert_eq!(run(&deployment.client("alice"), "return 1").await.text(), "1");

    gate.open();
    join_all(waiting).await;
    assert_eq!(run(&mallory, "return 1").await.text(), "1");
}
