use axum::http::header::ETAG;
use axum::response::{IntoResponse, Response};
use dyad_domain::calls::{GetEnvironment, GetVersion, ListEnvironments, PutEnvironment};
use dyad_domain::limits::DEFINITION_BODY_BYTES;
use dyad_domain::{
    DefinitionSpec, Environment, EnvironmentName, EnvironmentSummary, TenantId, Version,
};
use dyad_service::{Json, Path, Problem, Query};
use serde::Serialize;
use utoipa::ToSchema;

use super::Shared;
use super::paging::{Paging, cut};
use crate::Gateway;
use crate::auth::Tenant;
use crate::headers::IfMatch;

#[derive(Serialize, ToSchema)]
pub(super) struct EnvironmentPage {
    environments: Vec<EnvironmentSummary>,
    /// Null on the last page.
    next_cursor: Option<String>,
}

/// Create or edit an environment
///
/// The previous version goes on deciding until the new one is encoded. The same definition again
/// makes no new version.
#[utoipa::path(
    put, path = "/v1/environments/{name}", tag = "environments",
    params(("name" = String, Path), ("If-Match" = Option<String>, Header, description = "The `ETag` that the edit is based on")),
    request_body = DefinitionSpec, responses((status = OK, body = Environment)),
)]
pub(super) async fn put_environment(
    gateway: Shared,
    Tenant(tenant): Tenant,
    Path(name): Path<EnvironmentName>,
    IfMatch(expect): IfMatch,
    Json(spec): Json<DefinitionSpec, DEFINITION_BODY_BYTES>,
) -> Result<Response, Problem> {
    let environment = gateway.registry.call(&PutEnvironment { tenant, name, spec, expect }).await?;
    present(&gateway, tenant, environment).await
}

/// Read an environment
#[utoipa::path(
    get, path = "/v1/environments/{name}", tag = "environments",
    params(("name" = String, Path)), responses((status = OK, body = Environment)),
)]
pub(super) async fn get_environment(
    gateway: Shared,
    Tenant(tenant): Tenant,
    Path(name): Path<EnvironmentName>,
) -> Result<Response, Problem> {
    present(&gateway, tenant, gateway.registry.call(&GetEnvironment { tenant, name }).await?).await
}

async fn present(
    gateway: &Gateway,
    tenant: TenantId,
    environment: Environment,
) -> Result<Response, Problem> {
    gateway.catalogue.forget(tenant, &environment.summary.name).await;
    Ok(([(ETAG, format!("\"{}\"", environment.summary.version))], axum::Json(environment))
        .into_response())
}

/// List environments by name
#[utoipa::path(
    get, path = "/v1/environments", tag = "environments",
    params(Paging), responses((status = OK, body = EnvironmentPage)),
)]
pub(super) async fn list_environments(
    gateway: Shared,
    Tenant(tenant): Tenant,
    Query(paging): Query<Paging>,
) -> Result<axum::Json<EnvironmentPage>, Problem> {
    let limit = paging.limit()?;
    let call = ListEnvironments { tenant, after: paging.cursor()?, limit: limit + 1 };
    let mut environments = gateway.registry.call(&call).await?;
    let next_cursor = cut(&mut environments, limit).map(|last| last.name.to_string());
    Ok(axum::Json(EnvironmentPage { environments, next_cursor }))
}

/// Read a version of an environment
#[utoipa::path(
    get, path = "/v1/environments/{name}/versions/{version}", tag = "environments",
    params(("name" = String, Path), ("version" = i32, Path)), responses((status = OK, body = Version)),
)]
pub(super) async fn get_version(
    gateway: Shared,
    Tenant(tenant): Tenant,
    Path((name, version)): Path<(EnvironmentName, i32)>,
) -> Result<axum::Json<Version>, Problem> {
    Ok(axum::Json(gateway.registry.call(&GetVersion { tenant, name, version }).await?))
}
