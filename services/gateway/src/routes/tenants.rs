use dyad_domain::calls::CreateTenant;
use dyad_domain::{Fingerprint, TenantId, generate_key};
use dyad_service::{Json, Problem};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Shared;
use crate::auth::Operator;
use crate::headers::IdempotencyKey;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewTenant {
    name: String,
}

#[derive(Serialize, ToSchema)]
pub(super) struct CreatedTenant {
    id: TenantId,
    name: String,
    /// Shown once. Only its hash is stored, so a replay has null here.
    api_key: Option<String>,
}

/// Create a tenant
#[utoipa::path(
    post, path = "/v1/tenants", tag = "tenants", security(("operator_key" = [])),
    params(("Idempotency-Key" = Option<String>, Header)),
    request_body = NewTenant, responses((status = OK, body = CreatedTenant)),
)]
pub(super) async fn create_tenant(
    gateway: Shared,
    _: Operator,
    IdempotencyKey(idempotency_key): IdempotencyKey,
    Json(NewTenant { name }): Json<NewTenant>,
) -> Result<axum::Json<CreatedTenant>, Problem> {
    let id = idempotency_key
        .map_or_else(TenantId::generate, |key| TenantId::derive(&("idempotency key", key)));
    let key = generate_key();
    let call = CreateTenant {
        tenant: id,
        name: name.clone(),
        key: Fingerprint::of(&key),
        always_add_key: false,
    };
    let created = gateway.registry.call(&call).await?;
    Ok(axum::Json(CreatedTenant { id, name, api_key: created.then(|| key.expose_secret().into()) }))
}
