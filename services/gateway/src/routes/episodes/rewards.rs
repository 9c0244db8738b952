use dyad_domain::calls::Once;
use dyad_domain::{Episode, Error, Result, TenantId};
use dyad_service::{Json, Path, Problem};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{find, release};
use crate::Gateway;
use crate::auth::{FEEDBACK, Reach, Within};
use crate::headers::IdempotencyKey;
use crate::routes::Shared;

#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct EpisodeReward {
    /// Within the environment's `reward_range`. It replaces an earlier one for the same thing.
    reward: f64,
    /// The number of the step that earned it. Without one it is for the whole episode, and ends that.
    #[schema(minimum = 1)]
    step: Option<i32>,
}

/// Reward a step, or the whole episode
///
/// The answer has null for `goal` and `metadata`.
#[utoipa::path(
    post, path = "/v1/episodes/{id}/rewards", tag = "episodes",
    params(("id" = String, Path), ("Idempotency-Key" = Option<String>, Header)),
    request_body = EpisodeReward, responses((status = OK, body = Episode)),
)]
pub(super) async fn reward_episode(
    gateway: Shared,
    Within(tenant, reach): Within<FEEDBACK>,
    Path(id): Path<String>,
    key: IdempotencyKey,
    Json(body): Json<EpisodeReward>,
) -> Result<axum::Json<Episode>, Problem> {
    let once = key.once("episode reward", &(&id, &body));
    Ok(axum::Json(record(&gateway, (tenant, reach), &id, Some(body), once).await?))
}

/// End an episode that has only its steps' rewards
///
/// The answer has null for `goal` and `metadata`.
#[utoipa::path(
    post, path = "/v1/episodes/{id}/end", tag = "episodes",
    params(("id" = String, Path)), responses((status = OK, body = Episode)),
)]
pub(super) async fn end_episode(
    gateway: Shared,
    Within(tenant, reach): Within<FEEDBACK>,
    Path(id): Path<String>,
) -> Result<axum::Json<Episode>, Problem> {
    Ok(axum::Json(record(&gateway, (tenant, reach), &id, None, None).await?))
}

async fn record(
    gateway: &Gateway,
    (tenant, reach): (TenantId, Reach),
    id: &str,
    given: Option<EpisodeReward>,
    once: Option<Once>,
) -> Result<Episode> {
    let mut tx = gateway.database.tenant(tenant).await?;
    let episode = find(&mut tx, &reach, id).await?.episode;
    if let Some(reply) = tx.earlier_reply(once.as_ref()).await? {
        return Ok(reply);
    }
    if let Some(EpisodeReward { reward, .. }) = given {
        let version =
            gateway.catalogue.version(&mut tx, tenant, &episode.environment, Some(episode.version));
        version.await?.1.definition.unit_reward("reward", reward)?;
    }
    match given {
        Some(EpisodeReward { reward, step: Some(step) }) if (1..=episode.steps).contains(&step) => {
            tx.reward_step(episode.id, step, reward).await?;
        }
        Some(EpisodeReward { step: Some(step), .. }) => {
            let detail = format!(
                "There is no step {step}. The episode has {}, counted from 1.",
                episode.steps
            );
            return Err(Error::invalid("step", detail));
        }
        whole => {
            tx.end_episode(episode.id, whole.map(|own| own.reward)).await?;
            release(gateway, tenant, episode.id);
        }
    }
    // A key that gives feedback need not be one that may read.
    let episode =
        Episode { goal: None, metadata: None, ..find(&mut tx, &reach, id).await?.episode };
    tx.commit_reply(once.as_ref(), episode).await
}
