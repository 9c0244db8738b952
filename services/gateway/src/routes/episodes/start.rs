use dyad_domain::calls::Pin;
use dyad_domain::limits::{ACTION_TEXT_BYTES, METADATA_BYTES, check_name, check_size};
use dyad_domain::{
    AnyJson, Digest, EnvironmentName, Episode, EpisodeId, Error, Kind, Result, Source, State,
};
use dyad_service::{Json, Path, Problem};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::check_stores_text;
use crate::auth::{DECIDE, Tenant};
use crate::headers::IdempotencyKey;
use crate::routes::Shared;

const TEMPERATURES: std::ops::RangeInclusive<f32> = 0.05..=10.0;

#[derive(Deserialize, Serialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewEpisode {
    /// What the agent is to do. Without one, the first observation stands for it.
    goal: Option<State>,
    /// Give the same name to several tries at one task. Training compares them with each other.
    group: Option<String>,
    /// At 0 each step takes the likeliest action. The default is 1 in a `group`, and otherwise 0.
    #[schema(minimum = 0, maximum = 10)]
    temperature: Option<f32>,
    source: Option<Source>,
    /// Play with this version, in place of the served one.
    version: Option<i32>,
    /// Play with this adapter, or with `none`, in place of the promoted one.
    adapter: Option<String>,
    #[schema(value_type = Option<Value>)]
    metadata: Option<AnyJson>,
}

impl NewEpisode {
    /// Returns the goal as the models read it, and the temperature.
    fn check(&self) -> Result<(Option<String>, f32)> {
        self.group.iter().try_for_each(|group| check_name("group", group))?;
        let metadata = self.metadata.as_ref().map_or(0, |own| own.as_str().len());
        check_size("metadata", metadata, METADATA_BYTES, "bytes")?;
        let goal = self.goal.as_ref().map(|goal| goal.text("goal")).transpose()?;
        check_size("goal", goal.as_ref().map_or(0, String::len), ACTION_TEXT_BYTES, "bytes")?;
        let temperature = self.temperature.unwrap_or(self.group.is_some().into());
        if temperature != 0.0 && !TEMPERATURES.contains(&temperature) {
            let (least, most) = TEMPERATURES.into_inner();
            let detail = format!("`temperature` must be 0, or between {least} and {most}.");
            return Err(Error::invalid("temperature", detail));
        }
        Ok((goal, temperature))
    }
}

/// Start an episode
#[utoipa::path(
    post, path = "/v1/environments/{name}/episodes", tag = "episodes",
    params(("name" = String, Path), ("Idempotency-Key" = Option<String>, Header)),
    request_body = Option<NewEpisode>, responses((status = OK, body = Episode)),
)]
pub(super) async fn start_episode(
    gateway: Shared,
    Tenant(tenant): Tenant<DECIDE>,
    Path(name): Path<EnvironmentName>,
    key: IdempotencyKey,
    Json(body): Json<NewEpisode>,
) -> Result<axum::Json<Episode>, Problem> {
    let ((goal, temperature), once) = (body.check()?, key.once("episode", &(&name, &body)));
    let (served, indexed) =
        gateway.catalogue.resolve(tenant, &name, Pin::new(body.version, body.adapter)?).await?;
    if indexed.definition.kind != Kind::Agent {
        return Err(Error::invalid(
            "type",
            "Only an environment of the `type` `agent` has episodes.",
        )
        .into());
    }
    let (profile, account) = gateway.accounts.of(tenant).await?;
    check_stores_text(&profile)?;

    let (id, source) = (EpisodeId::generate(), body.source.unwrap_or_default());
    let canary = served.canary.as_ref().filter(|_| source == Source::Live);
    // A group's episodes are compared with each other, so one policy plays them all.
    let lot = Digest::of(&body.group.clone().unwrap_or(id.to_string()));
    let playing = canary.filter(|canary| canary.takes(lot));
    let episode = Episode {
        id,
        environment: name,
        version: served.version,
        adapter: playing
            .map_or(&served.adapter, |canary| &canary.adapter)
            .first()
            .map(|file| file.id),
        goal,
        group: body.group,
        temperature,
        source,
        metadata: body.metadata,
        steps: 0,
        reward: None,
        total_reward: 0.0,
        created_at: id.time(),
        updated_at: id.time(),
        ended_at: None,
    };
    let mut tx = gateway.database.tenant(tenant).await?;
    if let Some(reply) = tx.earlier_reply(once.as_ref()).await? {
        return Ok(axum::Json(reply));
    }
    tx.add_episode(served.environment, &episode, canary.map(|own| (own.id, playing.is_some())))
        .await?;
    let bytes = 500
        + episode.goal.as_ref().map_or(0, String::len)
        + episode.metadata.as_ref().map_or(0, |own| own.as_str().len());
    account.count(|used| used.bytes += bytes as i64);
    Ok(axum::Json(tx.commit_reply(once.as_ref(), episode).await?))
}
