use std::sync::LazyLock;

use dyad_service::Problem;
use utoipa::openapi::OpenApi;

/// Check that the process is alive
#[utoipa::path(get, path = "/healthz", tag = "operations", security(()), responses((status = OK, body = str)))]
pub(super) async fn healthz() -> &'static str {
    "ok"
}

/// Check that decisions can be made
#[utoipa::path(get, path = "/readyz", tag = "operations", security(()), responses((status = OK, body = str)))]
pub(super) async fn readyz() -> Result<&'static str, Problem> {
    Ok(dyad_service::readiness().await?)
}

/// Read this document
#[utoipa::path(get, path = "/openapi.json", tag = "operations", security(()), responses((status = OK, body = Object)))]
pub(super) async fn openapi_json() -> axum::Json<&'static OpenApi> {
    static DOCUMENT: LazyLock<OpenApi> = LazyLock::new(super::openapi);
    axum::Json(&DOCUMENT)
}
