//! The shop's tools, as a model uses them.

use std::collections::HashSet;

use serde_json::json;

use super::balanced;
use crate::harness::*;

#[tokio::test]
async fn a_basket_moves_between_frontends_and_outlives_the_one_that_made_it() {
    let mut deployment = balanced().start().await;
    let alice = deployment.client("alice");
    let basket = alice.call("create_basket", json!({})).await.string("basket_id");
    let add = || alice.call("add_item", json!({"basket_id": basket, "sku": "ABC"}));
    for count in 1..=2 {
        assert_eq!(add().await.data()["view"]["item_count"], count);
    }

    deployment.audit(3).await;
    assert!(deployment.frontends.iter().all(|frontend| frontend.audit().len() == 1));
    let mut frontends = deployment.frontends.iter_mut();
    frontends.find(|frontend| frontend.audit()[0]["tool"] == "create_basket").unwrap().kill();

    for count in 3..=6 {
        assert_eq!(add().await.data()["view"]["item_count"], count);
    }
    let order = alice.call("checkout", json!({"basket_id": basket})).await.string("order_id");
    let payment = json!({"order_id": order, "to": "shop", "amount_cents": "1500"});
    assert_eq!(alice.payments().await, [payment]);
}

#[tokio::test]
async fn only_methods_with_an_option_are_tools() {
    let deployment = Deployment::builder().start().await;
    let mut names = deployment.client("alice").tool_names().await;
    names.retain(|name| name != "read_output");
    names.sort();
    let expected = "add_item checkout create_basket list_payments read_reviews remove_item \
        search_products transfer view_basket";
    assert_eq!(names.join(" "), expected);
}

#[tokio::test]
async fn a_search_pages_through_every_product_once() {
    let deployment = Deployment::builder().start().await;
    let alice = deployment.client("alice");
    let (mut skus, mut cursor) = (HashSet::new(), String::new());
    loop {
        let page = alice.call("search_products", json!({"cursor": cursor})).await;
        for product in page.data()["products"].as_array().unwrap() {
            assert!(skus.insert(product["sku"].clone()), "{product} came twice");
        }
        cursor = page.string("next_cursor");
        if cursor.is_empty() {
            break;
        }
    }
    assert_eq!(skus.len(), 63);

    let found = alice.call("search_products", json!({"query": "MUG kitchen"})).await;
    let mug =
        json!({"sku": "ABC", "name": "Alphabet mug", "category": "kitchen", "price_cents": "250"});
    assert_eq!(found.data()["products"], json!([mug]));
    let lost = alice.call("search_products", json!({"cursor": "nowhere"})).await;
    assert_eq!(lost.outcome(), "invalid_argument");
}

#[tokio::test]
async fn refused_edits_and_a_declined_payment_leave_the_basket_usable() {
    let deployment = Deployment::builder().start().await;
    let alice = deployment.client("alice");
    let basket = alice.create_basket().await;
    let checkout = || alice.call("checkout", json!({"basket_id": basket}));
    let edit = |tool, sku: &str, quantity: Option<u32>| {
        alice.call(tool, json!({"basket_id": basket, "sku": sku, "quantity": quantity}))
    };

    assert_eq!(checkout().await.outcome(), "failed_precondition");
    assert_eq!(edit("add_item", "ABC", Some(3)).await.outcome(), "ok");
    assert_eq!(edit("add_item", "NONE", None).await.outcome(), "not_found");
    assert_eq!(edit("remove_item", "PIANO", None).await.outcome(), "not_found");
    for quantity in [0, 10_000_000, u32::MAX] {
        assert_eq!(edit("add_item", "ABC", Some(quantity)).await.outcome(), "invalid_argument");
    }
    assert_eq!(edit("remove_item", "ABC", Some(1)).await.data()["view"]["item_count"], 2);

    assert_eq!(edit("add_item", "PIANO", None).await.outcome(), "ok");
    assert!(checkout().await.text().contains("declined"));
    assert_eq!(edit("remove_item", "PIANO", None).await.outcome(), "ok");
    assert_eq!(checkout().await.data()["total_cents"], "500");
    assert_eq!(alice.payments().await.len(), 1);
    assert_eq!(edit("add_item", "ABC", None).await.outcome(), "handle_expired");
}
