use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use dyad_domain::{Adapter, AdapterId, EnvironmentName, Error, Result, TenantId};
use dyad_service::{Path, Problem, Query};
use dyad_store::Provenance;
use serde::Serialize;
use utoipa::ToSchema;

use super::Shared;
use super::paging::Paging;
use crate::Gateway;
use crate::auth::{READ, Reach, Tenant, Within};

#[derive(Serialize, ToSchema)]
pub(super) struct AdapterPage {
    adapters: Vec<Adapter>,
    /// Null on the last page.
    next_cursor: Option<AdapterId>,
}

/// List an environment's adapters, the newest first
#[utoipa::path(
    get, path = "/v1/environments/{name}/adapters", tag = "adapters",
    params(("name" = String, Path), Paging), responses((status = OK, body = AdapterPage)),
)]
pub(super) async fn list_adapters(
    gateway: Shared,
    Tenant(tenant): Tenant<READ>,
    Path(name): Path<EnvironmentName>,
    Query(paging): Query<Paging>,
) -> Result<axum::Json<AdapterPage>, Problem> {
    let ((mut tx, environment), limit) =
        (gateway.database.environment(tenant, &name).await?, paging.limit()?);
    let ids = tx.adapters_from(environment.id, paging.cursor()?, limit + 1).await?;
    let mut adapters = Vec::new();
    for &id in ids.iter().take(limit.into()) {
        adapters.extend(tx.adapter(id).await?.map(|found| found.describe()));
    }
    Ok(axum::Json(AdapterPage { adapters, next_cursor: ids.get(usize::from(limit)).copied() }))
}

/// Read an adapter
#[utoipa::path(
    get, path = "/v1/adapters/{id}", tag = "adapters",
    params(("id" = String, Path)), responses((status = OK, body = Adapter)),
)]
pub(super) async fn get_adapter(
    gateway: Shared,
    Within(tenant, reach): Within<READ>,
    Path(id): Path<String>,
) -> Result<axum::Json<Adapter>, Problem> {
    Ok(axum::Json(find(&gateway, tenant, reach, &id).await?.describe()))
}

/// Download an adapter
#[utoipa::path(
    get, path = "/v1/adapters/{id}/file", tag = "adapters", params(("id" = String, Path)),
    responses((status = OK, description = "A safetensors file", content_type = "application/octet-stream")),
)]
pub(super) async fn download_adapter(
    gateway: Shared,
    Within(tenant, reach): Within<READ>,
    Path(id): Path<String>,
) -> Result<Response, Problem> {
    let file = find(&gateway, tenant, reach, &id).await?.file;
    let headers = [
        (CONTENT_TYPE, "application/octet-stream".into()),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"{}.safetensors\"", file.id)),
    ];
    Ok((headers, gateway.blobs.get(tenant, file.digest).await?).into_response())
}

async fn find(gateway: &Gateway, tenant: TenantId, reach: Reach, id: &str) -> Result<Provenance> {
    let missing = || Error::missing("adapter");
    let (id, mut tx) = (id.parse().map_err(|_| missing())?, gateway.database.tenant(tenant).await?);
    if let Some(name) = reach.0 {
        let environment = tx.environment(&name).await?.ok_or_else(missing)?.id;
        tx.adapters_from(environment, Some(id), 1)
            .await?
            .pop()
            .filter(|own| *own == id)
            .ok_or_else(missing)?;
    }
    tx.adapter(id).await?.ok_or_else(missing)
}
