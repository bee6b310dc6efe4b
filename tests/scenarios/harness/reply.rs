//! What a frontend answered. An accessor that does not fit fails the test, and shows the reply.

use reqwest::{Response, header::HeaderMap};
use serde_json::{Map, Value};

#[derive(Clone, Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    /// The JSON-RPC response. Null if there is no body, and a string if it is not JSON.
    pub body: Value,
    /// What came before it on an SSE stream.
    pub notifications: Vec<Value>,
}

impl Reply {
    pub async fn read(response: Response) -> reqwest::Result<Self> {
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        let mut reply = Self { status, headers, body: Value::Null, notifications: Vec::new() };
        if reply.header("content-type").is_some_and(|kind| kind.starts_with("text/event-stream")) {
            let mut events = Events::new(response);
            while let Some(message) = events.try_next().await? {
                match message.get("method") {
                    Some(_) => reply.notifications.push(message),
                    None => reply.body = message,
                }
            }
        } else if let text = response.text().await?
            && !text.is_empty()
        {
            reply.body = serde_json::from_str(&text).unwrap_or(Value::String(text));
        }
        Ok(reply)
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn result(&self) -> &Value {
        self.expect("a result", self.body.get("result"))
    }

    /// The `structuredContent` of a call that succeeded.
    #[track_caller]
    pub fn data(&self) -> &Value {
        self.expect("a success", self.result().get("structuredContent"))
    }

    /// A string at the top of `data`.
    #[track_caller]
    pub fn string(&self, field: &str) -> String {
        self.expect(field, self.data()[field].as_str()).into()
    }

    /// The text blocks, joined.
    #[track_caller]
    pub fn text(&self) -> String {
        let blocks = self.expect("content", self.result()["content"].as_array());
        blocks.iter().filter_map(|block| block["text"].as_str()).collect::<Vec<_>>().join("\n")
    }

    /// `ok`, `input_required`, or the code of a failed call, such as `handle_invalid`.
    #[track_caller]
    pub fn outcome(&self) -> &str {
        match self.result() {
            result if result["isError"] == true => {
                self.expect("a code", self.error()["code"].as_str())
            }
            result if result["resultType"] == "input_required" => "input_required",
            _ => "ok",
        }
    }

    /// `_meta["cloakroom/error"]`.
    #[track_caller]
    pub fn error(&self) -> &Value {
        self.expect("a failed call", self.result()["_meta"].get("cloakroom/error"))
    }

    #[track_caller]
    pub fn rpc_code(&self) -> i64 {
        self.expect("a JSON-RPC error", self.body["error"]["code"].as_i64())
    }

    #[track_caller]
    pub fn replayed(&self) -> bool {
        self.result()["_meta"]["cloakroom/replayed"] == true
    }

    #[track_caller]
    pub fn request_state(&self) -> &str {
        self.expect("a requestState", self.result()["requestState"].as_str())
    }

    #[track_caller]
    pub fn questions(&self) -> &Map<String, Value> {
        self.expect("a request for input", self.result()["inputRequests"].as_object())
    }

    /// The `params` of the first question, such as an elicitation's `message`.
    #[track_caller]
    pub fn question(&self) -> &Value {
        &self.expect("a question", self.questions().values().next())["params"]
    }

    #[track_caller]
    fn expect<T>(&self, what: &str, value: Option<T>) -> T {
        let Some(value) = value else { panic!("expected {what}: {} {}", self.status, self.body) };
        value
    }
}

/// The JSON messages of an SSE stream.
pub struct Events {
    response: Response,
    unread: Vec<u8>,
}

impl Events {
    pub fn new(response: Response) -> Self {
        Self { response, unread: Vec::new() }
    }

    /// `None` when the stream ends.
    pub async fn next(&mut self) -> Option<Value> {
        self.try_next().await.unwrap()
    }

    async fn try_next(&mut self) -> reqwest::Result<Option<Value>> {
        while let Some(line) = self.line().await? {
            if let Some(data) = line.strip_prefix("data:").filter(|data| !data.trim().is_empty()) {
                return Ok(Some(serde_json::from_str(data).unwrap()));
            }
        }
        Ok(None)
    }

    /// The next line as it was sent, comments included.
    pub async fn line(&mut self) -> reqwest::Result<Option<String>> {
        loop {
            if let Some(end) = self.unread.iter().position(|&byte| byte == b'\n') {
                let line = String::from_utf8(self.unread.drain(..=end).collect()).unwrap();
                return Ok(Some(line.trim_end().into()));
            }
            let Some(chunk) = self.response.chunk().await? else { return Ok(None) };
            self.unread.extend(chunk);
        }
    }
}
