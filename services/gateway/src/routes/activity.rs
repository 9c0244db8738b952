//! An environment's live traffic over time.

use std::cmp::Reverse;
use std::collections::HashMap;

use chrono::{DateTime, Utc};
use dyad_domain::{EnvironmentName, Error, Step, Traffic};
use dyad_service::{Path, Problem, Query};
use dyad_store::{Rewards, Unsummed};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Shared;
use crate::auth::{READ, Tenant};

const LISTED_ACTIONS: usize = 20;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Period {
    /// The default is `hour`. Days are those of UTC.
    #[param(inline)]
    step: Option<Step>,
    #[param(minimum = 1, maximum = 180, default = 24)]
    steps: Option<u16>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Activity {
    /// The oldest first. The last is the step that is under way.
    points: Vec<ActivityPoint>,
    total: ActivityPoint,
    /// The 20 most frequent.
    actions: Vec<ActionCount>,
    /// False while a long log is being summed. Ask again.
    complete: bool,
}

/// Means are null without data.
#[derive(Serialize, ToSchema)]
pub(super) struct ActivityPoint {
    start: DateTime<Utc>,
    decisions: i64,
    abstained: i64,
    /// Those that asked the language model.
    standard: i64,
    confidence: Option<f64>,
    latency_p50_ms: Option<f64>,
    latency_p95_ms: Option<f64>,
    /// The decisions that `reward` is the mean of. A step has at most its share of 100,000.
    feedback: i64,
    /// From 0 to 1. A `correct_action` counts as 1 if it is the answer, and as 0 if it is another action.
    reward: Option<f64>,
    /// From 0 to 1: how far the mix of actions is from that of the earlier steps, beyond chance. The
    /// total has the latest.
    drift: Option<f64>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct ActionCount {
    action: String,
    decisions: i64,
}

impl ActivityPoint {
    fn new(start: DateTime<Utc>, traffic: &Traffic, rewards: Rewards, drift: Option<f64>) -> Self {
        let mean = |sum: f64, count: i64| (count > 0).then(|| sum / count as f64);
        let decisions = traffic.decisions();
        Self {
            start,
            decisions,
            abstained: traffic.abstained,
            standard: traffic.standard,
            confidence: mean(traffic.confidence, decisions),
            latency_p50_ms: traffic.latency_ms(0.5),
            latency_p95_ms: traffic.latency_ms(0.95),
            feedback: rewards.count,
            reward: mean(rewards.sum, rewards.count),
            drift,
        }
    }
}

/// See the live decisions' volume, latency, reward, abstention and drift over time
#[utoipa::path(
    get, path = "/v1/environments/{name}/activity", tag = "decisions",
    params(("name" = String, Path), Period), responses((status = OK, body = Activity)),
)]
pub(super) async fn get_activity(
    gateway: Shared,
    Tenant(tenant): Tenant<READ>,
    Path(name): Path<EnvironmentName>,
    Query(period): Query<Period>,
) -> Result<axum::Json<Activity>, Problem> {
    let (step, steps, now) =
        (period.step.unwrap_or(Step::Hour), period.steps.unwrap_or(24), Utc::now());
    if !(1..=Step::MOST).contains(&steps) {
        let detail = format!("`steps` must be between 1 and {}.", Step::MOST);
        return Err(Error::invalid("steps", detail).into());
    }
    let starts = Vec::from_iter((0..steps).rev().map(|back| step.start(now, back)));
    let (mut tx, environment) = gateway.views.environment(tenant, &name).await?;
    let rewards = tx.rewards(environment.id, step, &starts).await?;
    let names = HashMap::<_, _>::from_iter(tx.known_actions(environment.id).await?);
    let Unsummed { newest, behind } = tx.sum_traffic(environment.id).await?;
    let mut sums = tx.traffic(environment.id, step, starts[0]).await?;
    tx.commit().await?;
    if behind {
        gateway.summing.request((tenant, environment.id));
    }
    for (minute, traffic) in newest {
        sums.entry(step.start(minute, 0)).or_default().add(&traffic);
    }

    let (mut all, mut earned, mut points) = (Traffic::default(), Rewards::default(), Vec::new());
    for (&start, rewards) in starts.iter().zip(rewards) {
        let traffic = sums.remove(&start).unwrap_or_default();
        points.push(ActivityPoint::new(start, &traffic, rewards, traffic.drift_from(&all)));
        all.add(&traffic);
        earned = Rewards { count: earned.count + rewards.count, sum: earned.sum + rewards.sum };
    }
    let drift = points.iter().rev().find_map(|point| point.drift);
    let total = ActivityPoint::new(starts[0], &all, earned, drift);
    let mut actions = Vec::from_iter(
        all.actions.iter().filter_map(|(id, &count)| Some((Reverse(count), names.get(id)?))),
    );
    actions.sort_unstable();
    let actions = actions
        .into_iter()
        .take(LISTED_ACTIONS)
        .map(|(Reverse(decisions), name)| ActionCount { action: name.clone(), decisions });
    Ok(axum::Json(Activity { points, total, actions: actions.collect(), complete: !behind }))
}
