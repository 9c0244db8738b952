//! Agents' episodes.

use chrono::{DateTime, Utc};
use dyad_domain::{
    AdapterId, CanaryId, DecisionId, Digest, EnvironmentId, Episode, EpisodeId, Result,
};
use uuid::Uuid;

use super::{TenantTx, failed, from_json, from_word, stored_digest, stored_name, to_json, to_word};

const TRIMMED_AT_ONCE: i64 = 500;

pub struct StoredEpisode {
    pub episode: Episode,
    pub environment: EnvironmentId,
    /// As [`dyad_domain::Turn::after`] names it.
    pub history: Option<Digest>,
}

/// The most of each that some episodes may have together.
#[derive(Clone, Copy)]
pub struct Capacity {
    pub steps: i64,
    /// Permitted actions, over all the steps.
    pub choices: i64,
    pub bytes: i64,
    pub tokens: i64,
}

impl TenantTx {
    /// `canary` is the one that it is evidence for, and whether that plays it.
    pub async fn add_episode(
        &mut self,
        environment: EnvironmentId,
        new: &Episode,
        canary: Option<(CanaryId, bool)>,
    ) -> Result<()> {
        let query = sqlx::query!(
            "INSERT INTO episodes (id, environment_id, version, adapter_id, canary_id, by_canary, group_name,
                 temperature, source, goal, metadata, updated_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)",
            new.id.0,
            environment.0,
            new.version,
            new.adapter.map(|id| id.0),
            canary.map(|(id, _)| id.0),
            canary.is_some_and(|(_, plays)| plays),
            new.group,
            new.temperature,
            to_word(&new.source)?,
            to_json(&new.goal)?,
            new.metadata.as_ref().map(|metadata| metadata.as_str()),
            new.updated_at,
        );
        query.execute(&mut *self.0).await.map(drop).map_err(failed)
    }

    /// Those that exist, the newest first.
    pub async fn episodes(&mut self, ids: &[EpisodeId]) -> Result<Vec<StoredEpisode>> {
        let query = sqlx::query!(
            "SELECT episodes.id, environment_id, name, version, episodes.adapter_id, group_name, temperature,
                 source, goal, metadata, steps, history, reward, total_reward, updated_at, ended_at
             FROM episodes JOIN environments ON environments.id = environment_id
             WHERE episodes.id = ANY($1) ORDER BY 1 DESC",
            &Vec::from_iter(ids.iter().map(|id| id.0)),
        );
        let rows = query.fetch_all(&mut *self.0).await.map_err(failed)?;
        let episodes = rows.into_iter().map(|row| {
            let episode = Episode {
                id: EpisodeId(row.id),
                environment: stored_name(row.name)?,
                version: row.version,
                adapter: row.adapter_id.map(AdapterId),
                goal: from_json(&row.goal)?,
                group: row.group_name,
                temperature: row.temperature,
                source: from_word(row.source)?,
                metadata: row.metadata.as_deref().map(from_json).transpose()?,
                steps: row.steps,
                reward: row.reward,
                total_reward: row.total_reward,
                created_at: EpisodeId(row.id).time(),
                updated_at: row.updated_at,
                ended_at: row.ended_at,
            };
            let history = row.history.map(stored_digest).transpose()?;
            Ok(StoredEpisode { episode, environment: EnvironmentId(row.environment_id), history })
        });
        episodes.collect()
    }

    /// The newest first.
    pub async fn episodes_before(
        &mut self,
        environment: EnvironmentId,
        group: Option<&str>,
        before: Option<EpisodeId>,
        limit: u16,
    ) -> Result<Vec<StoredEpisode>> {
        let query = sqlx::query_scalar!(
            r#"(SELECT id AS "id!" FROM episodes WHERE $4::text IS NULL AND environment_id = $1 AND id < $2
                ORDER BY id DESC LIMIT $3)
               UNION ALL (SELECT id FROM episodes WHERE group_name = $4 AND environment_id = $1 AND id < $2
                ORDER BY id DESC LIMIT $3)"#,
            environment.0,
            before.map_or(Uuid::max(), |id| id.0),
            i64::from(limit),
            group,
        );
        let ids = query.fetch_all(&mut *self.0).await.map_err(failed)?;
        self.episodes(&Vec::from_iter(ids.into_iter().map(EpisodeId))).await
    }

    /// The newest that the adapter played, as many as fit.
    pub async fn played_episodes(
        &mut self,
        environment: EnvironmentId,
        adapter: Option<AdapterId>,
        only_learnable: bool,
        Capacity { steps, choices, bytes, tokens }: Capacity,
    ) -> Result<Vec<StoredEpisode>> {
        let query = sqlx::query_scalar!(
            "SELECT id FROM (
                 SELECT id, sum(steps) OVER newer <= $4::bigint AND sum(choices) OVER newer <= $5::bigint
                     AND sum(bytes) OVER newer <= $6::bigint AND sum(tokens) OVER newer <= $7::bigint AS fits
                 FROM episodes WHERE environment_id = $1 AND adapter_id IS NOT DISTINCT FROM $2
                     AND (learnable OR NOT $3) AND steps > 0 AND choices <= $5 AND bytes <= $6 AND tokens <= $7
                 WINDOW newer AS (ORDER BY id DESC)
             ) AS found WHERE fits",
            environment.0,
            adapter.map(|id| id.0),
            only_learnable,
            steps,
            choices,
            bytes,
            tokens,
        );
        let ids = query.fetch_all(&mut *self.0).await.map_err(failed)?;
        self.episodes(&Vec::from_iter(ids.into_iter().map(EpisodeId))).await
    }

    /// Without a reward, it keeps any that it has.
    pub async fn end_episode(&mut self, id: EpisodeId, reward: Option<f64>) -> Result<()> {
        let query = sqlx::query!(
            "UPDATE episodes SET reward = coalesce($2, reward), ended_at = coalesce(ended_at, now()) WHERE id = $1",
            id.0,
            reward,
        );
        query.execute(&mut *self.0).await.map_err(failed)?;
        self.sum_rewards(id).await
    }

    pub async fn reward_step(&mut self, id: EpisodeId, step: i32, reward: f64) -> Result<()> {
        // Otherwise two rewards at once would each be summed without the other.
        let lock = sqlx::query!("SELECT id FROM episodes WHERE id = $1 FOR NO KEY UPDATE", id.0);
        lock.fetch_one(&mut *self.0).await.map_err(failed)?;
        let query = sqlx::query!(
            "UPDATE episode_steps SET reward = $3 WHERE episode_id = $1 AND number = $2",
            id.0,
            step,
            reward,
        );
        query.execute(&mut *self.0).await.map_err(failed)?;
        self.sum_rewards(id).await
    }

    async fn sum_rewards(&mut self, id: EpisodeId) -> Result<()> {
        let query = sqlx::query_scalar!(
            "UPDATE episodes SET updated_at = now(), total_reward = coalesce(reward, 0)
                 + (SELECT coalesce(sum(reward), 0) FROM episode_steps WHERE episode_id = $1)
             WHERE id = $1 RETURNING environment_id",
            id.0,
        );
        let environment = query.fetch_one(&mut *self.0).await.map_err(failed)?;
        self.hasten_upkeep(&[EnvironmentId(environment)]).await
    }

    pub async fn delete_episode(&mut self, id: EpisodeId) -> Result<()> {
        let query = sqlx::query!(
            "WITH gone AS (DELETE FROM episodes WHERE id = $1) DELETE FROM replies WHERE strpos(reply, $2) > 0",
            id.0,
            id.to_string(),
        );
        query.execute(&mut *self.0).await.map_err(failed)?;
        self.note_deletion().await
    }

    /// Deletes some in which nothing has happened since then. Answers whether there were any.
    pub(super) async fn trim_episodes(&mut self, since: DateTime<Utc>) -> Result<bool> {
        let query = sqlx::query!(
            "WITH replayed AS (DELETE FROM replies WHERE created_at < $2 AND strpos(reply, '\":\"epi_') > 0)
             DELETE FROM episodes WHERE id = ANY(ARRAY(
                 SELECT id FROM episodes WHERE id < $1 AND updated_at < $2 LIMIT $3))",
            DecisionId::first_at(since).0,
            since,
            TRIMMED_AT_ONCE,
        );
        let any = query.execute(&mut *self.0).await.map_err(failed)?.rows_affected() > 0;
        if any {
            self.note_deletion().await?;
        }
        Ok(any)
    }
}
