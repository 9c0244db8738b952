//! A tenant's view of itself: limits, settings, usage and the audit trail.

use axum::Extension;
use chrono::{TimeDelta, Utc};
use dyad_domain::{AuditEntry, AuditId, Error, Profile, Result, TenantId, TenantSettings, Usage};
use dyad_service::{Json, Problem, Query};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Shared;
use super::paging::{Paging, cut};
use crate::Gateway;
use crate::audit::Note;
use crate::auth::{ADMIN, READ, Tenant};

const MOST_DAYS: u16 = 1000;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Period {
    /// Today, and those before it.
    #[param(minimum = 1, maximum = 1000, default = 30)]
    days: Option<u16>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct AuditPage {
    entries: Vec<AuditEntry>,
    /// Null on the last page.
    next_cursor: Option<AuditId>,
}

/// Read your tenant's limits and settings
#[utoipa::path(get, path = "/v1/tenant", tag = "account", responses((status = OK, body = Profile)))]
pub(super) async fn get_own_tenant(
    gateway: Shared,
    Tenant(tenant): Tenant<READ>,
) -> Result<axum::Json<Profile>, Problem> {
    Ok(axum::Json(gateway.database.tenant(tenant).await?.profile().await?))
}

/// Choose what is kept of your decisions
///
/// A shorter retention deletes older decisions at once. Text that is stored already stays.
#[utoipa::path(
    put, path = "/v1/tenant/settings", tag = "account",
    request_body = TenantSettings, responses((status = OK, body = Profile)),
)]
pub(super) async fn set_settings(
    gateway: Shared,
    Tenant(tenant): Tenant<ADMIN>,
    Json(settings): Json<TenantSettings>,
) -> Result<(Extension<Note>, axum::Json<Profile>), Problem> {
    settings.check()?;
    let mut tx = gateway.database.tenant(tenant).await?;
    tx.set_settings(settings).await?;
    let profile = tx.profile().await?;
    gateway.commit_change(tx, tenant).await?;
    Ok((Note::of(&settings), axum::Json(profile)))
}

/// See what you have used, by day
#[utoipa::path(get, path = "/v1/usage", tag = "account", params(Period), responses((status = OK, body = Usage)))]
pub(super) async fn get_usage(
    gateway: Shared,
    Tenant(tenant): Tenant<READ>,
    Query(period): Query<Period>,
) -> Result<axum::Json<Usage>, Problem> {
    Ok(axum::Json(usage(&gateway, tenant, period).await?))
}

pub(super) async fn usage(gateway: &Gateway, tenant: TenantId, period: Period) -> Result<Usage> {
    let days = period.days.unwrap_or(30);
    if !(1..=MOST_DAYS).contains(&days) {
        return Err(Error::invalid("days", format!("`days` must be between 1 and {MOST_DAYS}.")));
    }
    let mut tx = gateway.database.tenant(tenant).await?;
    tx.profile().await?;
    tx.usage((Utc::now() - TimeDelta::days(i64::from(days) - 1)).date_naive()).await
}

/// Read the audit trail, the newest first
#[utoipa::path(get, path = "/v1/audit", tag = "account", params(Paging), responses((status = OK, body = AuditPage)))]
pub(super) async fn get_audit_trail(
    gateway: Shared,
    Tenant(tenant): Tenant<ADMIN>,
    Query(paging): Query<Paging>,
) -> Result<axum::Json<AuditPage>, Problem> {
    let (mut tx, limit) = (gateway.database.tenant(tenant).await?, paging.limit()?);
    let mut entries = tx.audit_before(paging.cursor()?, limit + 1).await?;
    let next_cursor = cut(&mut entries, limit).map(|last| last.id);
    Ok(axum::Json(AuditPage { entries, next_cursor }))
}
