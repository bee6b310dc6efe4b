//! The same defences for a client of the older revisions: the official Rust SDK, with a session.

use std::sync::Mutex;

use rmcp::{
    ClientHandler, ErrorData, RoleClient,
    model::{CallToolRequestParams, ClientConfig, ElicitRequestParams, ElicitResult},
    service::{ClientLifecycleMode, ClientServiceExt, RequestContext, RunningService},
    transport::{
        StreamableHttpClientTransport, streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use serde_json::{Value, json};

use super::{STRANGER, assert_has};
use crate::harness::{Deployment, client::http};

/// Gives these answers in turn, and keeps the prompts. With none, the client cannot ask.
struct Person {
    answers: &'static [&'static str],
    prompts: Mutex<Vec<String>>,
}

impl ClientHandler for Person {
    fn get_info(&self) -> ClientConfig {
        let mut config = ClientConfig::default();
        config.capabilities.elicitation = self.answers.first().map(|_| Default::default());
        config
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let mut prompts = self.prompts.lock().unwrap();
        let action = self.answers[prompts.len()];
        prompts.push(json!(request)["message"].as_str().unwrap().into());
        Ok(serde_json::from_value(json!({"action": action})).unwrap())
    }
}

struct Session(RunningService<RoleClient, Person>);

impl Session {
    async fn open(deployment: &Deployment, subject: &str, answers: &'static [&str]) -> Self {
        let config = StreamableHttpClientTransportConfig::with_uri(deployment.url())
            .auth_header(deployment.token(subject, "read write"));
        let transport = StreamableHttpClientTransport::with_client(http().clone(), config);
        let person = Person { answers, prompts: Mutex::default() };
        Self(person.serve_with_lifecycle(transport, ClientLifecycleMode::Initialize).await.unwrap())
    }

    async fn call(&self, tool: &'static str, arguments: Value) -> Value {
        let arguments = arguments.as_object().unwrap().clone();
        let request = CallToolRequestParams::new(tool).with_arguments(arguments);
        json!(self.0.call_tool(request).await.unwrap())
    }

    /// The text of the result.
    async fn transfer(&self, to: &str, key: &str) -> String {
        let arguments = json!({"to": to, "amount_cents": 50_000, "idempotency_key": key});
        self.call("transfer", arguments).await["content"][0]["text"].as_str().unwrap().into()
    }

    fn prompts(&self) -> Vec<String> {
        self.0.service().prompts.lock().unwrap().clone()
    }
}

#[tokio::test]
async fn an_older_client_behind_a_balancer_is_asked_about_taint_copies_twins_and_baskets() {
    let deployment = Deployment::builder().frontends(3).nginx().start().await;
    let payments = async |subject| deployment.client(subject).payments().await.len();

    let alice = Session::open(&deployment, "alice", &["decline", "accept"]).await;
    alice.call("read_reviews", json!({"sku": "ABC"})).await;
    assert!(alice.transfer(STRANGER, "1").await.starts_with("approval_declined"));
    assert_has(&alice.prompts()[0], &[STRANGER, "50000", "`to` repeats", "has read untrusted"]);
    assert_eq!(payments("alice").await, 0);
    let paid = alice.transfer(STRANGER, "1").await;
    assert_eq!(alice.transfer(STRANGER, "1").await, paid);
    assert_eq!((alice.prompts().len(), payments("alice").await), (2, 1));

    let bob = Session::open(&deployment, "bob", &["decline"]).await;
    assert!(bob.transfer(STRANGER, "1").await.contains("order_id"));
    assert!(bob.transfer(STRANGER, "2").await.starts_with("approval_declined"));
    assert_has(&bob.prompts()[0], &["a second time"]);

    let carol = Session::open(&deployment, "carol", &["accept"]).await;
    carol.call("read_reviews", json!({"sku": "ABC"})).await;
    let basket = &carol.call("create_basket", json!({})).await["structuredContent"]["basket_id"];
    let skus = ["ABC", "KIT-01", "PAN-01"];
    for sku in skus {
        carol.call("add_item", json!({"basket_id": basket, "sku": sku})).await;
    }
    carol.call("checkout", json!({"basket_id": basket})).await;
    assert_has(&carol.prompts()[0], &skus);
    assert_eq!((carol.prompts().len(), payments("carol").await), (1, 1));
}

#[tokio::test]
async fn an_older_client_that_cannot_ask_is_refused_and_told_why_and_until_when() {
    let deployment = Deployment::builder().start().await;
    let alice = Session::open(&deployment, "alice", &[]).await;
    alice.call("read_reviews", json!({"sku": "ABC"})).await;
    let refusal = alice.transfer("mum", "1").await;
    assert_has(&refusal, &["approval_required", "untrusted content", "until 2"]);
    assert!(deployment.client("alice").payments().await.is_empty());
}
