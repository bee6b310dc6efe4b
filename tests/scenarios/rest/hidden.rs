//! Hidden and fixed fields, where a reply has them outside JSON.

use serde_json::json;

use super::service::{Service, answer};

#[tokio::test]
async fn a_reply_that_is_not_json_is_withheld_if_it_may_hold_a_hidden_field() {
    let bank = Service::start("").await;
    let alice = bank.deployment.client("alice");

    for (media_type, body, outcome) in [
        ("application/xml", "<a><field name='secret'>hush</field></a>", "internal"),
        ("application/yaml", "id: 7\nsecret: hush", "internal"),
        ("text/csv", "id,Secret\n7,hush", "internal"),
        ("text/plain", "id=7&secret=hush", "internal"),
        ("application/cbor", "\u{1}fsecretdhush", "internal"),
        ("application/xml", "<a><id>7</id></a>", "ok"),
        ("text/plain", "It is no secret.", "ok"),
    ] {
        bank.will(answer(&format!("200\nContent-Type: {media_type}"), body));
        let reply = alice.call("look", json!({})).await;
        assert_eq!(reply.outcome(), outcome, "{body}");
        assert!(!reply.body.to_string().contains("hush"), "{}", reply.body);
    }
}

#[tokio::test]
async fn the_links_in_a_replys_head_lose_fixed_arguments() {
    let bank = Service::start("").await;
    let next = "/v1/banks/Acme%20Inc/branches?key=hush&page=2&region=north&secret=1";
    let head =
        format!("200\nLink: <{next}>; rel=\"next\", <?key=hush>\nLocation: {next}\nX-Total: 2");
    bank.will(answer(&head, "[]"));

    let reply = bank.deployment.client("alice").call("branches", json!({})).await;

    assert!(
        bank.requests()[0].starts_with("GET /v1/banks/acme%20inc/branches?key=hush&region=north ")
    );
    let next = "/v1/banks/{bank}/branches?page=2";
    let link = format!("<{next}>; rel=\"next\", <>");
    assert_eq!(reply.data()["_http"], json!({"link": link, "location": next, "x-total": "2"}));
}

#[tokio::test]
async fn a_fixed_path_value_is_hidden_wherever_a_header_has_the_path() {
    let bank = Service::start("").await;
    let head = "200\nLink: </login?return=/banks/acme%20inc>, </r/%2Fbanks%2Facme%20inc>\n\
                X-Next-Page: banks/acme%20inc/8";
    bank.will(answer(head, "[]"));

    let reply = bank.deployment.client("alice").call("branches", json!({})).await;

    let link = "</login?return=/banks/{bank}>, </r/%2Fbanks%2F{bank}>";
    assert_eq!(reply.data()["_http"], json!({"link": link, "x-next-page": "banks/{bank}/8"}));
}
