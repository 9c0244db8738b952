//! Agents' episodes.

mod rewards;
mod start;
mod step;

use std::sync::Arc;

use axum::http::StatusCode;
use dyad_domain::calls::ReleaseEpisode;
use dyad_domain::limits::check_name;
use dyad_domain::{
    EnvironmentName, Episode, EpisodeId, Error, ErrorKind, LoggedStep, Profile, Result, TenantId,
};
use dyad_service::{Path, Problem};
use dyad_store::{StoredEpisode, TenantTx};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::Shared;
use super::paging::{Paging, cut};
use crate::Gateway;
use crate::auth::{READ, Reach, Tenant, WRITE, Within};
use crate::parameters::Parameters;

pub(super) fn routes() -> OpenApiRouter<Arc<Gateway>> {
    OpenApiRouter::new()
        .routes(routes!(start::start_episode, list_episodes))
        .routes(routes!(get_episode, delete_episode))
        .routes(routes!(step::take_step))
        .routes(routes!(rewards::reward_episode))
        .routes(routes!(rewards::end_episode))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct EpisodeFilter {
    group: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct EpisodePage {
    episodes: Vec<Episode>,
    /// Null on the last page.
    next_cursor: Option<EpisodeId>,
}

#[derive(Serialize, ToSchema)]
struct LoggedEpisode {
    #[serde(flatten)]
    episode: Episode,
    history: Vec<LoggedStep>,
}

/// List an agent's episodes, the newest first
#[utoipa::path(
    get, path = "/v1/environments/{name}/episodes", tag = "episodes",
    params(("name" = String, Path), Paging, EpisodeFilter), responses((status = OK, body = EpisodePage)),
)]
async fn list_episodes(
    gateway: Shared,
    Tenant(tenant): Tenant<READ>,
    Path(name): Path<EnvironmentName>,
    mut parameters: Parameters,
) -> Result<axum::Json<EpisodePage>, Problem> {
    let (paging, EpisodeFilter { group }): (Paging, _) = (parameters.take()?, parameters.finish()?);
    group.iter().try_for_each(|group| check_name("group", group))?;
    let ((mut tx, environment), limit) =
        (gateway.views.environment(tenant, &name).await?, paging.limit()?);
    let found =
        tx.episodes_before(environment.id, group.as_deref(), paging.cursor()?, limit + 1).await?;
    let mut episodes = Vec::from_iter(found.into_iter().map(|own| own.episode));
    let next_cursor = cut(&mut episodes, limit).map(|last| last.id);
    Ok(axum::Json(EpisodePage { episodes, next_cursor }))
}

/// Read an episode, with its steps
#[utoipa::path(
    get, path = "/v1/episodes/{id}", tag = "episodes",
    params(("id" = String, Path)), responses((status = OK, body = LoggedEpisode)),
)]
async fn get_episode(
    gateway: Shared,
    Within(tenant, reach): Within<READ>,
    Path(id): Path<String>,
) -> Result<axum::Json<LoggedEpisode>, Problem> {
    let mut tx = gateway.database.tenant(tenant).await?;
    let episode = find(&mut tx, &reach, &id).await?.episode;
    Ok(axum::Json(LoggedEpisode { history: tx.logged_steps(episode.id).await?, episode }))
}

/// Delete an episode
///
/// Adapters that learned from it stay as they are.
#[utoipa::path(
    delete, path = "/v1/episodes/{id}", tag = "episodes",
    params(("id" = String, Path)), responses((status = NO_CONTENT)),
)]
async fn delete_episode(
    gateway: Shared,
    Within(tenant, reach): Within<WRITE>,
    Path(id): Path<String>,
) -> Result<StatusCode, Problem> {
    let mut tx = gateway.database.tenant(tenant).await?;
    let id = find(&mut tx, &reach, &id).await?.episode.id;
    tx.delete_episode(id).await?;
    tx.commit().await?;
    release(&gateway, tenant, id);
    Ok(StatusCode::NO_CONTENT)
}

async fn find(tx: &mut TenantTx, reach: &Reach, id: &str) -> Result<StoredEpisode> {
    let found = tx.episodes(id.parse().ok().as_slice()).await?.pop();
    let found = found.filter(|own| reach.includes(Some(own.episode.environment.as_str())));
    found.ok_or_else(|| Error::missing("episode"))
}

/// If this fails, scoring frees the episode's memory once it has been idle.
fn release(gateway: &Gateway, tenant: TenantId, episode: EpisodeId) {
    let scoring = gateway.scoring.sticky(&episode);
    tokio::spawn(async move { scoring.call(&ReleaseEpisode { tenant, episode }).await });
}

fn check_stores_text(profile: &Profile) -> Result<()> {
    let detail = "An episode goes on from its stored history, so it needs `store_text` to be on.";
    profile.settings.store_text.then_some(()).ok_or_else(|| Error::new(ErrorKind::Conflict, detail))
}
