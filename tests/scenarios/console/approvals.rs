//! The page behind an approval's link, and a person's own grants and taint.

use serde_json::json;

use super::{ALICE, Browser, ask_to_check_out, audited, path_of, run, run_json, two_frontends};
use crate::harness::{Client, Deployment, Reply, eventually};

async fn transfer(client: &Client, to: &str, cents: u32) -> Reply {
    let key = format!("{to}-{cents}");
    let arguments = json!({"to": to, "amount_cents": cents, "idempotency_key": key});
    client.capabilities(json!({})).call("transfer", arguments).await
}

fn page_of(asked: &Reply) -> String {
    path_of(asked.error()["approvalUrl"].as_str().unwrap())
}

#[tokio::test]
async fn only_the_caller_or_their_approvers_see_and_answer_an_approval() {
    let approvers = "[{ for: ['cloakroom#robot'], by: ['cloakroom#bob'] }]";
    let yaml = format!("approval: {{ approvers: {approvers} }}");
    let deployment = Deployment::builder().config(&yaml).start().await;
    let alices = path_of(&ask_to_check_out(&deployment.client("alice")).await.1);
    let robots = path_of(&ask_to_check_out(&deployment.client("robot")).await.1);
    let sign_in = async |name| Browser::signed_in(&deployment, &["--subject", name]).await;
    let (alice, bob, robot) =
        (sign_in("alice").await, sign_in("bob").await, sign_in("robot").await);

    Browser::operator(&deployment).await.list("/console/approvals", "/approvals", 2).await;
    for (person, own, other) in [(&alice, &alices, &robots), (&bob, &robots, &alices)] {
        let listed = person.list("/console/approvals", "/approvals", 1).await;
        assert!(own.ends_with(listed[0]["id"].as_str().unwrap()));
        assert!(person.html(own).await.contains("Alphabet mug"));
        assert_eq!(person.get(other).await.status, 404);
        assert_eq!(person.post(other, &[("answer", "approve")]).await.status, 404);
    }
    assert!(!robot.html(&robots).await.contains("Approve once"));
    assert_eq!(robot.post(&robots, &[("answer", "approve")]).await.status, 403);
    assert_eq!(bob.post("/console/untaint", &[("name", "alice")]).await.status, 403);

    bob.submit(&robots, &[("answer", "approve")]).await;
    assert_eq!(audited(&deployment, "approve").await["actor"], "cloakroom#bob");
    assert_eq!(bob.post(&robots, &[("answer", "deny")]).await.status, 409);
}

#[tokio::test]
async fn a_person_denies_grants_withdraws_and_clears_their_taint() {
    let deployment = two_frontends().await;
    let client = deployment.client("alice");
    let alice = Browser::signed_in(&deployment, &["--subject", "alice"]).await;
    client.call("read_reviews", json!({"sku": "ABC"})).await.data();

    let page = page_of(&transfer(&client, "landlord", 1).await);
    alice.submit(&page, &[("answer", "deny"), ("reason", "Not this month")]).await;
    assert!(transfer(&client, "landlord", 1).await.text().contains("Not this month"));
    assert!(alice.html(&page).await.contains("Not this month"));

    let page = page_of(&transfer(&client, "mum", 1).await);
    alice.submit(&page, &[("answer", "grant"), ("lasting", "15m"), ("fixed", "to")]).await;
    transfer(&client, "mum", 1).await.data();
    transfer(&client, "mum", 2).await.data();
    assert_eq!(transfer(&client, "dad", 2).await.outcome(), "approval_required");
    let grant = alice.list("/console/approvals", "/grants", 1).await.remove(0);
    assert!(alice.html("/console/approvals").await.contains("to = &quot;mum&quot;"));
    alice.submit("/console/withdraw", &[("grant", grant["id"].as_str().unwrap())]).await;
    assert_eq!(transfer(&client, "mum", 3).await.outcome(), "approval_required");

    assert!(Browser::operator(&deployment).await.html(ALICE).await.contains("read_reviews"));
    alice.submit("/console/untaint", &[("name", "alice")]).await;
    transfer(&client, "mum", 4).await.data();
}

#[tokio::test]
async fn commands_show_why_a_caller_is_blocked_and_unblock_it() {
    let deployment = Deployment::builder().start().await;
    let client = deployment.client("alice");
    client.call("read_reviews", json!({"sku": "ABC"})).await.data();
    let page = page_of(&transfer(&client, "mum", 1).await);
    let operator = Browser::operator(&deployment).await;
    operator.submit(&page, &[("answer", "grant"), ("lasting", "1h"), ("fixed", "to")]).await;
    assert!(run(&deployment, &["callers", "show", "alice"]).await.contains("read_reviews"));

    let shown = run_json(&deployment, &["callers", "show", "cloakroom#alice"]).await;
    run(&deployment, &["approvals", "withdraw", shown["grants"][0]["id"].as_str().unwrap()]).await;
    assert_eq!(transfer(&client, "mum", 2).await.outcome(), "approval_required");
    run(&deployment, &["callers", "untaint", "alice"]).await;
    transfer(&client, "mum", 3).await.data();
}

#[tokio::test]
async fn revoking_a_caller_ends_its_approvals_whether_or_not_they_were_answered() {
    let deployment = Deployment::builder().config("approval: { wait: 0s }").start().await;
    let (stolen, operator) = (deployment.client("alice"), Browser::operator(&deployment).await);
    stolen.call("read_reviews", json!({"sku": "ABC"})).await.data();
    let pending = page_of(&transfer(&stolen, "mum", 1).await);
    let answered = page_of(&transfer(&stolen, "mum", 2).await);
    operator.submit(&answered, &[("answer", "approve")]).await;

    run(&deployment, &["callers", "revoke", "alice"]).await;

    assert_eq!(operator.post(&pending, &[("answer", "approve")]).await.status, 409);
    let status = async |client: &Client| client.request("tools/list", json!({})).await.status;
    let alice = eventually("only a new token works", async || {
        let alice = deployment.client("alice");
        (status(&stolen).await == 401 && status(&alice).await == 200).then_some(alice)
    })
    .await;
    assert_eq!(transfer(&alice, "mum", 2).await.outcome(), "approval_required");
}
