use axum::http::StatusCode;
use dyad_domain::calls::{CreateKey, ListKeys, RevokeKey};
use dyad_domain::{ApiKey, Error, ErrorKind, Fingerprint, KeyId, generate_key};
use dyad_service::{Json, Path, Problem};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Shared;
use crate::auth::{Member, Tenant};
use crate::headers::IdempotencyKey;

#[derive(Serialize, ToSchema)]
pub(super) struct KeyList {
    keys: Vec<ListedKey>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct ListedKey {
    #[serde(flatten)]
    key: ApiKey,
    /// This request was made with it.
    current: bool,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewKey {
    name: String,
}

#[derive(Serialize, ToSchema)]
pub(super) struct CreatedKey {
    id: KeyId,
    name: String,
    /// Shown once. Only its hash is stored, so a replay has null here.
    api_key: Option<String>,
}

/// List the API keys, the oldest first
#[utoipa::path(get, path = "/v1/keys", tag = "keys", responses((status = OK, body = KeyList)))]
pub(super) async fn list_keys(
    gateway: Shared,
    Member { holder, .. }: Member,
) -> Result<axum::Json<KeyList>, Problem> {
    let keys = gateway.registry.call(&ListKeys { tenant: holder.tenant }).await?;
    let keys = keys.into_iter().map(|key| ListedKey { current: key.id == holder.key, key });
    Ok(axum::Json(KeyList { keys: keys.collect() }))
}

/// Create an API key
#[utoipa::path(
    post, path = "/v1/keys", tag = "keys", params(("Idempotency-Key" = Option<String>, Header)),
    request_body = NewKey, responses((status = OK, body = CreatedKey)),
)]
pub(super) async fn create_key(
    gateway: Shared,
    Tenant(tenant): Tenant,
    IdempotencyKey(idempotency_key): IdempotencyKey,
    Json(NewKey { name }): Json<NewKey>,
) -> Result<axum::Json<CreatedKey>, Problem> {
    let id = idempotency_key.map_or_else(KeyId::generate, |key| KeyId::derive(&(tenant, key)));
    let key = generate_key();
    let call = CreateKey { tenant, id, name: name.clone(), key: Fingerprint::of(&key) };
    let created = gateway.registry.call(&call).await?;
    Ok(axum::Json(CreatedKey { id, name, api_key: created.then(|| key.expose_secret().into()) }))
}

/// Revoke an API key
///
/// It stops working within 5 seconds, and so do the sessions that it began.
#[utoipa::path(
    delete, path = "/v1/keys/{id}", tag = "keys",
    params(("id" = String, Path)), responses((status = NO_CONTENT)),
)]
pub(super) async fn revoke_key(
    gateway: Shared,
    Tenant(tenant): Tenant,
    Path(id): Path<String>,
) -> Result<StatusCode, Problem> {
    let id =
        id.parse().map_err(|_| Error::new(ErrorKind::NotFound, "There is no key with this id."))?;
    gateway.registry.call(&RevokeKey { tenant, id }).await?;
    gateway.changes.notice(tenant);
    Ok(StatusCode::NO_CONTENT)
}
