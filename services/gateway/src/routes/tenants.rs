//! The operator's routes.

use axum::Extension;
use axum::http::StatusCode;
use dyad_domain::calls::DeleteTenant;
use dyad_domain::limits::check_name;
use dyad_domain::{
    Error, ErrorKind, Fingerprint, KeyId, Limits, NewKey, Profile, Result, TenantId, Usage,
    generate_key,
};
use dyad_service::{Json, Problem, Query};
use dyad_store::{Bearer, Database};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::account::{Period, usage};
use super::keys::{Created, CreatedKey, issue};
use super::paging::{Paging, cut};
use super::{Shared, deletion_status};
use crate::audit::{self, Note};
use crate::auth::{Operator, OperatorOf, SignInLink, operator};
use crate::headers::IdempotencyKey;

const FIRST_KEY: &str = "First key";

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewTenant {
    name: String,
    limits: Option<Limits>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct CreatedTenant {
    id: TenantId,
    name: String,
    /// Shown once. Only its hash is stored, so a replay has null here.
    api_key: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct TenantPage {
    tenants: Vec<Profile>,
    /// Null on the last page.
    next_cursor: Option<TenantId>,
}

/// For `dyad up`: gives its tenant this key, unless the tenant was deleted or the key revoked. A new
/// tenant also gets a sign-in link.
pub async fn ensure_first_tenant(
    database: &Database,
    key: &SecretString,
) -> Result<Option<SignInLink>> {
    // Always the same tenant, so deleting a lost credentials file gives new keys to the same data.
    let (mut tx, id) =
        (database.tenant(TenantId::derive("first tenant")).await?, KeyId::generate());
    let (created, mut link) = (tx.create_tenant("default", Limits::default()).await?, None);
    match tx.profile().await {
        Err(error) if error.kind == ErrorKind::NotFound => return Ok(None),
        profile => profile?,
    };
    tx.add_key(id, &NewKey::named(FIRST_KEY), &Fingerprint::of(key)).await?;
    if created {
        link = Some(SignInLink::create(&mut tx, Bearer::Key(id)).await?);
    }
    tx.commit().await.map(|()| link)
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
    Json(NewTenant { name, limits }): Json<NewTenant>,
) -> Result<axum::Json<CreatedTenant>, Problem> {
    check_name("name", &name)?;
    let id = idempotency_key
        .map_or_else(TenantId::generate, |key| TenantId::derive(&("idempotency key", key)));
    let mut tx = gateway.database.tenant(id).await?;
    if !tx.create_tenant(&name, limits.unwrap_or_default()).await? {
        return match tx.profile().await {
            Ok(earlier)
                if earlier.name == name && limits.is_none_or(|own| own == earlier.limits) =>
            {
                Ok(axum::Json(CreatedTenant { id, name, api_key: None }))
            }
            Err(error) if error.kind != ErrorKind::NotFound => Err(error.into()),
            _ => Err(Error::idempotency_key_reused().into()),
        };
    }
    let (key, mut entry) =
        (generate_key(), audit::entry(operator(), "create_tenant", "/v1/tenants"));
    tx.add_key(KeyId::generate(), &NewKey::named(FIRST_KEY), &Fingerprint::of(&key)).await?;
    entry.status = Some(200);
    tx.add_audit_entry(&entry).await?;
    tx.commit().await?;
    Ok(axum::Json(CreatedTenant { id, name, api_key: Some(key.expose_secret().into()) }))
}

/// List the tenants
#[utoipa::path(
    get, path = "/v1/tenants", tag = "tenants", security(("operator_key" = [])),
    params(Paging), responses((status = OK, body = TenantPage)),
)]
pub(super) async fn list_tenants(
    gateway: Shared,
    _: Operator,
    Query(paging): Query<Paging>,
) -> Result<axum::Json<TenantPage>, Problem> {
    let limit = paging.limit()?;
    let mut tenants = gateway.database.tenants_after(paging.cursor()?, limit + 1).await?;
    let next_cursor = cut(&mut tenants, limit).map(|last| last.id);
    Ok(axum::Json(TenantPage { tenants, next_cursor }))
}

/// Read a tenant
#[utoipa::path(
    get, path = "/v1/tenants/{id}", tag = "tenants", security(("operator_key" = [])),
    params(("id" = String, Path)), responses((status = OK, body = Profile)),
)]
pub(super) async fn get_tenant(
    gateway: Shared,
    OperatorOf(tenant): OperatorOf,
) -> Result<axum::Json<Profile>, Problem> {
    Ok(axum::Json(gateway.database.tenant(tenant).await?.profile().await?))
}

/// Set a tenant's limits
#[utoipa::path(
    put, path = "/v1/tenants/{id}/limits", tag = "tenants", security(("operator_key" = [])),
    params(("id" = String, Path)), request_body = Option<Limits>, responses((status = OK, body = Profile)),
)]
pub(super) async fn set_limits(
    gateway: Shared,
    OperatorOf(tenant): OperatorOf,
    Json(limits): Json<Limits>,
) -> Result<(Extension<Note>, axum::Json<Profile>), Problem> {
    let mut tx = gateway.database.tenant(tenant).await?;
    tx.set_limits(limits).await?;
    let profile = tx.profile().await?;
    gateway.commit_change(tx, tenant).await?;
    Ok((Note::of(&limits), axum::Json(profile)))
}

/// See what a tenant has used
#[utoipa::path(
    get, path = "/v1/tenants/{id}/usage", tag = "tenants", security(("operator_key" = [])),
    params(("id" = String, Path), Period), responses((status = OK, body = Usage)),
)]
pub(super) async fn get_tenant_usage(
    gateway: Shared,
    OperatorOf(tenant): OperatorOf,
    Query(period): Query<Period>,
) -> Result<axum::Json<Usage>, Problem> {
    Ok(axum::Json(usage(&gateway, tenant, period).await?))
}

/// Give a tenant that has lost its keys a new one
#[utoipa::path(
    post, path = "/v1/tenants/{id}/keys", tag = "tenants", security(("operator_key" = [])),
    params(("id" = String, Path), ("Idempotency-Key" = Option<String>, Header)),
    request_body = NewKey, responses((status = OK, body = CreatedKey)),
)]
pub(super) async fn create_tenant_key(
    gateway: Shared,
    OperatorOf(tenant): OperatorOf,
    key: IdempotencyKey,
    Json(new): Json<NewKey>,
) -> Result<Created, Problem> {
    Ok(issue(&gateway, tenant, key.once("operator's key", &new), async |_| Ok(new)).await?)
}

/// Delete a tenant and all that it has
#[utoipa::path(
    delete, path = "/v1/tenants/{id}", tag = "tenants", security(("operator_key" = [])),
    params(("id" = String, Path)),
    responses(
        (status = NO_CONTENT, description = "All is gone"),
        (status = ACCEPTED, description = "Nobody can get in, and the rest goes in the background"),
    ),
)]
pub(super) async fn delete_tenant(
    gateway: Shared,
    OperatorOf(tenant): OperatorOf,
) -> Result<StatusCode, Problem> {
    let gone = gateway.registry.call(&DeleteTenant { tenant }).await?;
    gateway.changes.notice(tenant);
    Ok(deletion_status(gone))
}
