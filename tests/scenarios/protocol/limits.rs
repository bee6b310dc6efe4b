//! Past a limit, the refusal is quick, says which setting it is, and costs nothing.

use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::timeout,
};

use super::lab::Lab;
use crate::harness::*;

/// Sends `bytes` and nothing more, and gives all that comes back before the server hangs up.
async fn stall(frontend: &frontend::Frontend, bytes: &[u8]) -> String {
    let mut stream = TcpStream::connect(frontend.address()).await.unwrap();
    stream.write_all(bytes).await.unwrap();
    let mut heard = Vec::new();
    // A reset is a way of hanging up too.
    let _ = timeout(PATIENCE, stream.read_to_end(&mut heard)).await.expect("still connected");
    String::from_utf8_lossy(&heard).into()
}

#[tokio::test]
async fn calls_and_listeners_past_capacity_are_refused_until_there_is_room() {
    let lab = Lab::start();
    let d = lab.deployment().config("http: { max_calls: 2, max_streams: 1 }").start().await;
    let alice = d.client("alice");
    let listen = || alice.request("subscriptions/listen", json!({"notifications": {}}));
    let held = [(); 2].map(|()| tokio::spawn(alice.call("wait", json!({})).send()));
    lab.worker.called("Wait", 2).await;
    let listener = listen().events().await;

    let shed = alice.call("echo", json!({})).await;
    assert_eq!(shed.outcome(), "unavailable");
    assert_eq!(
        (&shed.error()["retryable"], &shed.error()["retryAfterMs"]),
        (&json!(true), &json!(1000))
    );
    assert!(shed.text().contains("http.max_calls"));
    assert_eq!(lab.worker.count("Echo"), 0);
    let refused = listen().await;
    assert_eq!((refused.status, refused.header("retry-after")), (503, Some("1")));
    assert!(!alice.tools().await.is_empty(), "lists need no room");

    lab.gate.open();
    for call in held {
        assert_eq!(call.await.unwrap().outcome(), "ok");
    }
    assert_eq!(alice.call("echo", json!({})).await.outcome(), "ok");
    drop(listener);
    let admitted = async || (listen().post().await.unwrap().status() == 200).then_some(());
    eventually("the listener's room is free", admitted).await;
}

#[tokio::test]
async fn one_principal_cannot_take_all_the_room() {
    let lab = Lab::start();
    let d = lab.deployment().config("http: { max_calls: 4 }").start().await;
    let (alice, bob) = (d.client("alice"), d.client("bob"));
    let _held = [(); 3].map(|()| tokio::spawn(alice.call("wait", json!({})).try_send()));
    lab.worker.called("Wait", 3).await;

    assert_eq!(alice.call("echo", json!({})).await.outcome(), "unavailable");
    assert_eq!(bob.call("echo", json!({})).await.outcome(), "ok");
}

#[tokio::test]
async fn a_message_of_too_many_values_is_refused_and_text_that_looks_like_one_is_not() {
    let lab = Lab::start();
    let d = lab.deployment().start().await;
    let echo = |text: &str| d.client("alice").call("echo", json!({"text": text}));
    let values = format!("[{}0]", "0,".repeat(500_000));

    let refused = echo("x").raw(echo("x").body.to_string().replace("\"x\"", &values)).await;

    assert_eq!((refused.rpc_code(), &refused.body["id"]), (-32602, &json!(1)));
    assert!(refused.body.to_string().contains("500000 JSON values"));
    assert_eq!(echo(&format!("\"{values}")).await.outcome(), "ok");
}

#[tokio::test]
async fn what_is_too_large_or_too_deep_is_refused() {
    let lab = Lab::start();
    let d = lab.deployment().config("limits: { request_bytes: 200000 }").start().await;
    let alice = d.client("alice");
    let echo = |length| alice.call("echo", json!({"text": "x".repeat(length)}));

    let large = echo(5_000_000).await;
    assert_eq!(large.status, 413);
    assert!(large.body.to_string().contains("limits.request_bytes"));

    assert_eq!(echo(5_000_000).without_header("authorization").await.status, 401);

    let endless = (0..30).map(|_| Ok::<_, std::io::Error>(vec![b' '; 10_000]));
    let chunked = reqwest::Body::wrap_stream(futures_util::stream::iter(endless));
    let chunked = client::http().post(d.url()).headers(echo(0).headers).body(chunked);
    assert_eq!(chunked.send().await.unwrap().status(), 413);

    let nested = format!("{}{}", "[".repeat(50_000), "]".repeat(50_000));
    let deep = echo(1).body.to_string().replace("\"x\"", &nested);
    let deep = echo(1).raw(deep).await;
    assert_eq!((deep.status, deep.rpc_code()), (400, -32602));

    let headers = format!("POST /mcp HTTP/1.1\r\nx: {}", "x".repeat(64 * 1024));
    assert!(
        stall(&d.frontends[0], &headers.as_bytes()[..64 * 1024]).await.starts_with("HTTP/1.1 431")
    );

    assert_eq!(lab.worker.count("Echo"), 0);
    for _ in 0..10 {
        assert_eq!(echo(199_000).await.string("text"), "199000", "the memory is given back");
    }
}

#[tokio::test]
async fn connections_that_stall_are_closed() {
    let lab = Lab::start();
    let settings = "http: { idle_timeout: 400ms, transfer_timeout: 400ms }";
    let d = lab.deployment().config(settings).start().await;
    let frontend = &d.frontends[0];
    let half_a_body = format!(
        "POST /mcp HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {}\r\n\
         content-type: application/json\r\ncontent-length: 100\r\n\r\n{{",
        d.token("alice", "read")
    );

    let slow_body = async || {
        let heard = stall(frontend, half_a_body.as_bytes()).await;
        // On a busy machine, even the headers may come too late.
        heard.contains("http.transfer_timeout").then_some(heard)
    };
    let (slow_body, ..) = tokio::join!(
        eventually("a slow body is refused", slow_body),
        stall(frontend, b""),
        stall(frontend, b"POST /mcp HTTP/1.1\r\nhost:"),
        stall(frontend, b"GET /nowhere HTTP/1.1\r\nhost: localhost\r\n\r\n"),
        stall(frontend, b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"),
    );
    assert!(slow_body.starts_with("HTTP/1.1 408"));
}

#[tokio::test]
async fn a_connection_past_the_limit_is_told_to_come_back() {
    let lab = Lab::start();
    let d = lab.deployment().config("http: { max_connections: 1 }").start().await;
    let first = TcpStream::connect(d.frontends[0].address()).await.unwrap();

    let second = stall(&d.frontends[0], b"").await;

    assert!(second.starts_with("HTTP/1.1 503") && second.ends_with("http.max_connections"));
    assert_eq!(d.frontends[0].admin("/healthz").await.0, 200);
    drop(first);
    let list = d.client("alice").request("tools/list", json!({}));
    let served = async || list.clone().try_send().await.ok().filter(|reply| reply.status == 200);
    eventually("there is room again", served).await;
}
