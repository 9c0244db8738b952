//! What someone who looks after an environment wants to see.

use dyad_domain::report::PrecisionPoint;
use dyad_domain::{AdapterId, Canary, DecisionId, EnvironmentName, LoggedDecision};
use dyad_service::{Path, Problem, Query};
use dyad_store::AnswerPair;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Shared;
use super::paging::check_limit;
use crate::auth::{READ, Tenant};

const LISTED_CANARIES: u16 = 10;
const LISTED_DISAGREEMENTS: usize = 100;

#[derive(Serialize, ToSchema)]
pub(super) struct Learning {
    adapter: Option<AdapterId>,
    /// What a job would learn from. Each is counted up to 200,000.
    labels: i64,
    rewards: i64,
    /// What the `target_precision` leaves, on the adapter's held-out rows. Null without either.
    target: Option<PrecisionPoint>,
    /// The running one first, then the latest.
    canaries: Vec<Canary>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct ReviewSize {
    #[param(minimum = 1, maximum = 1000, default = 20)]
    limit: Option<u16>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct ReviewQueue {
    decisions: Vec<LoggedDecision>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct ShadowReport {
    /// Those that carried an `incumbent`.
    decisions: i64,
    agreed: i64,
    /// Those with a `correct_action`, and how many of them each side got right.
    labelled: i64,
    dyad_right: i64,
    incumbent_right: i64,
    /// The most frequent first.
    disagreements: Vec<Disagreement>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Disagreement {
    dyad: String,
    incumbent: String,
    decisions: i64,
    dyad_right: i64,
    incumbent_right: i64,
    latest: Vec<DecisionId>,
}

/// See how learning stands
#[utoipa::path(
    get, path = "/v1/environments/{name}/learning", tag = "learning",
    params(("name" = String, Path)), responses((status = OK, body = Learning)),
)]
pub(super) async fn get_learning(
    gateway: Shared,
    Tenant(tenant): Tenant<READ>,
    Path(name): Path<EnvironmentName>,
) -> Result<axum::Json<Learning>, Problem> {
    let (mut tx, environment) = gateway.views.environment(tenant, &name).await?;
    let (_, latest) = gateway.catalogue.version(&mut tx, tenant, &name, None).await?;
    let mut target = None;
    if let Some((precision, adapter)) = latest.definition.target_precision.zip(environment.adapter)
        && let Some(adapter) = tx.adapter(adapter).await?
        && let Some(report) = tx.job(adapter.job).await?.and_then(|job| job.report)
    {
        let curve = Some(&report.precision).filter(|curve| !curve.is_empty());
        target = curve.map(|curve| PrecisionPoint::reaching(curve, precision));
    }
    let counts = tx.count_learnable(environment.id).await?;
    let canaries = tx.canaries(environment.id, LISTED_CANARIES).await?;
    gateway.changes.notice(tenant);
    let (adapter, labels, rewards) = (environment.adapter, counts.labels, counts.rewards);
    Ok(axum::Json(Learning { adapter, labels, rewards, target, canaries }))
}

/// List the decisions that are most worth labelling
///
/// They come from the latest 10,000. A state leaves the queue once it has a `correct_action`.
#[utoipa::path(
    get, path = "/v1/environments/{name}/review", tag = "learning",
    params(("name" = String, Path), ReviewSize), responses((status = OK, body = ReviewQueue)),
)]
pub(super) async fn get_review_queue(
    gateway: Shared,
    Tenant(tenant): Tenant<READ>,
    Path(name): Path<EnvironmentName>,
    Query(ReviewSize { limit }): Query<ReviewSize>,
) -> Result<axum::Json<ReviewQueue>, Problem> {
    let (mut tx, environment) = gateway.views.environment(tenant, &name).await?;
    let ids = tx.worth_labelling(environment.id, check_limit(limit.unwrap_or(20))?).await?;
    let decisions = tx.decisions(&ids).await?;
    Ok(axum::Json(ReviewQueue { decisions }))
}

/// See where Dyad and the system that it shadows disagree
///
/// This covers the latest 100,000 decisions.
#[utoipa::path(
    get, path = "/v1/environments/{name}/shadow", tag = "learning",
    params(("name" = String, Path)), responses((status = OK, body = ShadowReport)),
)]
pub(super) async fn get_shadow_report(
    gateway: Shared,
    Tenant(tenant): Tenant<READ>,
    Path(name): Path<EnvironmentName>,
) -> Result<axum::Json<ShadowReport>, Problem> {
    let (mut tx, environment) = gateway.views.environment(tenant, &name).await?;
    let pairs = tx.answer_pairs(environment.id).await?;
    let total = |count: fn(&AnswerPair) -> i64| pairs.iter().map(count).sum();
    let disagreements = pairs.iter().filter(|pair| !pair.agree).map(|pair| Disagreement {
        dyad: pair.dyad.clone(),
        incumbent: pair.incumbent.clone(),
        decisions: pair.decisions,
        dyad_right: pair.dyad_right,
        incumbent_right: pair.incumbent_right,
        latest: pair.latest.clone(),
    });
    Ok(axum::Json(ShadowReport {
        decisions: total(|pair| pair.decisions),
        agreed: total(|pair| pair.decisions * i64::from(pair.agree)),
        labelled: total(|pair| pair.labelled),
        dyad_right: total(|pair| pair.dyad_right),
        incumbent_right: total(|pair| pair.incumbent_right),
        disagreements: disagreements.take(LISTED_DISAGREEMENTS).collect(),
    }))
}
