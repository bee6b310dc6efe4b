use cloakroom_core::operation::Effect::Action;
use cloakroom_upstream::config::options::Hidden;
use prost_reflect::DynamicMessage;
use serde_json::{Value, json};

use crate::{
    arguments::read,
    schema::{Exposure, fixture::Fixture},
};

const SCOPE: &str = "message Scope { string tenant_id = 1; string zone = 2; }";

/// `null` hides a field, and any other value fixes it.
fn configured(mut fixture: Fixture, settings: Value) -> Fixture {
    for (name, value) in settings.as_object().unwrap() {
        let exposure = match value {
            Value::Null => Exposure { hidden: Some(Hidden::Everywhere), value: None },
            value => Exposure { hidden: None, value: Some(value.clone()) },
        };
        fixture.overrides.exposure.insert(format!("t.{name}"), exposure);
    }
    fixture
}

fn request(fields: &str, settings: Value) -> Fixture {
    let body = format!("{SCOPE} message In {{ {fields} }} message Out {{}}");
    configured(Fixture::new(&body), settings)
}

/// What the worker gets, or the error that the model gets.
fn sent(fixture: &Fixture, arguments: Value) -> Value {
    assert_eq!(problem(fixture), "");
    match read(&fixture.shape(), &(&arguments).into()) {
        Ok(read) => {
            json!(DynamicMessage::decode(fixture.method.input(), &*read.canonical).unwrap())
        }
        Err(error) => json!(error.cause),
    }
}

fn problem(fixture: &Fixture) -> String {
    let checked = fixture.try_shape().and_then(|s| super::check(&s, &fixture.method.input()));
    checked.err().unwrap_or_default()
}

#[test]
fn a_value_reaches_every_copy_of_its_message_and_no_spelling_replaces_it() {
    let fields = "message Outer { Scope scope = 1; } Outer outer = 1; repeated Scope list = 2;
        map<string, Scope> map = 3; google.protobuf.Any any = 4;";
    let fixture = request(fields, json!({"Scope.tenant_id": "acme"}));
    let (acme, url) = (json!({"tenantId": "acme"}), "type.googleapis.com/t.Scope");
    for outer in [json!(null), json!(""), json!({}), json!({"scope": null})] {
        assert_eq!(sent(&fixture, json!({"outer": outer})), json!({"outer": {"scope": acme}}));
    }
    assert_eq!(
        sent(&fixture, json!({"list": [{}], "map": {"a": {}}, "any": {"@type": url}})),
        json!({"outer": {"scope": acme}, "list": [acme], "map": {"a": acme},
            "any": {"@type": url, "tenantId": "acme"}})
    );
    for (arguments, path) in [
        (json!({"outer": {"scope": {"tenant_id": "x"}}}), "outer.scope.tenant_id"),
        (json!({"outer": r#"{"scope": {"tenantId": "x"}}"#}), "outer.scope.tenantId"),
        (json!({"list": [{"tenant": "x"}]}), "list[0].tenant"),
        (json!({"map": {"a": {"tenant_id": ""}}}), r#"map["a"].tenant_id"#),
    ] {
        assert_eq!(sent(&fixture, arguments), format!("`{path}` is not an argument; use zone."));
    }
    assert!(sent(&fixture, json!({"any": {"@type": url, "tenant_id": "x"}})).is_string());
}

#[test]
fn a_path_fixes_one_use_of_a_message_and_a_whole_value_may_set_hidden_fields() {
    let fixture = request(
        "Scope from = 1; Scope to = 2; map<string, Scope> map = 3; Scope whole = 4;",
        json!({"In.from.tenant_id": "a", "In.map.tenant_id": "b", "Scope.zone": null,
            "In.whole": {"zone": "z"}}),
    );
    assert_eq!(
        sent(&fixture, json!({"to": {"tenant_id": "c"}, "map": {"k": {}}})),
        json!({"from": {"tenantId": "a"}, "to": {"tenantId": "c"}, "map": {"k": {"tenantId": "b"}},
            "whole": {"zone": "z"}})
    );
    assert!(sent(&fixture, json!({"from": {"zone": "x"}})).is_string());
}

#[test]
fn a_oneof_cannot_displace_a_value() {
    let fields = "oneof of { string own = 1; bool all = 2; Scope scope = 3; }";
    let fixture = request(fields, json!({"In.own": "", "Scope.zone": "z"}));
    assert_eq!(sent(&fixture, json!({})), json!({"own": ""}));
    assert_eq!(
        sent(&fixture, json!({"all": true})),
        "`all` is not an argument; there are none here."
    );
    assert_eq!(fixture.shape().input_schema()["properties"], json!({}));

    let choice = request(fields, json!({"Scope.zone": "z", "In.own": null}));
    assert_eq!(sent(&choice, json!({"all": true})), json!({"all": true}));
    assert!(!choice.shape().input_schema().to_string().contains("own"));
    let no_choice = request(fields, json!({"Scope.zone": "z", "In.own": null, "In.all": null}));
    assert_eq!(sent(&no_choice, json!({})), json!({"scope": {"zone": "z"}}));
}

#[test]
fn messages_that_hold_each_other_are_filled_in_only_as_far_as_the_value() {
    let fields = "message Owner { string id = 1; In last = 2; Owner boss = 3; } Owner owner = 1;";
    let fixture = request(fields, json!({"In.Owner.id": "me"}));
    assert_eq!(sent(&fixture, json!({})), json!({"owner": {"id": "me"}}));
}

#[test]
fn settings_that_no_call_could_keep_are_refused() {
    let fields = "string id = 1 [(cloakroom.v1.field).required = true]; int32 n = 2; Node node = 3;
        oneof of { bool a = 4; bool b = 5; } GiftCart cart = 6; string idempotency_key = 7;
        google.protobuf.Timestamp at = 8; message Node { Node next = 1; }";
    for (settings, why) in [
        (json!({"In.n": "many"}), "the `value` of `t.In.n` must be an integer"),
        (json!({"In.Node.next": {}}), "messages deep"),
        (json!({"In.a": true, "In.b": true}), "two members of a oneof"),
        (json!({"In.id": null}), "`id` is required and hidden"),
        (json!({"In.cart": null}), "`cart` cannot be hidden"),
        (json!({"In.idempotency_key": "k"}), "`idempotency_key` cannot be hidden"),
        (json!({"In.at.seconds": 1}), "part of a built-in type"),
    ] {
        let problem = problem(&request(fields, settings).effect(Action));
        assert!(problem.contains(why), "{why}: {problem}");
    }
    let keyed = |names| {
        request("string a = 1; string b = 2;", json!({"In.a": "x"}))
            .effect(Action)
            .key_fields(names)
    };
    assert!(problem(&keyed(&["a"])).contains("one intent"));
    assert_eq!(problem(&keyed(&["a", "b"])), "");
}

#[test]
fn an_option_whose_enum_value_is_redacted_hides_its_field() {
    let fixture = Fixture::new(
        r#"import "google/protobuf/descriptor.proto";
        enum Level { OPEN = 0; SECRET = 1 [debug_redact = true]; }
        message Policy { repeated Level levels = 1; }
        extend google.protobuf.FieldOptions { Level level = 50001; Policy policy = 50002; }
        message In {}
        message Out { string a = 1 [(level) = SECRET]; string b = 2 [(level) = OPEN];
          string c = 3 [(policy) = {levels: [OPEN, SECRET]}]; }"#,
    );
    let schema = fixture.shape().output_schema().unwrap();
    assert_eq!(schema["properties"], json!({"b": {"type": "string"}}));
}
