//! Changes, by hand, of what decides in an environment.

use axum::Extension;
use dyad_domain::calls::{AdapterChange, ChangeAdapter, CopyEnvironment};
use dyad_domain::{
    AdapterId, EnvironmentName, EnvironmentSummary, JobSettings, TenantId, check_share,
};
use dyad_service::{Json, Path, Problem};
use serde::Deserialize;
use utoipa::ToSchema;

use super::Shared;
use crate::Gateway;
use crate::audit::Note;
use crate::auth::{Tenant, WRITE, Within};
use crate::headers::IdempotencyKey;

type Changed = Result<(Extension<Note>, axum::Json<EnvironmentSummary>), Problem>;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Promotion {
    /// Null for the untrained model.
    #[serde(deserialize_with = "Option::deserialize")]
    #[schema(required)]
    adapter: Option<AdapterId>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewCanary {
    adapter: AdapterId,
    #[schema(minimum = 0.01, maximum = 0.5, default = 0.5)]
    share: Option<f64>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CopyTarget {
    /// It is created if it is new. Otherwise it keeps its own decisions and feedback.
    to: EnvironmentName,
}

/// Promote an adapter, without the gate
#[utoipa::path(
    post, path = "/v1/environments/{name}/promote", tag = "adapters",
    params(("name" = String, Path), ("Idempotency-Key" = Option<String>, Header)),
    request_body = Promotion, responses((status = OK, body = EnvironmentSummary)),
)]
pub(super) async fn promote(
    gateway: Shared,
    Tenant(tenant): Tenant<WRITE>,
    Path(name): Path<EnvironmentName>,
    key: IdempotencyKey,
    Json(body): Json<Promotion>,
) -> Changed {
    apply(&gateway, tenant, name, key, AdapterChange::Promote(body.adapter)).await
}

/// Go back to what decided before the current adapter
#[utoipa::path(
    post, path = "/v1/environments/{name}/rollback", tag = "adapters",
    params(("name" = String, Path), ("Idempotency-Key" = Option<String>, Header)),
    responses((status = OK, body = EnvironmentSummary)),
)]
pub(super) async fn roll_back(
    gateway: Shared,
    Tenant(tenant): Tenant<WRITE>,
    Path(name): Path<EnvironmentName>,
    key: IdempotencyKey,
) -> Changed {
    apply(&gateway, tenant, name, key, AdapterChange::RollBack).await
}

/// Try an adapter on a share of live traffic
///
/// It takes the place of any other canary, and is promoted if it proves better.
#[utoipa::path(
    post, path = "/v1/environments/{name}/canary", tag = "adapters",
    params(("name" = String, Path), ("Idempotency-Key" = Option<String>, Header)),
    request_body = NewCanary, responses((status = OK, body = EnvironmentSummary)),
)]
pub(super) async fn start_canary(
    gateway: Shared,
    Tenant(tenant): Tenant<WRITE>,
    Path(name): Path<EnvironmentName>,
    key: IdempotencyKey,
    Json(NewCanary { adapter, share }): Json<NewCanary>,
) -> Changed {
    let share = share.unwrap_or(JobSettings::default().canary_share);
    check_share("share", share)?;
    apply(&gateway, tenant, name, key, AdapterChange::StartCanary { adapter, share }).await
}

/// Stop the canary, and any that waits for it
#[utoipa::path(
    delete, path = "/v1/environments/{name}/canary", tag = "adapters",
    params(("name" = String, Path)), responses((status = OK, body = EnvironmentSummary)),
)]
pub(super) async fn stop_canary(
    gateway: Shared,
    Tenant(tenant): Tenant<WRITE>,
    Path(name): Path<EnvironmentName>,
) -> Changed {
    apply(&gateway, tenant, name, IdempotencyKey(None), AdapterChange::StopCanary).await
}

/// Copy an environment's served version and adapter to another
#[utoipa::path(
    post, path = "/v1/environments/{name}/copy", tag = "environments",
    params(("name" = String, Path), ("Idempotency-Key" = Option<String>, Header)),
    request_body = CopyTarget, responses((status = OK, body = EnvironmentSummary)),
)]
pub(super) async fn copy_environment(
    gateway: Shared,
    Within(tenant, reach): Within<WRITE>,
    Path(name): Path<EnvironmentName>,
    key: IdempotencyKey,
    Json(CopyTarget { to }): Json<CopyTarget>,
) -> Changed {
    reach.check(Some(to.as_str()))?;
    let (once, note) = (key.once("copy", &(&name, &to)), Note(format!("to {to}")));
    let copy = gateway.registry.call(&CopyEnvironment { tenant, name, to, once }).await?;
    gateway.changes.notice(tenant);
    Ok((Extension(note), axum::Json(copy)))
}

async fn apply(
    gateway: &Gateway,
    tenant: TenantId,
    name: EnvironmentName,
    key: IdempotencyKey,
    change: AdapterChange,
) -> Changed {
    let once = key.once("adapter", &(&name, change));
    let changed = gateway.registry.call(&ChangeAdapter { tenant, name, change, once }).await?;
    gateway.changes.notice(tenant);
    let serves = changed.adapter.map_or("the untrained model".into(), String::from);
    Ok((Extension(Note(format!("serves {serves}"))), axum::Json(changed)))
}
