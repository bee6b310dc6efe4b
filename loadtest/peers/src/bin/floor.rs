//! The floor: axum reads the request and answers a constant. Usage: `floor ADDRESS`.

use anyhow::Context;
use axum::{Router, body::Bytes, http::header::CONTENT_TYPE, routing::post};

/// It passes for the answer to discovery, to a tool list and to a call.
const ANSWER: &str = r#"{"jsonrpc":"2.0","id":1,"result":{"resultType":"complete","capabilities":{"tools":{}},"tools":[{"name":"add_item"}],"content":[]}}"#;

fn main() -> anyhow::Result<()> {
    let address = std::env::args().nth(1).context("usage: floor ADDRESS")?;
    let answer = async |_: Bytes| ([(CONTENT_TYPE, "application/json")], ANSWER);
    cloakroom_peers::serve(&address, async || Ok(Router::new().route("/mcp", post(answer))))
}
