//! What programs can do, and how they resume.

use serde_json::{Value, json};

use super::{run, run_keyed, tokens, with_sandbox};
use crate::harness::*;

const BANK: &str = r#"
    syntax = "proto3";
    import "cloakroom/v1/options.proto";
    service Bank {
      rpc Pay(Payment) returns (Payment) { option (cloakroom.v1.tool) = { output: OUTPUT_TRUSTED }; }
      rpc Rate(Payment) returns (Payment) {
        option (cloakroom.v1.tool) = { effect: EFFECT_READ output: OUTPUT_TRUSTED };
      }
    }
    message Payment { string to = 1; }"#;

#[tokio::test]
async fn a_fifty_item_job_costs_a_tenth_of_the_tokens_as_one_program() {
    let (deployment, _sandbox) = with_sandbox(Deployment::builder()).await;
    let alice = deployment.client("alice");
    // Each call and each result is counted once, though a model reads them again at every step.
    let spent = std::cell::Cell::new(0);
    let call = async |tool: &str, arguments: Value| {
        let reply = alice.call(tool, arguments.clone()).await;
        assert_eq!(reply.outcome(), "ok", "{}", reply.text());
        spent.set(spent.get() + tokens(&format!("{tool} {arguments} {}", reply.text())));
        reply
    };
    let (mut skus, mut cursor) = (Vec::new(), json!(""));
    while skus.len() < 50 {
        let page = alice.call("search_products", json!({"query": "", "cursor": cursor})).await;
        skus.extend(
            page.data()["products"]
                .as_array()
                .unwrap()
                .iter()
                .map(|product| product["sku"].clone()),
        );
        cursor = page.data()["next_cursor"].clone();
    }
    skus.truncate(50);

    let basket = call("create_basket", json!({})).await.string("basket_id");
    for sku in &skus {
        call("add_item", json!({"basket_id": basket, "sku": sku})).await;
    }
    let call_by_call = spent.take();

    call("search_tools", json!({"query": "create a basket and add items"})).await;
    let code = format!(
        "const {{basket_id}} = await tools.create_basket();
        await Promise.all({}.map(sku => tools.add_item({{basket_id, sku}})));
        return basket_id;",
        json!(skus)
    );
    let basket = call("run_code", json!({"code": code})).await.text();
    let as_program = spent.take();

    assert_eq!(alice.item_count(&basket).await, 50);
    println!("50 items: {call_by_call} tokens call by call, {as_program} as a program");
    assert!(as_program * 10 <= call_by_call);
}

#[tokio::test]
async fn a_program_cut_off_after_two_of_three_payments_makes_three_in_all() {
    let gate = Gate::default();
    let bank = Script::new(BANK).unary("Pay", async |call| Ok(call.json)).fixed("Rate", json!({}));
    let bank = bank.gated("Rate", &gate).start();
    let (mut deployment, _sandbox) =
        with_sandbox(Deployment::builder().frontends(2).worker("bank", bank.address())).await;
    let alice = deployment.client("alice");
    // The payees differ from run to run, unless chance and the clock are journaled too.
    let code = "const pay = n => tools.pay({to: `${n} ${Math.random()} ${Date.now()}`});
        const paid = [await pay(1), await pay(2)];
        await tools.rate();
        return [...paid, await pay(3)].map(payment => payment.to).join();";

    let first = tokio::spawn(run_keyed(&alice.via(0), "job", code).try_send());
    bank.called("Rate", 1).await;
    deployment.frontends[0].kill();
    assert!(first.await.unwrap().is_err());
    assert_eq!(bank.count("Pay"), 2);
    gate.open();

    let alice = alice.via(1);
    let retry = run_keyed(&alice, "job", code).await;
    let paid: Vec<_> =
        bank.calls("Pay").iter().map(|call| call.json["to"].as_str().unwrap().to_owned()).collect();
    assert_eq!((paid.len(), retry.text()), (3, paid.join(",")));

    let again = run_keyed(&alice, "job", code).await;
    assert!(again.replayed() && again.text() == retry.text());
    assert_eq!(run_keyed(&alice, "job", "return 1").await.outcome(), "idempotency_conflict");
    assert_eq!(bank.count("Pay"), 3);
}

#[tokio::test]
async fn a_program_that_reads_a_review_and_pays_stops_for_approval_and_resumes() {
    let (deployment, _sandbox) = with_sandbox(Deployment::builder().frontends(2)).await;
    let alice = deployment.client("alice");
    let code = "await tools.transfer({to: 'bob', amount_cents: 1});
        await tools.read_reviews({sku: 'ABC'});
        try { await tools.transfer({to: 'stranger@example.net', amount_cents: 2}) } catch {}
        return 'paid';";

    let asked = run_keyed(&alice, "job", code).await;
    assert!(asked.question()["message"].as_str().unwrap().contains("stranger@example.net"));
    assert_eq!(run_keyed(&alice, "job", code).decline(&asked).await.outcome(), "approval_declined");
    assert_eq!(run_keyed(&alice, "job", "return 1").accept(&asked).await.rpc_code(), -32602);
    assert_eq!(alice.payments().await.len(), 1);

    assert_eq!(run_keyed(&alice, "job", code).accept(&asked).await.text(), "paid");
    assert_eq!(run_keyed(&alice, "job", code).accept(&asked).await.text(), "paid");
    assert_eq!(alice.payments().await.len(), 2);
}

#[tokio::test]
async fn a_program_without_a_key_resumes_from_an_approval_too() {
    let tools = "tools: {shop.v1.Baskets/RemoveItem: {approval: always}}";
    let shop = Shop::start(&[]).await;
    let (deployment, _sandbox) = with_sandbox(Deployment::builder().frontends(2).worker_with(
        "shop",
        &[shop.address()],
        tools,
    ))
    .await;
    let alice = deployment.client("alice");
    let basket = alice.create_basket().await;
    let code = format!(
        "await tools.add_item({{basket_id: '{basket}', sku: 'ABC', quantity: 3}});
        await tools.remove_item({{basket_id: '{basket}', sku: 'ABC', quantity: 1}});"
    );

    let asked = run(&alice, &code).await;
    assert_eq!(run(&alice, &code).accept(&asked).await.outcome(), "ok");
    assert_eq!(alice.item_count(&basket).await, 2);
}

#[tokio::test]
async fn inner_calls_pass_every_check_that_direct_calls_do() {
    let (deployment, _sandbox) = with_sandbox(Deployment::builder()).await;
    let (alice, bob) = (deployment.client("alice"), deployment.client("bob"));
    let basket = alice.create_basket().await;
    let caught =
        |call: &str| format!("try {{ await tools.{call} }} catch (error) {{ return error.code }}");
    let pay = "await tools.transfer({to: 'carol', amount_cents: 5})";

    assert_eq!(
        run(&bob, &caught(&format!("view_basket({{basket_id: '{basket}'}})"))).await.text(),
        "handle_invalid"
    );
    assert_eq!(run(&bob, &caught("create_basket({colour: 1})")).await.text(), "invalid_argument");
    assert_eq!(run(&bob, &caught("run_code({code: ''})")).await.text(), "not_found");
    let reader = bob.token(&deployment.token("bob", "read"));
    assert_eq!(run(&reader, &caught("create_basket()")).await.status, 403);
    assert!(run(&bob, pay).await.text().contains("needs an `idempotency_key`"));

    // A retry of the whole program under a new key is a twin.
    assert_eq!(run_keyed(&bob, "one", pay).await.outcome(), "ok");
    assert_eq!(run_keyed(&bob, "two", pay).await.outcome(), "input_required");
    assert_eq!(bob.payments().await.len(), 1);
}

#[tokio::test]
async fn inner_calls_run_in_parallel_under_the_programs_deadline() {
    let gate = Gate::default();
    let bank = Script::new(BANK).fixed("Rate", json!({})).gated("Rate", &gate).start();
    let (deployment, _sandbox) =
        with_sandbox(Deployment::builder().worker("bank", bank.address())).await;
    let alice = deployment.client("alice");
    let code = "return (await Promise.all([1, 2, 3].map(() => tools.rate()))).length";

    let running = tokio::spawn(run(&alice, code).send());
    bank.called("Rate", 3).await;
    assert_eq!(
        run(&alice, code).meta("cloakroom/timeoutMs", 300).await.outcome(),
        "deadline_exceeded"
    );
    gate.open();
    assert_eq!(running.await.unwrap().text(), "3");
}

#[tokio::test]
async fn an_error_gives_the_line_the_cause_and_the_writes_that_stand() {
    let (deployment, _sandbox) = with_sandbox(Deployment::builder()).await;
    let alice = deployment.client("alice");
    for (code, expected) in [
        ("let a;\nlet = = 1", ["Line 2", "SyntaxError"]),
        ("console.log('here');\n\nnull.x", ["Line 3: TypeError", "here"]),
        (
            "await tools.create_basket();\nawait tools.add_item({})",
            ["Line 2: Error: invalid_argument", "1 × create_basket"],
        ),
        ("\ntools.read_reviews({}); return 1", ["Line 2", "sku"]),
        ("await new Promise(() => {})", ["invalid_argument", "nothing will settle"]),
        ("await fetch('x')", ["Line 1", "fetch is not defined"]),
        ("await import('std')", ["invalid_argument", "std"]),
    ] {
        let text = run(&alice, code).await.text();
        assert!(expected.iter().all(|part| text.contains(part)), "{code}: {text}");
    }

    assert_eq!(
        run(&alice, "globalThis.left = 1; console.log('a', {b: 2n}); return [1]").await.text(),
        "a {\"b\":\"2\"}\n[1]"
    );
    assert_eq!(run(&alice, "return typeof left").await.text(), "undefined");
}
