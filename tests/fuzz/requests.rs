//! What a caller sends, up to its arguments.

use std::time::Duration;

use axum::http::{HeaderMap, HeaderValue};
use base64::prelude::{BASE64_STANDARD, Engine};
use cloakroom_core::{
    caller::Principal,
    catalog::Template,
    json,
    signing::{Binding, Keys, Purpose},
    time::Timestamp,
};
use cloakroom_protocol::{Message, headers};
use serde_json::{Value, json};

use crate::Target;

/// Only the very text that was sealed opens. Any payload comes back, and only for its purpose.
pub fn signed() -> Target {
    fn binding(principal: &Principal, purpose: Purpose) -> Binding<'_> {
        Binding { purpose, principal, context: b"basket" }
    }
    let (keys, alice) = (Keys::generate(), Principal::new("issuer", "alice"));
    let genuine = keys.seal(binding(&alice, Purpose::Handle), b"12345678", Timestamp(0));
    let seeds = [genuine.clone()];
    Target::new(&seeds, move |input| {
        let opened = keys.open(binding(&alice, Purpose::Handle), &String::from_utf8_lossy(input));
        assert_eq!(opened.is_ok(), input == genuine.as_bytes());

        let expires = Timestamp(input.first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes)));
        let sealed = keys.seal(binding(&alice, Purpose::Task), input, expires);
        let opened = keys.open(binding(&alice, Purpose::Task), &sealed).unwrap();
        assert_eq!(opened.payload, input);
        assert!(opened.expires.to_string().ends_with('Z'));
    })
}

/// A request means what a plain JSON parser reads, and a refusal is one line of JSON-RPC.
pub fn envelope() -> Target {
    let seeds = [
        r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a\n","arguments":{"b":[1.5,null]},
            "_meta":{"progressToken":"p","io.modelcontextprotocol/clientCapabilities":{"elicitation":{}}}}}"#,
        r#"{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":"x"}}"#,
        r#"{"jsonrpc":"2.0","id":"x","result":{"action":"accept"}}"#,
        r#"[{"jsonrpc":"2.0","id":-2,"error":{}}]"#,
    ];
    Target::new(&seeds, |input| {
        let plain = serde_json::from_slice::<Value>(input).ok();
        match (Message::parse(input), &plain) {
            (Ok(Message::Request(request)), Some(plain)) => {
                assert_eq!(plain["method"], *request.method);
                assert_eq!(plain["id"], serde_json::from_str::<Value>(request.id.get()).unwrap());
                assert_eq!(plain["params"]["name"].as_str(), request.params.name.as_deref());
                let given = &plain["params"]["arguments"];
                let read = request.params.arguments.map(|json| json.root().to_value());
                assert_eq!(Some(given).filter(|given| given.is_object()), read.as_ref());
            }
            (Err(refusal), _) => {
                assert!(!refusal.body.contains(&b'\n') && refusal.status.is_client_error());
                #[derive(serde::Deserialize)]
                struct Refusal {
                    error: Value,
                }
                let Refusal { error } = serde_json::from_slice(&refusal.body).unwrap();
                assert!(error["code"].is_i64() && error["message"].is_string());
            }
            _ => {}
        }
        if let Some(plain) = plain {
            let mut texts = Vec::new();
            json::for_each_text(&plain, &mut |text| texts.push(text.to_owned()));
            assert_eq!(texts, Vec::from_iter(json::text::texts(&plain.to_string())));
            assert!(json::text::count_values(input) >= texts.len());
        }
    })
}

/// `Mcp-Name` passes for one name only, in either of its forms.
pub fn headers() -> Target {
    Target::new(&["add_item", "=?base64?YWRkX2l0ZW0=?=", "99999999H", "300m"], |input| {
        let passes = |header: &[u8], name: &str| {
            let Ok(header) = HeaderValue::from_bytes(header) else { return false };
            let mut all = HeaderMap::new();
            all.insert("mcp-method", HeaderValue::from_static("tools/call"));
            all.insert("mcp-name", header);
            let body = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name}});
            let body = body.to_string();
            let Ok(Message::Request(request)) = Message::parse(body.as_bytes()) else { panic!() };
            headers::check_routing(&all, &request).is_ok()
        };
        let encoded = |name: &str| format!("=?base64?{}?=", BASE64_STANDARD.encode(name));
        let text = String::from_utf8_lossy(input);
        assert!(passes(encoded(&text).as_bytes(), &text));
        assert_eq!(passes(input, "add_item"), text == "add_item" || text == encoded("add_item"));
        if let Ok(timeout) = headers::timeout(&text) {
            assert!(text.len() <= 9 && timeout <= Duration::from_hours(99_999_999));
        }
    })
}

/// The input is a template, a newline and a URI. What matches expands back to the URI.
pub fn template() -> Target {
    Target::new(
        &["a://x/{id}\na://x/b%2Fc", "file:///{+p}/v{n}.txt\nfile:///a/b/v2.txt"],
        |input| {
            let input = String::from_utf8_lossy(input);
            let Some((text, uri)) = input.split_once('\n') else { return };
            let Ok(Some(template)) = Template::parse(text) else { return };
            let Some(arguments) = template.arguments(uri) else { return };
            assert!(arguments.keys().eq(&template.variables));
            if !uri.contains('%') {
                let mut pieces = text.split(['{', '}']);
                let mut expanded = pieces.next().unwrap().to_owned();
                for (value, literal) in arguments.values().zip(pieces.skip(1).step_by(2)) {
                    expanded.extend([value.as_str().unwrap(), literal]);
                }
                assert_eq!(expanded, uri);
            }
        },
    )
}
