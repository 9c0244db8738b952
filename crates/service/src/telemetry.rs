//! Request ids, spans and metrics. None of them holds a tenant's text or names.

use std::sync::LazyLock;
use std::time::Instant;

use axum::Router;
use axum::extract::{MatchedPath, Request};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use dyad_domain::{Error, ErrorKind};
use prometheus::{HistogramVec, TextEncoder, exponential_buckets, register_histogram_vec};
use tower_http::catch_panic::CatchPanicLayer;
use tracing::{Instrument, Span};
use uuid::Uuid;

use crate::{Problem, traces};

pub const REQUEST_ID_HEADER: &str = "x-request-id";
/// These are asked all the time, and would fill a collector with traces of nothing.
const POLLED: [&str; 5] =
    ["/calls/GetWritten", "/healthz", "/readyz", "/calls/CheckRegistry", "/calls/GetBackbones"];

tokio::task_local! {
    static REQUEST_ID: Uuid;
}

static REQUEST_SECONDS: LazyLock<HistogramVec> = LazyLock::new(|| {
    let buckets = exponential_buckets(0.0005, 2.0, 17).expect("valid buckets");
    let labels = ["service", "route", "status"];
    register_histogram_vec!("dyad_request_seconds", "Time to answer a request", &labels, buckets)
        .expect("a new metric")
});

/// The id of the request being served, or a new one for background work.
pub fn current_request_id() -> Uuid {
    REQUEST_ID.try_get().unwrap_or_else(|_| Uuid::now_v7())
}

/// This process's metrics, in Prometheus's text format.
pub(crate) async fn metrics() -> Result<Response, Problem> {
    crate::health::measure().await;
    let text =
        TextEncoder::new().encode_to_string(&prometheus::gather()).map_err(Error::internal)?;
    Ok(([("content-type", prometheus::TEXT_FORMAT)], text).into_response())
}

/// Traces and times every request, and makes every failure a problem document.
pub fn observed(router: Router, service: &'static str) -> Router {
    let refuse = |kind, detail| move || async move { Problem(Error::new(kind, detail)) };
    let on_panic =
        |_| Problem(Error::internal(anyhow::anyhow!("a handler panicked"))).into_response();
    router
        .fallback(refuse(
            ErrorKind::NotFound,
            "There is no such route. `/openapi.json` lists them.",
        ))
        .method_not_allowed_fallback(refuse(
            ErrorKind::MethodNotAllowed,
            "This route does not take that method.",
        ))
        .layer(CatchPanicLayer::custom(on_panic))
        .layer(middleware::from_fn(move |request, next| observe(service, request, next)))
}

async fn observe(service: &'static str, request: Request, next: Next) -> Response {
    let start = Instant::now();
    let given = request
        .headers()
        .get(REQUEST_ID_HEADER)
        .and_then(|id| Uuid::try_parse_ascii(id.as_bytes()).ok());
    let id = given.unwrap_or_else(Uuid::now_v7);
    let matched = request.extensions().get::<MatchedPath>().cloned();
    let route = matched.as_ref().map_or("unmatched", MatchedPath::as_str);
    let span = if POLLED.contains(&route) {
        Span::none()
    } else {
        tracing::info_span!("request", service, %id, method = %request.method(), route)
    };
    traces::adopt(&span, route, request.headers());

    let response = REQUEST_ID.scope(id, next.run(request)).instrument(span.clone()).await;
    let (status, seconds) = (response.status(), start.elapsed().as_secs_f64());
    REQUEST_SECONDS.with_label_values(&[service, route, status.as_str()]).observe(seconds);
    traces::conclude(&span, status.as_u16());
    tracing::debug!(parent: &span, status = status.as_u16(), seconds, "answered");
    if response.headers().contains_key(REQUEST_ID_HEADER) {
        return response;
    }
    ([(REQUEST_ID_HEADER, id.to_string())], response).into_response()
}
