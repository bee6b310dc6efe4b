//! A service that answers with whatever bytes a test gives it.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
};
use tokio_util::task::AbortOnDropHandle;

use crate::harness::*;

const TOOLS: &str = "
    fields:
      \"*.**.secret\": { hidden: results }
      branches.bank: { value: acme inc }
      branches.key: { value: hush }
      branches.filter: { value: { region: north } }
    tools:
      branches: { effect: read }
      look: { effect: read }
      pay: { approval: never }
      order: { approval: never }
      leave: { approval: never }
      close: { approval: always }
      repay: { approval: never, idempotent: true }
";

/// What the service does with a request.
pub enum Answer {
    Send(Vec<u8>),
    SendAndHangUp(Vec<u8>),
    Stall,
}

/// `head` is a status, and any headers after it.
pub fn bytes(head: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let (body, (status, headers)) = (body.as_ref(), head.split_at(3));
    let head = format!("HTTP/1.1 {status} Status{headers}\nContent-Length: {}\n\n", body.len());
    [head.replace('\n', "\r\n").as_bytes(), body].concat()
}

pub fn answer(head: &str, body: impl AsRef<[u8]>) -> Answer {
    Answer::Send(bytes(head, body))
}

pub fn json(status: u16, body: &str) -> Answer {
    answer(&format!("{status}\nContent-Type: application/json"), body)
}

#[derive(Default)]
struct State {
    answers: VecDeque<Answer>,
    requests: Vec<String>,
}

pub struct Service {
    pub deployment: Deployment,
    state: Arc<Mutex<State>>,
    _listener: AbortOnDropHandle<()>,
}

impl Service {
    pub async fn start(settings: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, state) = (listener.local_addr().unwrap(), Arc::<Mutex<State>>::default());
        let shared = state.clone();
        let listener = AbortOnDropHandle::new(tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serve(BufReader::new(stream), shared.clone()));
            }
        }));
        let object = |properties| json!({"application/json": {"schema": {"type": "object", "required": ["id"], "properties": properties}}});
        let responses = json!({"200": {"content": object(json!({"id": {"type": "integer"}}))}});
        let body = json!({"content": object(json!({"id": {"type": "integer"}, "amount": {"type": "number"}}))});
        let keyed = json!({"content": object(json!({"id": {"type": "integer"}, "idempotency_key": {"type": "string"}}))});
        let write = |name| json!({"post": {"operationId": name, "requestBody": body, "responses": responses}});
        let parameters = json!([{"name": "theme", "in": "cookie", "schema": {"type": "string"}}]);
        let branches = json!([
            {"name": "bank", "in": "path", "required": true, "schema": {"type": "string"}},
            {"name": "key", "in": "query", "schema": {"type": "string"}},
            {"name": "filter", "in": "query", "schema": {"type": "object"}},
        ]);
        let document = json!({"openapi": "3.0.3", "paths": {
            "/look": {"get": {"operationId": "look", "parameters": parameters, "responses": responses}},
            "/banks/{bank}/branches": {"get": {"operationId": "branches", "parameters": branches}},
            "/leave": {"get": {"operationId": "leave"}},
            "/accounts/{name}": {"delete": {"operationId": "close"}},
            "/accounts/all": {"delete": {"operationId": "close_all"}},
            "/order": {"post": {"operationId": "order", "requestBody": keyed}},
            "/pay": write("pay"),
            "/repay": write("repay"),
        }});
        let place = format!("openapi: {{ document: bank.json, url: \"http://{address}/v1\" }}");
        let yaml = format!("{settings}\nworkers:\n  - name: bank\n    {place}{TOOLS}");
        let builder = Deployment::builder().file("bank.json", document.to_string());
        let deployment = builder.config(&yaml).start().await;
        Self { deployment, state, _listener: listener }
    }

    pub fn will(&self, answer: Answer) {
        self.state.lock().unwrap().answers.push_back(answer);
    }

    /// Each request so far, with the names of its headers in lower case.
    pub fn requests(&self) -> Vec<String> {
        self.state.lock().unwrap().requests.clone()
    }
}

pub fn header<'a>(request: &'a str, name: &str) -> Option<&'a str> {
    request.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
}

async fn serve(mut stream: BufReader<TcpStream>, state: Arc<Mutex<State>>) -> std::io::Result<()> {
    loop {
        let mut request = String::new();
        while !request.ends_with("\r\n\r\n") {
            if stream.read_line(&mut request).await? == 0 {
                return Ok(());
            }
        }
        let length = header(&request, "content-length").map_or(0, |length| length.parse().unwrap());
        (&mut stream).take(length).read_to_string(&mut request).await?;
        let answer = {
            let mut state = state.lock().unwrap();
            state.requests.push(request);
            state.answers.pop_front().unwrap_or_else(|| json(500, "{}"))
        };
        match answer {
            Answer::Send(bytes) => stream.write_all(&bytes).await?,
            Answer::SendAndHangUp(bytes) => return stream.write_all(&bytes).await,
            Answer::Stall => return stream.read_u8().await.map(drop),
        }
    }
}
