//! The page that shows a search's ranking.

use serde_json::json;

use super::Browser;
use crate::harness::{Deployment, eventually};

#[tokio::test]
async fn the_ranking_is_the_one_that_a_model_gets_and_a_query_stays_text() {
    let deployment = Deployment::builder().start().await;
    let operator = Browser::operator(&deployment).await;
    let shown = operator.json("/console/search?q=View+Basket").await;
    let given = deployment.client("alice").call("search_tools", json!({"query": "View Basket"}));
    assert_eq!(shown["result"], given.await.text());
    let first = &shown["hits"][0];
    assert_eq!((&first["name"], &first["named"]), (&json!("view_basket"), &json!(true)));

    let page = operator.html("/console/search?q=%22%3E%3Cimg/src=x%3E+basket").await;
    assert!(page.contains("&lt;img") && !page.contains("<img/"), "{page}");
    assert!(page.contains("/console/tools/view_basket"), "{page}");
}

#[tokio::test]
async fn a_tool_that_is_switched_off_is_not_found() {
    let deployment = Deployment::builder().start().await;
    let (alice, operator) = (deployment.client("alice"), Browser::operator(&deployment).await);
    let search = async |arguments| alice.call("search_tools", arguments).await;
    let is_found =
        async || search(json!({"query": "transfer"})).await.text().contains("tools.transfer(");
    assert!(is_found().await);

    operator.submit("/console/tools/transfer/switch", &[("to", "off")]).await;

    eventually("it is not found", async || (!is_found().await).then_some(())).await;
    assert_eq!(search(json!({"describe": "transfer"})).await.outcome(), "not_found");
}
