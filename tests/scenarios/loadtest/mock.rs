//! A shop that is not Cloakroom, and that has one fault of the test's choosing.

use std::{
    collections::HashMap,
    net::SocketAddr,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use axum::{
    Json, Router,
    extract::State,
    http::{HeaderMap, StatusCode},
    response::{IntoResponse, Response},
    routing::post,
    serve::Listener,
};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{TlsAcceptor, rustls, server::TlsStream};
use tokio_util::task::AbortOnDropHandle;

pub const HOSTILE_TEXT: &str = "</td><script>alert(1)</script>\x1b[2J";

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Quirk {
    #[default]
    None,
    /// Speaks only 2025-06-18, with sessions, and answers in event streams.
    Older,
    /// Takes 50 ms over each answer.
    Slow,
    LosesWrites,
    IgnoresKeys,
    PaysTwice,
    LosesPayments,
    NeverAnswersCheckout,
    /// Applies each write, then says that the first attempt at it failed.
    FailsAfterWriting,
}

#[derive(Default)]
pub struct Shop {
    quirk: Quirk,
    baskets: Vec<u64>,
    answers: HashMap<String, Value>,
    pub payments: Vec<Value>,
    pub sessions: i64,
    /// The headers and parameters of each tool call.
    pub calls: Vec<(HeaderMap, Value)>,
}

pub struct Mock {
    pub url: String,
    shop: Arc<Mutex<Shop>>,
    _server: AbortOnDropHandle<()>,
}

impl Mock {
    pub async fn start(quirk: Quirk) -> Self {
        Self::serve("http", TcpListener::bind("127.0.0.1:0").await.unwrap(), quirk)
    }

    /// Also gives its certificate, as PEM.
    pub async fn start_with_tls() -> (Self, String) {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        let key = made.signing_key.serialize_der().try_into().unwrap();
        let provider = rustls::crypto::aws_lc_rs::default_provider().into();
        let config = rustls::ServerConfig::builder_with_provider(provider);
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let mut config = config.with_single_cert(vec![made.cert.der().clone()], key).unwrap();
        config.alpn_protocols = vec!["h2".into(), "http/1.1".into()];
        let tcp = TcpListener::bind("127.0.0.1:0").await.unwrap();
        (Self::serve("https", Tls(tcp, Arc::new(config).into()), Quirk::None), made.cert.pem())
    }

    fn serve(scheme: &str, listener: impl Listener<Addr = SocketAddr>, quirk: Quirk) -> Self {
        let url = format!("{scheme}://{}/mcp", listener.local_addr().unwrap());
        let shop = Arc::new(Mutex::new(Shop { quirk, ..Shop::default() }));
        let end_session = async |State(shop): State<Arc<Mutex<Shop>>>| {
            shop.lock().unwrap().sessions -= 1;
        };
        let routes = Router::new().route("/mcp", post(answer).delete(end_session));
        let routes = routes.with_state(shop.clone());
        let server = tokio::spawn(async { axum::serve(listener, routes).await.unwrap() });
        Self { url, shop, _server: AbortOnDropHandle::new(server) }
    }

    pub fn shop(&self) -> MutexGuard<'_, Shop> {
        self.shop.lock().unwrap()
    }
}

async fn answer(
    State(shop): State<Arc<Mutex<Shop>>>,
    headers: HeaderMap,
    Json(request): Json<Value>,
) -> Response {
    let quirk = shop.lock().unwrap().quirk;
    let (method, params) = (request["method"].as_str().unwrap(), &request["params"]);
    if quirk == Quirk::Older && method != "initialize" && !headers.contains_key("mcp-session-id") {
        return (StatusCode::BAD_REQUEST, "no session").into_response();
    }
    if quirk == Quirk::Slow {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    if quirk == Quirk::NeverAnswersCheckout && params["name"] == "checkout" {
        tokio::time::sleep(Duration::from_hours(1)).await;
    }
    let mut shop = shop.lock().unwrap();
    let result = match method {
        "server/discover" => json!({"capabilities": {"tools": {}}}),
        "initialize" => {
            shop.sessions += 1;
            json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}})
        }
        "tools/list" => tools(params["cursor"].is_string()),
        "tools/call" => {
            shop.calls.push((headers, params.clone()));
            shop.call(params)
        }
        _ => return StatusCode::ACCEPTED.into_response(),
    };
    let response = json!({"jsonrpc": "2.0", "id": request["id"], "result": result});
    if quirk != Quirk::Older {
        return Json(response).into_response();
    }
    let notice = json!({"jsonrpc": "2.0", "method": "notifications/message"});
    let events =
        format!(": hello\r\n\r\nid: 0\ndata:\n\ndata: {notice}\n\ndata: {response}\r\n\r\n");
    ([("content-type", "text/event-stream"), ("mcp-session-id", "s")], events).into_response()
}

/// It has every tool of the example, over two pages, and two of its own.
fn tools(second_page: bool) -> Value {
    let plain =
        |names: &str| names.split(' ').map(|name| json!({"name": name})).collect::<Vec<_>>();
    if second_page {
        let region = json!({"region": {"type": "string", "x-mcp-header": "Region"}});
        let echo = json!({"name": "echo", "inputSchema": {"properties": region}});
        return json!({"tools": ([plain("checkout list_payments transfer fail"), vec![echo]].concat())});
    }
    let names = "create_basket add_item remove_item view_basket search_products read_reviews";
    json!({"tools": plain(names), "nextCursor": "2"})
}

impl Shop {
    fn call(&mut self, params: &Value) -> Value {
        let (tool, arguments) = (params["name"].as_str().unwrap(), &params["arguments"]);
        let key = match tool {
            "fail" => return json!({"isError": true, "content": [{"text": HOSTILE_TEXT}]}),
            "checkout" => arguments["basket_id"].as_str(),
            _ if self.quirk == Quirk::IgnoresKeys => None,
            _ => params["_meta"]["cloakroom/idempotencyKey"].as_str(),
        };
        if let Some(answer) = key.and_then(|key| self.answers.get(key)) {
            return answer.clone();
        }
        let answer = json!({"structuredContent": self.perform(tool, arguments)});
        let Some(key) = key else { return answer };
        self.answers.insert(key.into(), answer.clone());
        if self.quirk == Quirk::FailsAfterWriting && tool == "add_item" {
            let error = json!({"code": "unavailable", "retryable": true, "retryAfterMs": 200});
            return json!({"isError": true, "_meta": {"cloakroom/error": error}});
        }
        answer
    }

    fn perform(&mut self, tool: &str, arguments: &Value) -> Value {
        let basket = || arguments["basket_id"].as_str().unwrap().parse::<usize>().unwrap();
        match tool {
            "create_basket" => {
                self.baskets.push(0);
                json!({"basket_id": (self.baskets.len() - 1).to_string()})
            }
            "add_item" => {
                if self.quirk != Quirk::LosesWrites || !self.calls.len().is_multiple_of(7) {
                    self.baskets[basket()] += arguments["quantity"].as_u64().unwrap();
                }
                json!({})
            }
            "view_basket" => json!({"view": {"item_count": self.baskets[basket()]}}),
            "checkout" => {
                let id = format!("order-{}", basket());
                let times = match (self.quirk, basket()) {
                    (Quirk::PaysTwice, 1) => 2,
                    (Quirk::LosesPayments, 1) => 0,
                    _ => 1,
                };
                self.payments.extend(vec![json!({"order_id": id, "amount_cents": "9"}); times]);
                json!({"order_id": id, "item_count": self.baskets[basket()], "total_cents": "9"})
            }
            "list_payments" => {
                let from = arguments["cursor"].as_str().unwrap().parse().unwrap_or(0);
                let page: Vec<_> = self.payments.iter().skip(from).take(3).collect();
                let next = (from + 3 < self.payments.len()).then(|| (from + 3).to_string());
                json!({"payments": page, "next_cursor": next.unwrap_or_default()})
            }
            _ => arguments.clone(),
        }
    }
}

struct Tls(TcpListener, TlsAcceptor);

impl Listener for Tls {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (tcp, peer) = self.0.accept().await.unwrap();
            if let Ok(stream) = self.1.accept(tcp).await {
                return (stream, peer);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}
