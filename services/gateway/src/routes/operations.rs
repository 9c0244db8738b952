use std::sync::LazyLock;

use axum::response::Response;
use dyad_domain::calls::{CheckRegistry, GetFeatures};
use dyad_service::Problem;
use utoipa::openapi::OpenApi;

use super::Shared;
use crate::auth::Operator;

/// Check that the process is alive
#[utoipa::path(get, path = "/healthz", tag = "operations", security(()), responses((status = OK, body = str)))]
pub(super) async fn healthz() -> &'static str {
    "ok"
}

/// Check that decisions can be made
#[utoipa::path(get, path = "/readyz", tag = "operations", security(()), responses((status = OK, body = str)))]
pub(super) async fn readyz(gateway: Shared) -> Result<&'static str, Problem> {
    tokio::try_join!(
        gateway.database.check(),
        gateway.registry.call(&CheckRegistry {}),
        gateway.scoring.call(&GetFeatures {}),
    )?;
    Ok("ready")
}

/// Read Prometheus metrics
#[utoipa::path(get, path = "/metrics", tag = "operations", security(("operator_key" = [])), responses((status = OK, body = str)))]
pub(super) async fn metrics(_: Operator) -> Result<Response, Problem> {
    dyad_service::metrics()
}

/// Read this document
#[utoipa::path(get, path = "/openapi.json", tag = "operations", security(()), responses((status = OK, body = Object)))]
pub(super) async fn openapi_json() -> axum::Json<&'static OpenApi> {
    static DOCUMENT: LazyLock<OpenApi> = LazyLock::new(super::openapi);
    axum::Json(&DOCUMENT)
}
