//! Calls to REST services: what is sent, what comes back, and what a status settles.

mod fastapi;
mod gitea;
mod hidden;
mod outcomes;
mod replies;
mod service;

use serde_json::{Value, json};

use crate::harness::{deployment::Builder, *};

/// A deployment of exactly what `init` prints. `credential` is the value of its one variable.
async fn from_init(arguments: &[&str], credential: &str) -> Builder {
    let mut init = Process::spawn("init", cloakroom(&["init", "--openapi"]).args(arguments));
    assert!(init.wait().await.success(), "{}", init.stderr());
    let yaml = init.stdout();
    let variable = yaml.split_once("env: ").unwrap_or_else(|| panic!("{yaml}")).1;
    let variable = variable.split([',', ' ', '\n']).next().unwrap();
    Deployment::builder().config(&yaml).env(variable, credential)
}

/// A client that checks both schemas, with a person who approves what is asked.
struct User {
    client: Client,
    tools: Vec<Value>,
}

impl User {
    async fn of(deployment: &Deployment) -> Self {
        let client = deployment.client("alice").capabilities(json!({"elicitation": {"form": {}}}));
        Self { tools: client.tools().await, client }
    }

    async fn call(&self, name: &str, arguments: Value) -> Reply {
        let mut reply = self.client.call(name, arguments.clone()).await;
        if reply.outcome() == "input_required" {
            reply = self.client.call(name, arguments).accept(&reply).await;
        }
        let schema = self.tool(name).get("outputSchema").filter(|_| reply.outcome() == "ok");
        assert!(schema.is_none_or(|schema| jsonschema::is_valid(schema, reply.data())));
        reply
    }

    #[track_caller]
    fn tool(&self, name: &str) -> &Value {
        self.tools.iter().find(|tool| tool["name"] == name).expect(name)
    }

    async fn data(&self, name: &str, arguments: Value) -> Value {
        assert!(jsonschema::is_valid(&self.tool(name)["inputSchema"], &arguments), "{arguments}");
        self.call(name, arguments).await.data().clone()
    }
}
