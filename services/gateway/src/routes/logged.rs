//! One decision in the log.

use axum::http::StatusCode;
use dyad_domain::{DecisionId, Error, LoggedDecision, Result, TenantId};
use dyad_service::{Path, Problem};

use super::Shared;
use crate::Gateway;
use crate::auth::{READ, Reach, WRITE, Within};
use crate::neighbours::Neighbours;

/// Read a decision from the log
#[utoipa::path(
    get, path = "/v1/decisions/{id}", tag = "decisions",
    params(("id" = String, Path)), responses((status = OK, body = LoggedDecision)),
)]
pub(super) async fn get_decision(
    gateway: Shared,
    Within(tenant, reach): Within<READ>,
    Path(id): Path<String>,
) -> Result<axum::Json<LoggedDecision>, Problem> {
    Ok(axum::Json(logged(&gateway, tenant, &reach, &id).await?))
}

/// Delete a decision, with its feedback and its state's vectors
///
/// Adapters that learned from it stay as they are.
#[utoipa::path(
    delete, path = "/v1/decisions/{id}", tag = "decisions",
    params(("id" = String, Path)), responses((status = NO_CONTENT)),
)]
pub(super) async fn delete_decision(
    gateway: Shared,
    Within(tenant, reach): Within<WRITE>,
    Path(id): Path<String>,
) -> Result<StatusCode, Problem> {
    let id = logged(&gateway, tenant, &reach, &id).await?.decision.id;
    let mut tx = gateway.database.tenant(tenant).await?;
    tx.delete_decision(id).await?;
    tx.commit().await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Find the labelled states that are most like a decision's
#[utoipa::path(
    get, path = "/v1/decisions/{id}/neighbours", tag = "decisions",
    params(("id" = String, Path)), responses((status = OK, body = Neighbours)),
)]
pub(super) async fn get_neighbours(
    gateway: Shared,
    Within(tenant, reach): Within<READ>,
    Path(id): Path<String>,
) -> Result<axum::Json<Neighbours>, Problem> {
    let decision = logged(&gateway, tenant, &reach, &id).await?;
    Ok(axum::Json(gateway.0.neighbours(tenant, decision).await?))
}

async fn logged(
    gateway: &Gateway,
    tenant: TenantId,
    reach: &Reach,
    id: &str,
) -> Result<LoggedDecision> {
    let id: DecisionId = id.parse().map_err(|_| Error::missing("decision"))?;
    let found = gateway.database.tenant(tenant).await?.decision(id).await?;
    found
        .filter(|own| reach.includes(own.environment.as_deref()))
        .ok_or_else(|| Error::missing("decision"))
}
