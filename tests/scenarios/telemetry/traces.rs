//! Spans from real processes, at an OTLP/gRPC receiver.

use std::sync::{Arc, Mutex};

use opentelemetry_proto::tonic::{
    collector::trace::v1::{
        ExportTraceServiceRequest, ExportTraceServiceResponse,
        trace_service_server::{TraceService, TraceServiceServer},
    },
    common::v1::{KeyValue, any_value},
    trace::v1::{Span, span::SpanKind, status::StatusCode},
};
use tonic::transport::{Server, server::TcpIncoming};

use crate::harness::*;

const CLIENT_TRACE: u128 = 0x0123_4567_89ab_cdef_0123_4567_89ab_cdef;
const CLIENT_SPAN: u64 = 0xa1;

/// Holds each span with the name of its service.
#[derive(Clone, Default)]
pub struct Collector(Arc<Mutex<Vec<(String, Span)>>>);

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: tonic::Request<ExportTraceServiceRequest>,
    ) -> tonic::Result<tonic::Response<ExportTraceServiceResponse>> {
        for batch in request.into_inner().resource_spans {
            let service = text(&batch.resource.unwrap().attributes, "service.name").to_owned();
            let spans = batch.scope_spans.into_iter().flat_map(|scope| scope.spans);
            self.0.lock().unwrap().extend(spans.map(|span| (service.clone(), span)));
        }
        Ok(tonic::Response::new(ExportTraceServiceResponse::default()))
    }
}

impl Collector {
    /// Also gives its URL.
    pub fn start() -> (Self, String) {
        let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
        let url = format!("http://{}", incoming.local_addr().unwrap());
        let collector = Self::default();
        let service = TraceServiceServer::new(collector.clone());
        tokio::spawn(Server::builder().serve_with_incoming(service, incoming));
        (collector, url)
    }

    pub fn spans(&self) -> Vec<(String, Span)> {
        self.0.lock().unwrap().clone()
    }

    async fn child_of(&self, parent: &[u8]) -> (String, Span) {
        let child = async || self.spans().into_iter().find(|(_, s)| s.parent_span_id == parent);
        eventually("the span's child arrives", child).await
    }
}

fn text<'a>(attributes: &'a [KeyValue], key: &str) -> &'a str {
    let attribute = attributes.iter().find(|attribute| attribute.key == key);
    match attribute.and_then(|attribute| attribute.value.as_ref()?.value.as_ref()) {
        Some(any_value::Value::StringValue(text)) => text,
        other => panic!("{key} is {other:?}"),
    }
}

fn traceparent(sampled: bool) -> String {
    format!("00-{CLIENT_TRACE:032x}-{CLIENT_SPAN:016x}-{:02}", u8::from(sampled))
}

#[tokio::test]
async fn one_trace_runs_from_the_client_through_frontend_basket_and_catalog() {
    let (collector, url) = Collector::start();
    let otel = [("OTEL_EXPORTER_OTLP_ENDPOINT", &*url), ("OTEL_BSP_SCHEDULE_DELAY", "50")];
    let worker = async |name, arguments: &[&str]| {
        let environment = [otel[0], otel[1], ("OTEL_SERVICE_NAME", name)];
        Shop::start_with(&[&["--only", name], arguments].concat(), &environment).await
    };
    let catalog = worker("catalog", &[]).await;
    let address = catalog.address().to_string();
    let baskets = worker("basket", &["--catalog", &address, "--payments", &address]).await;
    let deployment = Deployment::builder().worker("basket", baskets.address());
    let deployment = deployment.env(otel[0].0, otel[0].1).env(otel[1].0, otel[1].1).start().await;

    let alice = deployment.client("alice");
    let basket = alice.create_basket().await;
    alice.add_item(&basket, "ABC").meta("traceparent", traceparent(true)).await.data();

    let mut parent = CLIENT_SPAN.to_be_bytes().to_vec();
    for expected in [
        ("cloakroom", "tools/call add_item"),
        ("basket", "shop.v1.Baskets/AddItem"),
        ("catalog", "shop.v1.Catalog/GetProduct"),
    ] {
        let (service, span) = collector.child_of(&parent).await;
        assert_eq!((&*service, &*span.name), expected);
        assert_eq!(span.trace_id, CLIENT_TRACE.to_be_bytes());
        assert_eq!(span.kind(), SpanKind::Server);
        parent = span.span_id;
    }
    let (_, ours) = collector.child_of(&CLIENT_SPAN.to_be_bytes()).await;
    assert_eq!(text(&ours.attributes, "mcp.method.name"), "tools/call");
    assert_eq!(text(&ours.attributes, "gen_ai.operation.name"), "execute_tool");
    assert_eq!(text(&ours.attributes, "gen_ai.tool.name"), "add_item");
}

#[tokio::test]
async fn only_sampled_calls_are_exported_by_exit_and_a_failure_shows_only_its_code() {
    let (collector, url) = Collector::start();
    let config = format!("telemetry: {{traces: {{endpoint: '{url}', sample_ratio: 0}}}}");
    let mut deployment = Deployment::builder().config(&config).start().await;
    let alice = deployment.client("alice");
    let basket = alice.create_basket().await;
    alice.add_item(&basket, "ABC").meta("traceparent", traceparent(false)).await;
    alice.add_item(&basket, "MARKER").header("traceparent", &traceparent(true)).await;
    deployment.frontends[0].terminate();
    deployment.frontends[0].process.wait().await;

    let (_, span) = collector.child_of(&CLIENT_SPAN.to_be_bytes()).await;
    assert_eq!(collector.spans().len(), 1);
    assert_eq!(span.status.as_ref().unwrap().code(), StatusCode::Error);
    assert_eq!(text(&span.attributes, "error.type"), "tool_error");
    assert_eq!(text(&span.attributes, "cloakroom.outcome"), "not_found");
    let all = format!("{span:?}");
    assert!(!all.contains("MARKER") && !all.contains(&basket));
}

#[tokio::test]
async fn an_absent_collector_costs_only_spans_and_they_are_counted() {
    let nobody = Port::reserve();
    let config = format!("telemetry: {{traces: {{endpoint: 'http://{}'}}}}", nobody.address());
    let builder = Deployment::builder().config(&config).env("OTEL_BSP_SCHEDULE_DELAY", 50);
    let deployment = builder.start().await;
    deployment.client("alice").create_basket().await;
    eventually("the span is counted as lost", async || {
        let (_, metrics) = deployment.frontends[0].admin("/metrics").await;
        metrics.contains("cloakroom_spans_lost_total 1\n").then_some(())
    })
    .await;
}
