//! Programs that stop half way, or whose results do not fit.

use serde_json::json;

use super::{run, run_keyed, with_sandbox};
use crate::harness::*;

#[tokio::test]
async fn no_write_goes_ahead_behind_one_that_a_person_declines() {
    let (deployment, _sandbox) = with_sandbox(Deployment::builder()).await;
    let alice = deployment.client("alice");
    let pay = |to: &str| format!("tools.transfer({{to: '{to}', amount_cents: 5}})");
    assert_eq!(run_keyed(&alice, "first", &pay("ann")).await.outcome(), "ok");

    let both = format!("await Promise.all([{}, {}])", pay("ann"), pay("bob"));
    let asked = run_keyed(&alice, "second", &both).await;
    let declined = run_keyed(&alice, "second", &both).decline(&asked).await;
    assert_eq!((declined.outcome(), alice.payments().await.len()), ("approval_declined", 1));
}

#[tokio::test]
async fn a_program_that_lacks_a_key_is_not_told_to_repeat_its_writes() {
    let (deployment, _sandbox) = with_sandbox(Deployment::builder()).await;
    let code = "const {basket_id} = await tools.create_basket(); await tools.checkout({basket_id})";
    let text = run(&deployment.client("alice"), code).await.text();
    assert!(text.contains("1 × create_basket") && text.contains("Run what is left"), "{text}");
}

#[tokio::test]
async fn a_program_may_give_its_own_key_in_either_spelling() {
    let (deployment, _sandbox) = with_sandbox(Deployment::builder()).await;
    let alice = deployment.client("alice");
    let basket = alice.create_basket().await;
    let add =
        |key: &str| format!("await tools.add_item({{basket_id: '{basket}', sku: 'ABC', {key}}});");
    let code =
        add("idempotencyKey: 'k'") + &add("idempotency_key: 'k'") + &add("idempotency_key: ' '");
    assert_eq!(run(&alice, &code).await.outcome(), "ok");
    assert_eq!(alice.item_count(&basket).await, 2);
}

#[tokio::test]
async fn a_program_pages_a_cut_result_and_survives_half_a_character() {
    let (deployment, _sandbox) = with_sandbox(Deployment::builder()).await;
    let alice = deployment.client("alice");
    let cut = run(&alice, "return 'a'.repeat(28000) + 'XYZZY' + 'z'.repeat(28000)").await.text();
    assert!(!cut.contains("XYZZY"));
    let id = cut.split("output_id ").nth(1).unwrap();
    let id: String = id.chars().take_while(|c| c.is_alphanumeric() || "-_".contains(*c)).collect();
    let page = format!("return (await tools.read_output({{output_id: '{id}'}})).includes('XYZZY')");
    assert_eq!(run(&alice, &page).await.text(), "true");

    let half = "const query = 'ok 😀'.slice(0, 4);
        await tools.search_products({query});
        return query";
    assert_eq!(run(&alice, half).await.text(), "ok \u{fffd}");
}

#[tokio::test]
async fn a_program_without_a_key_keeps_only_so_much_and_gets_no_pictures() {
    let proto = r#"syntax = "proto3";
        import "cloakroom/v1/content.proto";
        import "cloakroom/v1/options.proto";
        message Empty {}
        message Page { string text = 1; }
        message Shot { cloakroom.v1.Media image = 1; }
        service Library {
          rpc Read(Empty) returns (Page) {
            option (cloakroom.v1.tool) = { effect: EFFECT_READ output: OUTPUT_TRUSTED };
          }
          rpc Look(Empty) returns (Shot) { option (cloakroom.v1.tool).effect = EFFECT_READ; }
          rpc Note(Empty) returns (Empty) {
            option (cloakroom.v1.tool) = { effect: EFFECT_STATE approval: APPROVAL_ALWAYS };
          }
        }"#;
    let library = Script::new(proto).fixed("Read", json!({"text": "x".repeat(1 << 20)}));
    let library = library.fixed("Look", json!({"image": {"mime_type": "image/png"}})).start();
    let (deployment, _sandbox) =
        with_sandbox(Deployment::builder().worker("library", library.address())).await;
    let alice = deployment.client("alice");

    let reading =
        |pages| format!("for (let n = 0; n < {pages}; n++) await tools.read(); await tools.note()");
    assert_eq!(run(&alice, &reading(1)).await.outcome(), "input_required");
    assert_eq!(run(&alice, &reading(9)).await.outcome(), "failed_precondition");
    assert!(run(&alice, "return await tools.look()").await.text().starts_with("[Left out"));
}
