use std::time::Duration;

use cloakroom_core::operation::{Codec, Effect, HandleField};
use serde_json::{Value, json};

use super::{codec, expect, outcome, prepare};
use crate::{Definition, JsonCodec, request};

fn order() -> JsonCodec {
    codec(json!({
        "type": "object",
        "properties": {
            "count": {"type": "integer", "minimum": 1}, "price": {"type": "number"},
            "gift_wrap": {"type": "boolean"}, "note": {"type": ["string", "null"]},
            "color": {"enum": ["red", "green"]}, "any": {},
            "lines": {"type": "array", "items": {"$ref": "#/$defs/Line"}},
            "first": {"anyOf": [{"$ref": "#/$defs/Line"}, {"type": "null"}]},
            "labels": {"type": "object", "additionalProperties": {"type": "integer"}},
        },
        "$defs": {"Line": {"type": "object", "required": ["quantity"], "properties": {
            "quantity": {"type": "integer"}, "parts": {"type": "array", "items": {"$ref": "#/$defs/Line"}},
        }}},
    }))
}

#[test]
fn arguments_are_read_as_the_model_meant_them() {
    expect(
        &order(),
        &[
            (
                r#"{"count":" 2 ","giftWrap":"True","color":"RED"}"#,
                r#"{"count":2,"gift_wrap":true,"color":"red"}"#,
            ),
            (r#"{"count":2.0,"note":"7","any":"[1]"}"#, r#"{"count":2,"note":"7","any":"[1]"}"#),
            (r#"{"count":null,"price":"","color":"","note":null}"#, r#"{"note":null}"#),
            (
                r#"{"lines":"[{\"quantity\":\"1\"}]","labels":[]}"#,
                r#"{"lines":[{"quantity":1}],"labels":{}}"#,
            ),
            (r#"{"first":"{\"quantity\":1,\"parts\":null}"}"#, r#"{"first":{"quantity":1}}"#),
            (r#"{"toolCallId":"1","sessionId":"2","task_progress":""}"#, "{}"),
        ],
    );
}

#[test]
fn errors_name_the_place_and_the_cure() {
    expect(
        &order(),
        &[
            (
                r#"{"lines":[{"quantity":1},{"qantity":1}]}"#,
                "`lines[1].qantity` is not an argument; the nearest is `quantity`.",
            ),
            (
                r#"{"first":{"quantity":1,"parts":[{}]}}"#,
                "`first.parts[0].quantity` is required; add it.",
            ),
            (r#"{"note":1.10}"#, "`note` must be a string, in quotes, but is 1.1."),
            (r#"{"count":1.5}"#, "`count` must be an integer, but is 1.5."),
            (r#"{"count":0}"#, "`count` must be at least 1, but is 0."),
            (
                r#"{"color":"gren"}"#,
                r#"`color` must be one of red, green, but is "gren"; the nearest is green."#,
            ),
            (r#"{"first":7}"#, "`first` must be an object, but is 7."),
            (r#"{"labels":{"a b":"x"}}"#, r#"`labels["a b"]` must be an integer, but is "x"."#),
            (
                r#"{"giftWrap":true,"gift_wrap":false}"#,
                "`gift_wrap` is also given as `giftWrap`; keep one.",
            ),
        ],
    );
}

#[test]
fn a_union_is_read_by_the_branch_that_was_meant() {
    let shape = |tag: &str, size: &str| json!({"properties": {"kind": {"const": tag}, size: {"type": "number"}}, "required": [size]});
    let codec = codec(json!({"properties": {
        "shape": {"type": "object", "oneOf": [shape("circle", "radius"), shape("square", "side")]},
        "id": {"anyOf": [{"type": "integer"}, {"type": "string"}]},
        "to": {"properties": {"a": {}, "b": {}}, "oneOf": [{"required": ["a"]}, {"required": ["b"]}]},
        "when": {"oneOf": [{"type": "string", "format": "date"}, {"type": "string", "format": "time"}]},
    }}));
    expect(
        &codec,
        &[
            (
                r#"{"shape":{"kind":"Square","side":"2"},"id":"7"}"#,
                r#"{"shape":{"kind":"square","side":2},"id":"7"}"#,
            ),
            (r#"{"shape":{"side":"2"},"when":"09:30"}"#, r#"{"shape":{"side":2},"when":"09:30"}"#),
            (r#"{"shape":{"kind":"square"}}"#, "`shape.side` is required; add it."),
            (
                r#"{"shape":{"kind":"oval"}}"#,
                r#"`shape.kind` must be one of circle, square, but is "oval"."#,
            ),
            (r#"{"to":{"a":1,"b":2}}"#, "`to` fits more than one of its forms; keep to one."),
        ],
    );
}

#[test]
fn older_drafts_and_anchors_are_understood() {
    let codec = codec(json!({
        "properties": {
            "n": {"type": "number", "minimum": 0, "exclusiveMinimum": true, "nullable": true},
            "pair": {"items": [{"type": "integer"}, {"$ref": "#word"}], "additionalItems": false},
            "far": {"$ref": "https://schemas.invalid/far.json"},
        },
        "dependencies": {"far": ["n"]},
        "definitions": {"w": {"$id": "#word", "type": "string"}},
    }));
    expect(
        &codec,
        &[
            (r#"{"n":0}"#, "`n` must be more than 0, but is 0."),
            (
                r#"{"n":null,"far":{"x":1},"pair":["1","a"]}"#,
                r#"{"n":null,"far":{"x":1},"pair":[1,"a"]}"#,
            ),
            (r#"{"pair":[1,2]}"#, "`pair[1]` must be a string, in quotes, but is 2."),
            (r#"{"pair":[1,"a",3]}"#, "`pair[2]` cannot be given here; leave it out."),
            (r#"{"far":1}"#, "`n` is required with `far`; add it."),
        ],
    );
}

#[test]
fn numbers_are_sent_as_written_and_identified_by_value() {
    let written = r#"{"price":0.10000000000000000000001,"count":123456789012345678901234567890,"any":[1.50,1e2]}"#;
    let arguments = prepare(&order(), written).unwrap();

    assert_eq!(request(&arguments), written);
    assert_eq!(
        str::from_utf8(&arguments.canonical).unwrap(),
        r#"{"any":[1.5,100],"count":123456789012345678901234567890,"price":0.10000000000000000000001}"#
    );
    assert_eq!(
        order().show(&arguments).root().to_value(),
        json!({"any": [1.5, 100], "count": "123456789012345678901234567890", "price": "0.10000000000000000000001"})
    );
    expect(
        &codec(json!({"properties": {
            "n": {"maximum": 9007199254740992u64, "multipleOf": 0.01},
            "m": {"type": "number", "maximum": 100},
        }})),
        &[
            (r#"{"n":19.99}"#, r#"{"n":19.99}"#),
            (r#"{"m":"10e2147483647"}"#, "`m` must be a number, but is \"10e2147483647\"."),
            (r#"{"n":0.001}"#, "`n` must be a multiple of 0.01, but is 0.001."),
            (
                r#"{"n":9007199254740993}"#,
                "`n` must be at most 9007199254740992, but is 9007199254740993.",
            ),
        ],
    );
}

#[test]
fn no_schema_or_value_takes_unbounded_time() {
    let too_long = "The object of arguments takes too long to check against the schema; send less.";
    let branch =
        |name| json!({"properties": {"a": {"$ref": "#"}}, "allOf": [{"required": [name]}]});
    let deep = |levels| format!("{}{{}}{}", r#"{"a":"#.repeat(levels), "}".repeat(levels));
    assert_eq!(outcome(&codec(json!({"anyOf": [branch("b"), branch("c")]})), &deep(60)), too_long);
    assert_eq!(outcome(&codec(json!({"$ref": "#"})), "{}"), too_long);

    let chain = codec(json!({"properties": {"a": {"anyOf": [{"$ref": "#"}, {"type": "null"}]}}}));
    assert_eq!(outcome(&chain, &deep(99)), deep(99));
    assert!(outcome(&chain, &deep(100)).ends_with("is more than 100 levels deep; flatten it."));

    let patterns = codec(
        json!({"properties": {"a": {"pattern": "^(a+)+$"}, "b": {"pattern": r"^(?=(a+)+$)\1"}}}),
    );
    let text = "a".repeat(10_000) + "!";
    assert!(
        outcome(&patterns, &json!({"a": text}).to_string())
            .starts_with("`a` must be text that matches")
    );
    assert!(prepare(&patterns, &json!({"b": text}).to_string()).is_ok());
}

#[test]
fn a_long_list_has_the_steps_that_it_needs_even_in_quotes() {
    let item = json!({"anyOf": [{"type": "integer"}, {"type": "null"}]});
    let codec = codec(json!({"properties": {"a": {"type": "array", "items": item}}}));
    let list = json!(vec![1; 40_000]);

    let [quoted, plain] =
        [json!({"a": list.to_string()}), json!({"a": list})].map(|one| one.to_string());
    assert_eq!(outcome(&codec, &quoted), plain);
}

fn action(input: Value, key_fields: &[String]) -> Result<JsonCodec, String> {
    let browser = HandleField {
        number: 1,
        name: "browser".into(),
        argument: "browser_id".into(),
        alias: "browserId".into(),
        description: String::new(),
        header: String::new(),
        kind: "browser".into(),
        prefix: "browser_".into(),
        ttl: Duration::from_secs(1),
        optional: false,
        closes: false,
        replaces: None,
    };
    let (effect, loads) = (Some(Effect::Action), vec![browser]);
    JsonCodec::new(Definition { input, effect, loads, key_fields, ..Definition::default() })
}

#[test]
fn our_own_arguments_are_listed_and_not_sent() {
    let codec =
        action(json!({"properties": {"url": {}}, "additionalProperties": false}), &[]).unwrap();
    let arguments =
        prepare(&codec, r#"{"browserId":" browser_1 ","url":"u","idempotency_key":"k"}"#).unwrap();

    assert_eq!(codec.input_schema()["required"], json!(["browser_id", "idempotency_key"]));
    assert_eq!(request(&arguments), r#"{"url":"u"}"#);
    assert_eq!(
        (arguments.handles, arguments.key),
        (vec![Some("browser_1".into())], Some("k".into()))
    );
    assert_eq!(
        outcome(&codec, r#"{"browser":"b"}"#),
        "`browser` is not an argument; the nearest is `browser_id`."
    );
}

#[test]
fn a_workers_arguments_with_our_names_still_reach_it() {
    let properties =
        json!({"browser_id": {"type": "integer"}, "idempotencyKey": {"type": "string"}});
    let codec = action(json!({"properties": properties, "required": ["browser_id"]}), &[]).unwrap();
    let given = r#"{"browser_id":"browser_1","upstream_browser_id":"7","idempotency_key":"k"}"#;
    let arguments = prepare(&codec, given).unwrap();

    let listed = codec.input_schema();
    let names = Vec::from_iter(listed["properties"].as_object().unwrap().keys());
    assert_eq!(names, ["upstream_browser_id", "browser_id", "idempotency_key"]);
    assert_eq!(listed["required"], json!(names));
    assert_eq!(request(&arguments), r#"{"browser_id":7,"idempotencyKey":"k"}"#);
    let keyed = format!(r#"{{"browser_id":7,"idempotencyKey":"{}"}}"#, crate::as_uuid("ours"));
    assert_eq!(codec.keyed_request(&arguments, Some("ours")), keyed);
    assert_eq!(arguments.canonical, br#"{"upstream_browser_id":7}"#);
}

#[test]
fn key_fields_make_the_key() {
    let input =
        json!({"properties": {"order": {"properties": {"id": {"type": "integer"}}}, "note": {}}});
    let codec = action(input.clone(), &["order.id".into()]).unwrap();
    let key = |text| prepare(&codec, text).unwrap().key.unwrap();

    assert_eq!(key(r#"{"browser_id":"b","order":{"id":"7"},"note":1}"#), b"[7]");
    assert_eq!(codec.input_schema()["required"], json!(["browser_id"]));
    let refusal = action(input, &["id".into()]).err().unwrap();
    assert_eq!(refusal, "`key_fields` names `id`, which is not in the request");
}
