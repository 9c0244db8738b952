//! Sends spans to an OpenTelemetry collector, and carries a trace from service to service.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use axum::http::HeaderMap;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{Status, TraceContextExt, TracerProvider};
use opentelemetry_otlp::SpanExporter;
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::{Layer, Registry};

pub(crate) const PARENT_HEADER: &str = "traceparent";
const ENDPOINTS: [&str; 2] = ["OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"];

static EXPORTING: AtomicBool = AtomicBool::new(false);

pub(crate) struct Traces(SdkTracerProvider);

impl Traces {
    /// `None` unless a collector is named.
    pub(crate) fn from_environment(name: &'static str) -> Result<Option<Self>> {
        let is_set = |variable| std::env::var_os(variable).is_some_and(|value| !value.is_empty());
        if !ENDPOINTS.into_iter().any(is_set) {
            return Ok(None);
        }
        let exporter = SpanExporter::builder().with_http().build();
        let exporter = exporter.context("the OTEL_EXPORTER_OTLP_* variables are not valid")?;
        let mut resource = Resource::builder();
        if !is_set("OTEL_SERVICE_NAME") {
            resource = resource.with_service_name(name);
        }
        EXPORTING.store(true, Ordering::Relaxed);
        let provider = SdkTracerProvider::builder().with_resource(resource.build());
        Ok(Some(Self(provider.with_batch_exporter(exporter).build())))
    }

    /// Takes Dyad's own spans alone: nothing says what an event or a library's span may hold.
    pub(crate) fn layer(&self) -> impl Layer<Registry> + use<> {
        let own = filter_fn(|site| site.is_span() && site.target().starts_with("dyad"));
        let layer = tracing_opentelemetry::layer().with_tracer(self.0.tracer("dyad"));
        let layer = layer.with_location(false).with_threads(false).with_tracked_inactivity(false);
        layer.with_filter(own.with_max_level_hint(tracing::Level::INFO))
    }

    pub(crate) fn flush(self) {
        if let Err(error) = self.0.shutdown() {
            tracing::warn!(%error, "cannot send the last spans");
        }
    }
}

fn exporting() -> bool {
    EXPORTING.load(Ordering::Relaxed)
}

/// Names a request's span, and makes it part of the caller's trace if there is one.
pub(crate) fn adopt(span: &Span, route: &str, headers: &HeaderMap) {
    if !exporting() {
        return;
    }
    if let Some(Ok(parent)) = headers.get(PARENT_HEADER).map(|parent| parent.to_str()) {
        let fields = HashMap::from([(PARENT_HEADER.to_owned(), parent.to_owned())]);
        span.set_parent(TraceContextPropagator::new().extract(&fields)).ok();
    }
    span.context().span().update_name(route.to_owned());
}

/// Notes how a request was answered.
pub(crate) fn conclude(span: &Span, status: u16) {
    if exporting() {
        span.set_attribute("http.response.status_code", i64::from(status));
        if status >= 500 {
            span.set_status(Status::error(""));
        }
    }
}

/// What makes a callee's span a child of the present one.
pub(crate) fn parent_header() -> Option<String> {
    let context = exporting().then(|| Span::current().context())?;
    let mut fields = HashMap::new();
    TraceContextPropagator::new().inject_context(&context, &mut fields);
    fields.remove(PARENT_HEADER)
}
