//! A preview is shown to a caller only if it could make that READ itself.

use cloakroom_core::caller::Principal;
use cloakroom_engine::operator::Actor;
use serde_json::json;

use super::*;
use crate::{
    console::run,
    harness::{Script, Worker, deployment::Builder, eventually},
};

const PROTO: &str = r#"
    syntax = "proto3";
    package payroll;
    import "cloakroom/v1/options.proto";
    message Empty {}
    message Text { string text = 1; }
    service Payroll {
      rpc Salaries(Empty) returns (Text) {
        option (cloakroom.v1.tool) = { effect: EFFECT_READ scopes: ["read", "hr"] };
      }
      rpc Pay(Text) returns (Empty) {
        option (cloakroom.v1.tool) = { approval: APPROVAL_ALWAYS preview: "salaries" };
      }
    }"#;
const SALARIES: &str = "Ann earns most";

fn payroll(yaml: &str) -> (Worker, Builder) {
    let script = Script::new(PROTO).fixed("Salaries", json!({"text": SALARIES}));
    let worker = script.fixed("Pay", json!({})).start();
    let builder = Deployment::builder().worker("payroll", worker.address()).config(yaml);
    (worker, builder)
}

async fn sees_preview(deployment: &Deployment, subject: &str, scopes: &str) -> bool {
    let client = deployment.client(subject).token(&deployment.token(subject, scopes));
    let asked = office::act(&client, "pay", json!({})).await;
    let prompt = asked.question()["message"].as_str().unwrap();
    assert_ne!(prompt.contains(SALARIES), prompt.contains("NOT SHOWN"), "{prompt}");
    prompt.contains(SALARIES)
}

#[tokio::test]
async fn a_caller_without_the_previews_scopes_does_not_see_it_and_an_operator_does() {
    let (_worker, builder) = payroll("");
    let deployment = builder.start().await;
    assert!(!sees_preview(&deployment, "alice", "read write").await);

    let listed = approvals(&deployment, &["list"]).await;
    let id = listed[0]["id"].as_str().unwrap();
    let alice = Actor::Person(Principal::new("cloakroom", "alice"));
    let own = json!(operator(&deployment).await.approval(&alice, id).await.unwrap());
    assert!(!own.to_string().contains(SALARIES) && own["preview_withheld"] == true, "{own}");
    assert!(run(&deployment, &["approvals", "show", id]).await.contains(SALARIES));

    assert!(sees_preview(&deployment, "bob", "read write hr").await);
}

#[tokio::test]
async fn a_preview_that_a_rule_denies_or_that_is_switched_off_is_not_seen() {
    let rule = r#"{ name: r, tools: [salaries], when: caller.subject == "alice", then: deny }"#;
    let (_worker, builder) = payroll(&format!("rules: [{rule}]"));
    let deployment = builder.start().await;
    let sees = |subject| sees_preview(&deployment, subject, "read write hr");
    assert!(!sees("alice").await && sees("bob").await);

    eventually("the tool is switched off", async || {
        let switched =
            crate::console::try_run(&deployment, &["tools", "disable", "salaries"]).await;
        (switched.status.success() && !sees("bob").await).then_some(())
    })
    .await;
}

#[tokio::test]
async fn a_write_server_asks_for_no_read_scope_to_see_a_preview() {
    let (_worker, builder) = payroll("role: write");
    let deployment = builder.start().await;
    assert!(sees_preview(&deployment, "alice", "write hr").await);
    assert!(!sees_preview(&deployment, "bob", "write").await);
}
