//! Looking through an environment's decisions and labels.

use dyad_domain::{
    DecisionId, EnvironmentName, LabelledState, LogFilter, LoggedDecision, ObservationId,
};
use dyad_service::{Path, Problem, Query};
use dyad_store::Page;
use serde::Serialize;
use utoipa::ToSchema;

use super::Shared;
use super::paging::Paging;
use crate::auth::{READ, Tenant};
use crate::parameters::Parameters;

#[derive(Serialize, ToSchema)]
pub(super) struct DecisionPage {
    decisions: Vec<LoggedDecision>,
    /// Null on the last page.
    next_cursor: Option<DecisionId>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct ExamplePage {
    examples: Vec<LabelledState>,
    /// Null on the last page.
    next_cursor: Option<ObservationId>,
}

/// Search the log, the newest first
///
/// A request searches for a short time only, so a page that is short or empty may not be the last.
#[utoipa::path(
    get, path = "/v1/environments/{name}/decisions", tag = "decisions",
    params(("name" = String, Path), Paging, LogFilter), responses((status = OK, body = DecisionPage)),
)]
pub(super) async fn list_decisions(
    gateway: Shared,
    Tenant(tenant): Tenant<READ>,
    Path(name): Path<EnvironmentName>,
    mut parameters: Parameters,
) -> Result<axum::Json<DecisionPage>, Problem> {
    let (paging, filter): (Paging, LogFilter) = (parameters.take()?, parameters.finish()?);
    filter.check()?;
    let (mut tx, environment) = gateway.views.environment(tenant, &name).await?;
    let Page { items, next } =
        tx.search_log(environment.id, &filter, paging.cursor()?, paging.limit()?).await?;
    Ok(axum::Json(DecisionPage { decisions: items, next_cursor: next }))
}

/// List the labelled states: imported examples, and decisions with a `correct_action`
#[utoipa::path(
    get, path = "/v1/environments/{name}/examples", tag = "learning",
    params(("name" = String, Path), Paging), responses((status = OK, body = ExamplePage)),
)]
pub(super) async fn list_examples(
    gateway: Shared,
    Tenant(tenant): Tenant<READ>,
    Path(name): Path<EnvironmentName>,
    Query(paging): Query<Paging>,
) -> Result<axum::Json<ExamplePage>, Problem> {
    let mut tx = gateway.views.tenant(tenant).await?;
    let (environment, latest) = gateway.catalogue.version(&mut tx, tenant, &name, None).await?;
    let Page { items, next } = tx
        .labelled_page((environment, &latest.definition), paging.cursor()?, paging.limit()?)
        .await?;
    Ok(axum::Json(ExamplePage { examples: items, next_cursor: next }))
}
