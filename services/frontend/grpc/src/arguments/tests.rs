use std::sync::LazyLock;

use cloakroom_core::{
    error::Code,
    operation::{Arguments, Codec, Effect::Action},
};
use prost::Message;
use prost_reflect::DynamicMessage;
use serde_json::{Value, json};

use super::read;
use crate::schema::{
    Shape,
    fixture::{EVERYTHING, Fixture},
};

static ALL: LazyLock<Shape> = LazyLock::new(|| {
    Fixture::new(&format!("{EVERYTHING} service S {{ rpc Do(Out) returns (Out); }}")).shape()
});

fn accepted(shape: &Shape, json: &Value) -> Arguments {
    read(shape, &json.into()).unwrap()
}

fn refused(shape: &Shape, json: &Value) -> String {
    let error = read(shape, &json.into()).unwrap_err();
    assert_eq!(error.code, Code::InvalidArgument);
    error.cause
}

/// Checks what the worker gets, and that the plain spelling gives the very same bytes.
#[track_caller]
fn means(sent: Value, plain: Value) {
    let arguments = accepted(&ALL, &sent);
    assert_eq!(ALL.show(&arguments).root().to_value(), plain);
    assert_eq!(arguments.canonical, accepted(&ALL, &plain).canonical);
}

#[test]
fn values_are_read_by_the_type_of_their_field() {
    means(
        json!({"i32": "2", "u32": 2.0, "flag": "true"}),
        json!({"flag": true, "i32": 2, "u32": 2}),
    );
    means(json!({"real": " 1.5 ", "single": "NaN"}), json!({"single": "NaN", "real": 1.5}));
    means(json!({"tags": r#"["a"]"#}), json!({"tags": ["a"]}));
    means(json!({"leaf": r#"{"size": 3}"#}), json!({"leaf": {"size": "3"}}));
    means(
        json!({"colors": ["red", "Color_Red", -2]}),
        json!({"colors": ["COLOR_RED", "COLOR_RED", "COLOR_DARK_BLUE"]}),
    );
    means(json!({"time": "2026-01-31T10:30:00+01:00"}), json!({"time": "2026-01-31T09:30:00Z"}));
    means(
        json!({"mask": "someText, leaf.TTL,by_name"}),
        json!({"mask": "some_text,leaf.TTL,by_name"}),
    );
    means(json!({"someText": "a"}), json!({"some_text": "a"}));
}

#[test]
fn a_string_is_never_reinterpreted() {
    for text in ["2", "true", "null", r#"["a"]"#, " a ", "\u{200b}"] {
        let json = json!({"some_text": text, "value": text, "label": text, "json": {"k": text}});
        means(json.clone(), json);
    }
}

#[test]
fn null_and_empty_stand_for_absent() {
    means(json!({"maybe": null, "leaf": null, "tags": null, "value": null}), json!({}));
    means(json!({"color": "", "time": "", "maybe": "", "wrapped": "", "tags": ""}), json!({}));
}

#[test]
fn explicit_presence_is_kept_and_an_implicit_default_is_absence() {
    let defaults = json!({"i32": 0, "real": 0, "flag": false, "some_text": "", "numbers": []});
    means(defaults, json!({}));
    let explicit = json!({"maybe": 0, "leaf": {}, "phone": "", "wrapped": "0", "label": ""});
    means(explicit.clone(), explicit);
    means(json!({"some_text": "\0"}), json!({"some_text": "\0"}));
}

#[test]
fn the_canonical_form_is_fixed() {
    let json = json!({"by_number": {"1": "", "-1": "a"}, "loose": [1], "i32": -1, "flag": true});
    let expected = b"\x08\x01\x10\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01\xa2\x01\x04\x01\0\0\0\
        \xca\x01\x05\x08\x01\x12\x01a\xca\x01\x04\x08\x02\x12\0";
    assert_eq!(accepted(&ALL, &json).canonical, expected);
}

#[test]
fn a_blank_member_of_a_oneof_gives_way() {
    means(json!({"email": "a@example.com", "phone": ""}), json!({"email": "a@example.com"}));
    means(json!({"email": "", "phone": "", "other": null}), json!({}));
}

#[test]
fn a_wide_integer_is_a_string_or_an_exact_number() {
    means(json!({"i64": 9_007_199_254_740_991_i64}), json!({"i64": "9007199254740991"}));
    let extremes = json!({"s64": i64::MIN.to_string(), "u64": u64::MAX.to_string()});
    means(extremes.clone(), extremes);
    for number in
        [json!(9_007_199_254_740_992_i64), json!(-9_007_199_254_740_992_i64), json!(1e300)]
    {
        assert!(refused(&ALL, &json!({"i64": number})).contains("put it in quotes"));
    }
}

#[test]
fn an_error_names_the_path_the_fault_and_the_fix() {
    for (json, expected) in [
        (
            json!({"leaf": {"leaves": [{}, {"nmae": null}]}}),
            "`leaf.leaves[1].nmae` is not an argument; the nearest is `name`.",
        ),
        (json!({"leaf": {"zzz": 1}}), "`leaf.zzz` is not an argument; use name, size, leaves."),
        (
            json!({"by_name": {"a": {"size": 1.5}}}),
            r#"`by_name["a"].size` must be an integer, but is 1.5."#,
        ),
        (json!({"u32": -1}), "`u32` must be an integer from 0 to 4294967295, but is -1."),
        (json!({"email": "a", "phone": "1"}), "`email` cannot go with `phone`; keep one."),
        (json!({"someText": "a", "some_text": "b"}), "`some_text` is also given as `someText`"),
        (json!({"some_text": 1.10}), "`some_text` must be a string, in quotes"),
        (json!({"color": "COLOR_REDD"}), "the nearest is COLOR_RED."),
        (json!({"color": 9}), "`color` must be one of COLOR_UNSPECIFIED, COLOR_RED"),
        (json!({"tags": "a"}), "`tags` must be a list"),
        (json!({"numbers": [1, null]}), "`numbers[1]` must be an integer, but is null."),
        (json!({"blob": "foo"}), "`blob` must be padded base64"),
        (json!({"single": 1e39}), "`single` must be a number within"),
        (json!({"time": "2026-01-31T09:30:00"}), "`time` must be a time with its zone"),
        (json!({"time": "2026-02-30T09:30:00Z"}), "`time` must be a time with its zone"),
        (json!({"span": "5m"}), r#"`span` must be seconds, such as "90s""#),
        (json!({"by_number": {"x": ""}}), r#"`by_number["x"].key` must be an integer"#),
        (json!({"by_number": {"1": "", "01": ""}}), "is the same key as another"),
        (json!({"json": {"id": 9_007_199_254_740_993_i64}}), r#"`json["id"]` would be rounded"#),
        (json!({"any": {"@type": "t.Nope"}}), "`any.@type` must be the full name of a message"),
        (json!({"idempotency_key": "k"}), "`idempotency_key` is not an argument"),
    ] {
        let cause = refused(&ALL, &json);
        assert!(cause.contains(expected), "{cause}");
    }
}

#[test]
fn an_error_quotes_only_an_excerpt() {
    let long = "é".repeat(100_000);
    for json in [json!({"i32": long}), json!({&long: 1}), json!({"by_flag": {&long: 1}})] {
        assert!(refused(&ALL, &json).len() < 400);
    }
}

#[test]
fn depth_is_bounded_and_whatever_is_accepted_can_be_shown() {
    let leaves = |levels| (0..levels).fold(json!({}), |inner, _| json!({"leaves": [inner]}));
    means(json!({"leaf": leaves(47)}), json!({"leaf": leaves(47)}));
    assert!(refused(&ALL, &json!({"leaf": leaves(48)})).contains("more than 48 messages deep"));
    let anys = (0..60)
        .fold(json!({"@type": "t.Leaf"}), |inner, _| json!({"@type": "t.Out", "any": inner}));
    assert!(refused(&ALL, &json!({"any": anys})).contains("messages deep"));
}

#[test]
fn the_last_of_a_repeated_name_counts() {
    for text in [
        r#"{"i32": 1, "flag": true, "i32": 2}"#,
        r#"{"i32": 1, "i32": null}"#,
        r#"{"i32": "not a number", "i32": 2}"#,
        r#"{"by_number": {"1": "a", "2": "b", "1": "c"}, "json": {"a": 1, "a": 2}}"#,
    ] {
        let written = read(&ALL, &serde_json::from_str(text).unwrap()).unwrap();
        let tree = accepted(&ALL, &serde_json::from_str(text).unwrap());
        assert_eq!(written.canonical, tree.canonical, "{text}");
    }
}

#[test]
fn a_number_that_no_double_holds_is_refused_inside_quoted_json_too() {
    let error = refused(&ALL, &json!({"tags": r#"[1e999, "x"]"#}));
    assert!(error.starts_with("`tags` must be a list"), "{error}");
    assert!(refused(&ALL, &json!({"tags": [1e300, "x"]})).contains("must be a string"));
}

#[test]
fn a_long_message_has_its_whole_length() {
    let of = Fixture::new(&format!("{EVERYTHING} service S {{ rpc Do(Out) returns (Out); }}"));
    for length in [125, 126, 20_000] {
        let json = json!({"leaf": {"name": "x".repeat(length)}});
        let sent = DynamicMessage::decode(of.method.input(), &*accepted(&ALL, &json).canonical);
        assert_eq!(json!(sent.unwrap()), json);
    }
}

#[test]
fn an_any_cannot_bring_in_handle_state() {
    let leaf = json!({"any": {"@type": "type.googleapis.com/t.Leaf", "name": "a"}});
    means(json!({"any": {"name": "a", "@type": "t.Leaf"}}), leaf);

    let body = "message In { google.protobuf.Any any = 1; } message Out { GiftCart cart = 1; }";
    let shape = Fixture::new(body).effect(Action).shape();
    let direct = json!({"@type": "x/t.GiftCart", "secrets": ["forged"]});
    let within = json!({"@type": "t.Out", "cart": {}});
    let twice = json!({"@type": "google.protobuf.Any", "value": direct});
    for any in [direct, within, twice] {
        assert!(refused(&shape, &json!({"any": any})).contains("only a handle can supply"));
    }
}

#[test]
fn handles_are_trimmed_and_their_fields_cannot_be_given() {
    let request =
        "GiftCart cart = 1; optional GiftCart spare = 2; cloakroom.v1.InputAnswers answers = 3;";
    let shape = Fixture::of(request, "").shape();
    let arguments = accepted(&shape, &json!({"cartId": " gift_cart_x\n", "spare_id": ""}));
    assert_eq!(arguments.handles, [Some("gift_cart_x".into()), None]);
    assert!(arguments.canonical.is_empty());

    assert!(refused(&shape, &json!({"cart_id": " "})).starts_with("`cart_id` is required"));
    assert!(refused(&shape, &json!({"cart": {}})).contains("the nearest is `cart_id`"));
    assert!(refused(&shape, &json!({"cart_id": "x", "answers": {}})).contains("not an argument"));
}

#[test]
fn a_required_argument_may_be_zero_but_not_missing() {
    let shape = Fixture::of("int32 count = 1 [(cloakroom.v1.field).required = true];", "").shape();
    assert!(accepted(&shape, &json!({"count": 0})).canonical.is_empty());
    assert_eq!(refused(&shape, &json!({"count": null})), "`count` is required; add it.");
}

#[test]
fn a_services_own_key_field_is_the_key_and_is_passed_on() {
    let fixture = Fixture::of("string idempotency_key = 1; int32 cents = 2;", "").effect(Action);
    let shape = fixture.shape();
    let [first, twin] =
        ["a", "b"].map(|key| accepted(&shape, &json!({"idempotency_key": key, "cents": 5})));
    assert_eq!(first.key.as_deref(), Some(&b"a"[..]));
    assert_eq!(first.canonical, twin.canonical);
    let mut message = Vec::new();
    super::write(&shape, &first, &mut message);
    let sent = DynamicMessage::decode(fixture.method.input(), &message[..]).unwrap();
    assert_eq!(json!(sent), json!({"idempotencyKey": "a", "cents": 5}));

    assert_eq!(accepted(&shape, &json!({"idempotency_key": ""})).key, None);
    assert!(refused(&shape, &json!({"idempotency_key": "k".repeat(257)})).contains("256 bytes"));
}

#[test]
fn key_fields_alone_make_the_key() {
    let fixture = Fixture::of("string note = 1; int64 order = 2;", "").effect(Action);
    let shape = fixture.key_fields(&["order"]).shape();
    let key = |json| accepted(&shape, &json).key.unwrap();
    assert_eq!(key(json!({"order": 7, "note": "a"})), key(json!({"order": "7", "note": "b"})));
    assert_ne!(key(json!({"order": 7})), key(json!({"order": 8})));
}

#[test]
fn a_well_known_request_is_the_argument_value() {
    let body = "service S { rpc Do(google.protobuf.Duration) returns (google.protobuf.Empty); }";
    let shape = Fixture::new(body).shape();
    let arguments = accepted(&shape, &json!({"value": "-1.5s"}));
    let expected = prost_types::Duration { seconds: -1, nanos: -500_000_000 };
    assert_eq!(arguments.canonical, expected.encode_to_vec());
    assert_eq!(shape.show(&arguments).to_map()["value"], "-1.500s");
}

#[test]
fn proto2_keeps_zeros_and_writes_groups() {
    let body = "message In { optional int32 n = 1 [default = 5];
        repeated group Item = 2 { required string name = 3; } } message Out {}";
    let fixture = Fixture::in_syntax("proto2", body);
    let (shape, json) = (fixture.shape(), json!({"n": 0, "item": [{"name": "a"}, {"name": ""}]}));
    let arguments = accepted(&shape, &json);
    let sent = DynamicMessage::decode(fixture.method.input(), &arguments.canonical[..]).unwrap();
    assert_eq!(json!(sent), json);
    assert_eq!(shape.show(&arguments).root().to_value(), json);
    assert_eq!(refused(&shape, &json!({"item": [{}]})), "`item[0].name` is required; add it.");
}
