//! Serves the dashboard's files from the binary.

use axum::extract::Request;
use axum::http::header::{
    ACCEPT, CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY,
    X_CONTENT_TYPE_OPTIONS,
};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use rust_embed::Embed;

const POLICY: &str = "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; \
    base-uri 'none'; form-action 'self'; frame-ancestors 'none'";
const API: [&str; 6] = ["v1", "mcp", "healthz", "readyz", "metrics", "openapi.json"];

/// `cargo xtask setup` builds them.
#[derive(Embed)]
#[folder = "../../frontend/dist"]
#[allow_missing = true]
struct Files;

pub(crate) async fn serve(request: Request, api: Next) -> Response {
    match find(&request) {
        Some(response) => response,
        None => api.run(request).await,
    }
}

/// Any path that a browser asks for outside the API is one of the dashboard's pages.
fn find(request: &Request) -> Option<Response> {
    let path = request.uri().path().trim_start_matches('/');
    if !request.method().is_safe() || API.contains(&path.split('/').next()?) {
        return None;
    }
    let accepted = request.headers().get(ACCEPT).and_then(|types| types.to_str().ok());
    let wants_page = path.is_empty() || accepted.is_some_and(|types| types.contains("text/html"));
    // An asset's name has a digest of its content.
    let (file, caching) = match Files::get(path) {
        asset if path.starts_with("assets/") => (asset?, "max-age=31536000, immutable"),
        None if wants_page => (Files::get("index.html")?, "no-cache"),
        other => (other?, "no-cache"),
    };
    let headers = [
        (CONTENT_TYPE, file.metadata.mimetype()),
        (CACHE_CONTROL, caching),
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "no-referrer"),
    ];
    Some((headers, file.data).into_response())
}
