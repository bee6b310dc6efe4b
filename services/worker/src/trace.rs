//! One server span per call, exported over OTLP. With no exporter the trace passes through as it is.

use std::env;

use http::{HeaderMap, HeaderValue, Request};
use opentelemetry::{
    KeyValue,
    propagation::{Extractor, TextMapPropagator},
    trace::{Span as _, SpanKind, Status, Tracer as _, TracerProvider},
};
use opentelemetry_otlp::{ExporterBuildError, SpanExporter};
use opentelemetry_sdk::{
    propagation::TraceContextPropagator,
    trace::{SdkTracer, SdkTracerProvider},
};
use tonic::Code;

pub(crate) struct Tracer {
    provider: SdkTracerProvider,
    tracer: SdkTracer,
}

impl Tracer {
    /// The standard `OTEL_*` variables configure it.
    pub fn from_environment() -> Result<Option<Self>, ExporterBuildError> {
        let endpoints = ["OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"];
        if endpoints.iter().all(|name| env::var_os(name).is_none_or(|value| value.is_empty())) {
            return Ok(None);
        }
        let exporter = SpanExporter::builder().with_tonic().build()?;
        let provider = SdkTracerProvider::builder().with_batch_exporter(exporter).build();
        Ok(Some(Self { tracer: provider.tracer("cloakroom-worker"), provider }))
    }

    /// Also rewrites the request's `traceparent`, so that the next hop is this span's child.
    pub fn start<B>(&self, request: &mut Request<B>) -> Span {
        let parent = TraceContextPropagator::new().extract(&Headers(request.headers()));
        let method = request.uri().path().trim_start_matches('/').to_owned();
        let attributes =
            [KeyValue::new("rpc.system.name", "grpc"), KeyValue::new("rpc.method", method.clone())];
        let builder = self.tracer.span_builder(method).with_kind(SpanKind::Server);
        let span = builder.with_attributes(attributes).start_with_context(&self.tracer, &parent);

        let ids = span.span_context();
        let header = format!("00-{}-{}-{:02x}", ids.trace_id(), ids.span_id(), ids.trace_flags());
        if let Ok(header) = HeaderValue::try_from(header) {
            request.headers_mut().insert("traceparent", header);
        }
        Span { span, code: Code::Cancelled }
    }

    /// Sends the spans that are still queued.
    pub async fn flush(&self) {
        let provider = self.provider.clone();
        if let Ok(Err(error)) = tokio::task::spawn_blocking(move || provider.shutdown()).await {
            tracing::warn!(%error, "the last spans were not exported");
        }
    }
}

/// Ends when dropped. It holds the status code and never the message, which may quote arguments.
pub(crate) struct Span {
    span: opentelemetry_sdk::trace::Span,
    /// A call that ends with no status was cancelled.
    code: Code,
}

impl Span {
    pub fn note_status(&mut self, headers: &HeaderMap) {
        if let Some(code) = headers.get("grpc-status") {
            self.code = Code::from_bytes(code.as_bytes());
        }
    }
}

impl Drop for Span {
    fn drop(&mut self) {
        self.span.set_attribute(KeyValue::new("rpc.grpc.status_code", self.code as i64));
        if self.code != Code::Ok {
            self.span.set_status(Status::error(self.code.description()));
        }
    }
}

struct Headers<'a>(&'a HeaderMap);

impl Extractor for Headers<'_> {
    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name)?.to_str().ok()
    }

    fn keys(&self) -> Vec<&str> {
        self.0.keys().map(|name| name.as_str()).collect()
    }
}
