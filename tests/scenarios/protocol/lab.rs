//! A worker whose tools wait, report and ask on demand.

use serde_json::{Value, json};

use crate::harness::{deployment::Builder, *};

const PROTO: &str = r#"
    syntax = "proto3";
    package lab.v1;
    import "cloakroom/v1/content.proto";
    import "cloakroom/v1/input.proto";
    import "cloakroom/v1/options.proto";

    service Lab {
      rpc Echo(Note) returns (Note) {
        option (cloakroom.v1.tool) = { effect: EFFECT_READ, output: OUTPUT_TRUSTED };
      }
      rpc Wait(Note) returns (Note) {
        option (cloakroom.v1.tool) = {
          effect: EFFECT_READ, output: OUTPUT_TRUSTED, timeout: { seconds: 600 }
        };
      }
      rpc Work(Note) returns (stream Report) {
        option (cloakroom.v1.tool) = { effect: EFFECT_READ, output: OUTPUT_TRUSTED };
      }
      rpc Ask(Round) returns (Report) {
        option (cloakroom.v1.tool) = { effect: EFFECT_READ, output: OUTPUT_TRUSTED };
      }
      rpc Link(Note) returns (Blocks) {
        option (cloakroom.v1.tool) = { effect: EFFECT_READ, output: OUTPUT_TRUSTED };
      }
    }

    message Note {
      string text = 1;
      optional string region = 2 [(cloakroom.v1.field).header = "Region"];
    }
    message Round { cloakroom.v1.InputAnswers input = 1; }
    message Blocks { repeated cloakroom.v1.Content content = 1; }
    message Report {
      string text = 1;
      cloakroom.v1.Progress progress = 2;
      cloakroom.v1.Log log = 3;
      cloakroom.v1.InputRequest ask = 4;
    }
"#;

pub struct Lab {
    pub worker: Worker,
    /// Holds back `wait`.
    pub gate: Gate,
}

impl Lab {
    pub fn start() -> Self {
        let gate = Gate::default();
        let link = json!({"resource_link": {"uri": "lab://notes", "name": "Notes"}});
        let worker = Script::new(PROTO)
            .unary("Echo", async |call| {
                let length = call.json["text"].as_str().unwrap().len();
                Ok(json!({"text": length.to_string()}))
            })
            .fixed("Wait", json!({"text": "waited"}))
            .gated("Wait", &gate)
            .stream("Work", async |_, replies| {
                for progress in [1, 1, 2] {
                    replies.send(json!({"progress": {"progress": progress, "total": 2}}));
                }
                for level in ["LEVEL_DEBUG", "LEVEL_INFO", "LEVEL_ERROR"] {
                    replies.send(json!({"log": {"level": level, "data": "a line"}}));
                }
                replies.send(json!({"text": "worked"}));
                Ok(())
            })
            .unary("Ask", async |call| Ok(greet(&call.json)))
            .fixed("Link", json!({"content": [link]}))
            .start();
        Self { worker, gate }
    }

    pub fn deployment(&self) -> Builder {
        Deployment::builder().worker("lab", self.worker.address())
    }
}

/// Asks for a name until `request` has one.
pub fn greet(request: &Value) -> Value {
    match request["input"]["answers"]["who"]["content"]["name"].as_str() {
        Some(name) => json!({"text": format!("Hello, {name}")}),
        None => json!({"ask": {"questions": {"who": {"form": {"message": "Who are you?"}}}}}),
    }
}

pub fn named(name: &str) -> Value {
    json!({"action": "accept", "content": {"name": name}})
}

/// One parameter of each notification that has it.
pub fn each(reply: &Reply, parameter: &str) -> Value {
    reply.notifications.iter().filter_map(|sent| sent["params"].get(parameter)).cloned().collect()
}
