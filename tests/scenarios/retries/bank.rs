//! A worker whose effects can be counted, delayed and made to fail.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tokio::sync::watch;
use tonic::{Code, Status};

use crate::harness::{Script, Worker, eventually, script::Call};

const PROTO: &str = r#"
    syntax = "proto3";
    package bank;
    import "cloakroom/v1/options.proto";

    message Tab { option (cloakroom.v1.handle) = {}; uint32 items = 1; }
    message Voucher { option (cloakroom.v1.handle) = { ttl: { seconds: 1 } }; }
    message Nothing {}
    message WithTab { Tab tab = 1; }
    message Added { Tab tab = 1; uint32 items = 2; }
    message WithVoucher { Voucher voucher = 1; }
    message Amount { uint32 amount = 1; string note = 2; }
    message Receipt { uint32 number = 1; uint32 items = 2; }

    service Bank {
      rpc Open(Nothing) returns (WithTab) { option (cloakroom.v1.tool) = { effect: EFFECT_STATE }; }
      rpc Add(WithTab) returns (Added) { option (cloakroom.v1.tool) = { effect: EFFECT_STATE }; }
      rpc Pay(WithTab) returns (Receipt) {
        option (cloakroom.v1.tool) = { output: OUTPUT_TRUSTED, key_fields: "tab", closes: "tab" };
      }
      rpc PayIdempotently(WithTab) returns (Receipt) {
        option idempotency_level = IDEMPOTENT;
        option (cloakroom.v1.tool) = { output: OUTPUT_TRUSTED, key_fields: "tab", closes: "tab" };
      }
      rpc Issue(Nothing) returns (WithVoucher) {
        option (cloakroom.v1.tool) = { effect: EFFECT_STATE };
      }
      rpc Inspect(WithVoucher) returns (Nothing) {
        option (cloakroom.v1.tool) = { effect: EFFECT_READ, output: OUTPUT_TRUSTED };
      }
      rpc Redeem(WithVoucher) returns (Receipt) {
        option (cloakroom.v1.tool) = { output: OUTPUT_TRUSTED, key_fields: "voucher" };
      }
      rpc Send(Amount) returns (Receipt) {
        option (cloakroom.v1.tool) = { output: OUTPUT_TRUSTED, twin_window: { seconds: 3600 } };
      }
      rpc Tip(Amount) returns (Receipt) {
        option (cloakroom.v1.tool) = { output: OUTPUT_TRUSTED, twin_window: { nanos: 100000000 } };
      }
    }
"#;

pub struct Bank {
    pub worker: Worker,
    books: Arc<Books>,
}

#[derive(Default)]
struct Books {
    effects: Mutex<Vec<Effect>>,
    failure: Mutex<Option<Failure>>,
    holding: watch::Sender<bool>,
}

struct Effect {
    principal: String,
    key: String,
    receipt: Value,
}

/// How the next ACTION ends.
pub enum Failure {
    BeforeActing(Code),
    AfterActing(Code),
}

impl Bank {
    pub fn start() -> Self {
        let books = Arc::<Books>::default();
        let mut script = Script::new(PROTO)
            .fixed("Open", json!({"tab": {}}))
            .fixed("Issue", json!({"voucher": {}}))
            .fixed("Inspect", json!({}))
            .unary("Add", async |call| {
                let items = call.json["tab"]["items"].as_u64().unwrap() + 1;
                Ok(json!({"tab": {"items": items}, "items": items}))
            });
        for method in ["Pay", "PayIdempotently", "Redeem", "Send", "Tip"] {
            let books = books.clone();
            script = script
                .unary(method, move |call| books.clone().act(call, method == "PayIdempotently"));
        }
        Self { worker: script.start(), books }
    }

    /// The receipt of each effect that `subject` has had.
    pub fn receipts(&self, subject: &str) -> Vec<Value> {
        let principal = format!("cloakroom#{subject}");
        let effects = self.books.effects.lock().unwrap();
        let theirs = effects.iter().filter(|effect| effect.principal == principal);
        theirs.map(|effect| effect.receipt.clone()).collect()
    }

    pub fn effects(&self, subject: &str) -> usize {
        self.receipts(subject).len()
    }

    pub async fn acted_for(&self, subject: &str) {
        eventually("the bank acts", async || (self.effects(subject) > 0).then_some(())).await;
    }

    /// While this is on, ACTIONs take effect and then wait to answer.
    pub fn hold_answers(&self, on: bool) {
        self.books.holding.send_replace(on);
    }

    pub fn fail(&self, failure: Failure) {
        *self.books.failure.lock().unwrap() = Some(failure);
    }
}

impl Books {
    async fn act(self: Arc<Self>, call: Call, idempotent: bool) -> Result<Value, Status> {
        let failure = self.failure.lock().unwrap().take();
        let answer = match failure {
            Some(Failure::BeforeActing(code)) => Err(Status::new(code, "Nothing was done.")),
            Some(Failure::AfterActing(code)) => {
                self.record(&call, idempotent);
                Err(Status::new(code, "Something broke."))
            }
            None => Ok(self.record(&call, idempotent)),
        };
        self.holding.subscribe().wait_for(|holding| !holding).await.unwrap();
        answer
    }

    fn record(&self, call: &Call, idempotent: bool) -> Value {
        let key = call.header("cloakroom-idempotency-key").to_owned();
        let mut effects = self.effects.lock().unwrap();
        if let Some(first) = effects.iter().find(|effect| idempotent && effect.key == key) {
            return first.receipt.clone();
        }
        let items = call.json["tab"]["items"].as_u64().unwrap_or(0);
        let receipt = json!({"number": effects.len() + 1, "items": items});
        let principal = call.header("cloakroom-principal").into();
        effects.push(Effect { principal, key, receipt: receipt.clone() });
        receipt
    }
}
