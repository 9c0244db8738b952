use axum::Extension;
use axum::http::StatusCode;
use axum::http::header::ETAG;
use axum::response::{IntoResponse, Response};
use dyad_domain::calls::{
    DeleteEnvironment, FindAlike, GetEnvironment, GetVersion, ListEnvironments, PutEnvironment,
};
use dyad_domain::limits::{DEFINITION_BODY_BYTES, TRAINED_ACTIONS};
use dyad_domain::{
    DefinitionSpec, Environment, EnvironmentName, EnvironmentSummary, Kind, TenantId, Version,
    VersionSummary,
};
use dyad_service::{Json, Path, Problem, Query};
use serde::Serialize;
use utoipa::ToSchema;

use super::paging::{Paging, cut};
use super::{Shared, deletion_status};
use crate::Gateway;
use crate::audit::Note;
use crate::auth::{READ, Tenant, WRITE, Within};
use crate::headers::IfMatch;

const LISTED_PAIRS: usize = 100;

#[derive(Serialize, ToSchema)]
pub(super) struct EnvironmentPage {
    environments: Vec<EnvironmentSummary>,
    /// Null on the last page.
    next_cursor: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct VersionPage {
    versions: Vec<VersionSummary>,
    /// Null on the last page.
    next_cursor: Option<String>,
}

#[derive(Default, Serialize, ToSchema)]
pub(super) struct Confusable {
    /// Up to 100, the most alike first.
    pairs: Vec<AlikePair>,
    /// The actions that were compared: the first 10,000 of a `choice`, once they are encoded.
    compared: usize,
}

#[derive(Serialize, ToSchema)]
pub(super) struct AlikePair {
    actions: [String; 2],
    /// The cosine of their sentence vectors, before any training.
    similarity: f32,
}

/// Create or edit an environment
///
/// The previous version goes on deciding until the new one is encoded. The same definition again
/// makes no new version.
#[utoipa::path(
    put, path = "/v1/environments/{name}", tag = "environments",
    params(("name" = String, Path), ("If-Match" = Option<String>, Header, description = "The `ETag` that the edit is based on"),
        ("If-None-Match" = Option<String>, Header, description = "`*`, to create it only if it is new")),
    request_body = DefinitionSpec, responses((status = OK, body = Environment)),
)]
pub(super) async fn put_environment(
    gateway: Shared,
    Tenant(tenant): Tenant<WRITE>,
    Path(name): Path<EnvironmentName>,
    IfMatch(expect): IfMatch,
    Json(spec): Json<DefinitionSpec, DEFINITION_BODY_BYTES>,
) -> Result<Response, Problem> {
    let environment = gateway.registry.call(&PutEnvironment { tenant, name, spec, expect }).await?;
    Ok(present(&gateway, tenant, environment))
}

/// Delete an environment, with its log, feedback, jobs and adapters
#[utoipa::path(
    delete, path = "/v1/environments/{name}", tag = "environments",
    params(("name" = String, Path), ("If-Match" = Option<String>, Header, description = "The `ETag` that it must have")),
    responses(
        (status = NO_CONTENT, description = "All is gone"),
        (status = ACCEPTED, description = "Its name is free, and the rest goes in the background"),
    ),
)]
pub(super) async fn delete_environment(
    gateway: Shared,
    Tenant(tenant): Tenant<WRITE>,
    Path(name): Path<EnvironmentName>,
    IfMatch(expect): IfMatch,
) -> Result<StatusCode, Problem> {
    let gone = gateway.registry.call(&DeleteEnvironment { tenant, name, expect }).await?;
    gateway.changes.notice(tenant);
    Ok(deletion_status(gone))
}

/// Read an environment
#[utoipa::path(
    get, path = "/v1/environments/{name}", tag = "environments",
    params(("name" = String, Path)), responses((status = OK, body = Environment)),
)]
pub(super) async fn get_environment(
    gateway: Shared,
    Tenant(tenant): Tenant<READ>,
    Path(name): Path<EnvironmentName>,
) -> Result<Response, Problem> {
    let environment = gateway.registry.call(&GetEnvironment { tenant, name }).await?;
    Ok(present(&gateway, tenant, environment))
}

pub(super) fn present(gateway: &Gateway, tenant: TenantId, environment: Environment) -> Response {
    gateway.changes.notice(tenant);
    let version = environment.summary.version;
    let note = Extension(Note(format!("version {version}")));
    ([(ETAG, format!("\"{version}\""))], note, axum::Json(environment)).into_response()
}

/// List environments by name
#[utoipa::path(
    get, path = "/v1/environments", tag = "environments",
    params(Paging), responses((status = OK, body = EnvironmentPage)),
)]
pub(super) async fn list_environments(
    gateway: Shared,
    Within(tenant, reach): Within<READ>,
    Query(paging): Query<Paging>,
) -> Result<axum::Json<EnvironmentPage>, Problem> {
    let limit = paging.limit()?;
    if let Some(name) = reach.0 {
        let own = gateway.database.tenant(tenant).await?.environment(&name).await?;
        return Ok(axum::Json(EnvironmentPage {
            environments: Vec::from_iter(own),
            next_cursor: None,
        }));
    }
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
    Tenant(tenant): Tenant<READ>,
    Path((name, version)): Path<(EnvironmentName, i32)>,
) -> Result<axum::Json<Version>, Problem> {
    Ok(axum::Json(gateway.registry.call(&GetVersion { tenant, name, version }).await?))
}

/// List an environment's versions, the newest first
#[utoipa::path(
    get, path = "/v1/environments/{name}/versions", tag = "environments",
    params(("name" = String, Path), Paging), responses((status = OK, body = VersionPage)),
)]
pub(super) async fn list_versions(
    gateway: Shared,
    Tenant(tenant): Tenant<READ>,
    Path(name): Path<EnvironmentName>,
    Query(paging): Query<Paging>,
) -> Result<axum::Json<VersionPage>, Problem> {
    let ((mut tx, environment), limit) =
        (gateway.database.environment(tenant, &name).await?, paging.limit()?);
    let mut versions =
        tx.versions_before(environment.id, paging.numeric_cursor()?, limit + 1).await?;
    let next_cursor = cut(&mut versions, limit).map(|last| last.version.to_string());
    Ok(axum::Json(VersionPage { versions, next_cursor }))
}

/// Find the served actions that are easily confused
#[utoipa::path(
    get, path = "/v1/environments/{name}/confusable", tag = "environments",
    params(("name" = String, Path)), responses((status = OK, body = Confusable)),
)]
pub(super) async fn get_confusable(
    gateway: Shared,
    Tenant(tenant): Tenant<READ>,
    Path(name): Path<EnvironmentName>,
) -> Result<axum::Json<Confusable>, Problem> {
    let (mut tx, environment) = gateway.database.environment(tenant, &name).await?;
    let (_, served) =
        gateway.catalogue.version(&mut tx, tenant, &name, environment.served_version).await?;
    drop(tx);
    let definition = &served.definition;
    // Levels are meant to be alike, and the language model tells them apart.
    if environment.served_version.is_none() || definition.kind != Kind::Choice {
        return Ok(axum::Json(Confusable::default()));
    }
    let pairs = gateway.scoring.call(&FindAlike { tenant, definition: definition.clone() }).await?;
    let pairs = pairs.into_iter().take(LISTED_PAIRS).map(|(pair, similarity)| AlikePair {
        actions: pair.map(|position| definition.actions[position].name.clone()),
        similarity,
    });
    let compared = definition.actions.len().min(TRAINED_ACTIONS);
    Ok(axum::Json(Confusable { pairs: pairs.collect(), compared }))
}
