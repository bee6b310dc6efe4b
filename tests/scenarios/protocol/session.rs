//! A raw client for the revisions that have sessions. Each request has a new connection.

use serde_json::{Value, json};

use crate::harness::{client::Request, reply::Events, *};

#[derive(Clone)]
pub struct Session {
    client: Client,
    pub id: String,
    revision: String,
}

impl Session {
    /// It declares that it can ask a person.
    pub async fn begin(client: &Client, revision: &str) -> Self {
        Self::declaring(client, revision, json!({"elicitation": {}})).await
    }

    pub async fn declaring(client: &Client, revision: &str, capabilities: Value) -> Self {
        let params = json!({
            "protocolVersion": revision,
            "capabilities": capabilities,
            "clientInfo": {"name": "tests", "version": "0"},
        });
        let reply = plain(client, "initialize", params).await;
        let session = Self {
            client: client.clone(),
            id: reply.header("mcp-session-id").unwrap().into(),
            revision: reply.result()["protocolVersion"].as_str().unwrap().into(),
        };
        assert_eq!(session.post(json!({"method": "notifications/initialized"})).await.status, 202);
        session
    }

    pub fn revision(&self) -> &str {
        &self.revision
    }

    pub fn via(&self, frontend: usize) -> Self {
        self.by(&self.client.via(frontend))
    }

    /// The same id, from another client.
    pub fn by(&self, client: &Client) -> Self {
        Self { client: client.clone(), ..self.clone() }
    }

    pub fn request(&self, method: &str, params: Value) -> Request {
        let request = plain(&self.client, method, params).header("mcp-session-id", &self.id);
        match self.revision() {
            "2025-03-26" => request,
            revision => request.header("mcp-protocol-version", revision),
        }
    }

    pub fn call(&self, tool: &str, arguments: Value) -> Request {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    /// A notification, a response or a batch.
    pub fn post(&self, mut message: Value) -> Request {
        if message.is_object() {
            message["jsonrpc"] = json!("2.0");
        }
        self.request("ping", json!({})).raw(message.to_string())
    }

    pub async fn answer(&self, question: &Value, result: Value) {
        assert_eq!(self.post(json!({"id": question["id"], "result": result})).await.status, 202);
    }

    pub async fn cancel(&self, id: &Value) {
        let message = json!({"method": "notifications/cancelled", "params": {"requestId": id}});
        assert_eq!(self.post(message).await.status, 202);
    }

    /// The `GET` stream.
    pub async fn listen(&self, url: &str) -> Events {
        let headers = self.request("ping", json!({})).headers;
        let response = client::http().get(url).headers(headers).send().await.unwrap();
        assert_eq!(response.status(), 200);
        Events::new(response)
    }
}

/// Without the `_meta` and headers of 2026-07-28.
fn plain(client: &Client, method: &str, params: Value) -> Request {
    let mut request = client.request(method, params.clone());
    request.body["params"] = params;
    ["mcp-protocol-version", "mcp-method", "mcp-name"]
        .into_iter()
        .fold(request, Request::without_header)
}
