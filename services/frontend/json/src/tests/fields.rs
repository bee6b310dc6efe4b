use std::sync::Arc;

use cloakroom_core::operation::{Arguments, Codec};
use serde_json::{Value, json};

use super::{expect, prepare};
use crate::{Definition, JsonCodec, request, stray_field};

fn copy(fields: Value) -> Result<JsonCodec, String> {
    let place = json!({"$ref": "#/shared/Place"});
    let input = json!({"required": ["name"], "properties": {
        "name": {"type": "string"}, "force": {"type": "boolean"}, "extra": {"type": "object"},
        "from": place, "to": {"anyOf": [place, {"type": "null"}]}, "via": {"type": "array", "items": place},
    }});
    let shared = json!({"shared": {"Place": {"type": "object", "required": ["tenant"], "properties": {
        "tenant": {"type": "string"}, "path": {"type": "string"},
    }}}});
    JsonCodec::new(Definition {
        tool: "files.copy",
        input,
        output: Some(json!({"properties": {"to": place, "token": {"type": "string"}}})),
        document: Some(Arc::new(shared)),
        fields: Some(&serde_json::from_value(fields).unwrap()),
        ..Definition::default()
    })
}

#[test]
fn a_fixed_value_is_always_sent_and_cannot_be_set() {
    let codec =
        copy(json!({"files.copy.to.tenant": {"value": "acme"}, "*.via.tenant": {"value": "acme"}}))
            .unwrap();
    expect(
        &codec,
        &[
            (r#"{"name":"n"}"#, r#"{"name":"n","to":{"tenant":"acme"}}"#),
            (
                r#"{"name":"n","to":null,"via":[{}]}"#,
                r#"{"name":"n","to":{"tenant":"acme"},"via":[{"tenant":"acme"}]}"#,
            ),
            (r#"{"name":"n","to":{"tenant":"x"}}"#, "`to.tenant` is not an argument; use path."),
            (r#"{"name":"n","from":{}}"#, "`from.tenant` is required; add it."),
        ],
    );
    let arguments = prepare(&codec, r#"{"name":"n"}"#).unwrap();
    assert_eq!(codec.show(&arguments).root().to_value(), json!({"name": "n"}));
    assert_eq!(request(&codec.prepare_preview().unwrap()), r#"{"to":{"tenant":"acme"}}"#);
    let listed = json!({"type": "object", "properties": {"path": {"type": "string"}}});
    assert_eq!(codec.input_schema()["properties"]["via"]["items"], listed);
    assert_eq!(codec.output_schema().unwrap()["properties"]["to"], listed);
}

#[test]
fn a_hidden_argument_stays_out_under_any_spelling() {
    let codec =
        copy(json!({"*.force": {"hidden": true}, "files.copy.extra.as_user": {"hidden": true}}))
            .unwrap();
    expect(
        &codec,
        &[
            (
                r#"{"name":"n","force":true}"#,
                "`force` is not an argument; use name, extra, from, to, via.",
            ),
            (
                r#"{"name":"n","extra":{"AſUser":1}}"#,
                "`extra.AſUser` is not an argument; leave it out.",
            ),
            (
                r#"{"name":"n","extra":"{\"as_user\":1}"}"#,
                "`extra.as_user` is not an argument; leave it out.",
            ),
        ],
    );
    for name in ["as_user[]", "[as_user]", "0.as_user.id", " as_user"] {
        let refused = prepare(&codec, &json!({"name": "n", "extra": {name: 1}}).to_string());
        assert!(refused.unwrap_err().ends_with("is not an argument; leave it out."), "{name}");
    }
    assert!(prepare(&codec, r#"{"name":"n","extra":{"other[as_user]":1}}"#).is_ok());
    assert_eq!(codec.completion_context("force", Default::default()), None);
}

#[test]
fn required_and_description_change_the_schema_and_the_check() {
    let codec = copy(json!({"*.name": {"required": false}, "*.force": {"required": true, "description": "Overwrite."}})).unwrap();
    expect(
        &codec,
        &[("{}", "`force` is required; add it."), (r#"{"force":true}"#, r#"{"force":true}"#)],
    );
    assert_eq!(codec.input_schema()["required"], json!(["force"]));
    assert_eq!(codec.input_schema()["properties"]["force"]["description"], "Overwrite.");
}

#[test]
fn hidden_members_leave_results_and_their_schemas() {
    let codec =
        copy(json!({"*.**.tenant": {"hidden": "results"}, "*.token": {"hidden": "results"}}))
            .unwrap();
    let shown = |json: &str| {
        codec.result(json.as_bytes(), &Arguments::default(), false).unwrap().structured
    };

    assert_eq!(
        shown(r#"{"t\u006fken":{"a":["}"]},"to":[{"tenant":1,"token":2}]}"#),
        r#"{"to":[{"token":2}]}"#
    );
    assert_eq!(shown(r#"[{"token":1,"a":2}]"#), r#"{"items":[{"a":2}]}"#);
    let whole = codec.whole_output_schema().unwrap();
    assert_eq!(whole["properties"], json!({"to": {"$ref": "#/$defs/Place"}}));
    assert_eq!(whole["$defs"]["Place"]["properties"], json!({"path": {"type": "string"}}));
    assert!(codec.whole_input_schema()["$defs"]["Place"]["properties"]["tenant"].is_object());
}

#[test]
fn one_place_can_be_shown_of_a_name_that_is_hidden_everywhere() {
    let codec =
        copy(json!({"*.**.token": {"hidden": "results"}, "files.copy.token": {"hidden": false}}))
            .unwrap();
    let output = codec.result(br#"{"token":1,"to":{"token":2}}"#, &Arguments::default(), false);

    assert_eq!(output.unwrap().structured, r#"{"token":1,"to":{}}"#);
}

#[test]
fn mistakes_are_reported() {
    for (fields, why) in [
        (json!({"files.copy.forse": {"hidden": true}}), "`files.copy.forse` matches no field"),
        (json!({"files.copy.tokn": {"hidden": "results"}}), "`files.copy.tokn` matches no field"),
        (
            json!({"*.name": {"hidden": true}}),
            "`*.name` is required, so it needs a `value` to be hidden",
        ),
        (
            json!({"*.force": {"value": 3}}),
            "the `value` of `*.force` must be true or false, but is 3.",
        ),
    ] {
        assert_eq!(copy(fields).err().as_deref(), Some(why));
    }
    for (name, is_stray) in [("*.forse", true), ("file.copy.force", true), ("*.force", false)] {
        let fields = json!({name: {"hidden": true}});
        let (codec, fields) =
            (copy(fields.clone()).unwrap(), serde_json::from_value(fields).unwrap());
        assert_eq!(stray_field(&fields, &["files.copy"], &[&codec]), is_stray.then_some(name));
    }
}
