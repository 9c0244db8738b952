//! What jobs learn from.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use dyad_domain::{ActionId, Digest, EnvironmentId, ObservationId, Result, State};
use serde::{Deserialize, Serialize};

use super::{TenantTx, failed, from_json, from_word, stored_digest};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Live,
    /// A correction of a decision that was only a try.
    #[serde(alias = "eval", alias = "playground")]
    Trial,
    Example,
    Log,
}

pub struct Observation {
    pub id: ObservationId,
    pub origin: Origin,
    pub state: Digest,
    pub state_bytes: usize,
    /// Otherwise only its vectors were kept.
    pub has_text: bool,
    pub allowed: Option<Digest>,
    /// Dyad's answer, with its probability.
    pub answer: Option<(ActionId, f64)>,
    pub taken: Option<ActionId>,
    pub propensity: Option<f64>,
    /// From 0 to 1.
    pub reward: Option<f64>,
    pub label: Option<Option<ActionId>>,
    /// False while decisions of the same age may still lack their default reward.
    pub settled: bool,
    pub created_at: DateTime<Utc>,
}

pub struct ObservationCounts {
    pub labels: i64,
    pub rewards: i64,
}

impl TenantTx {
    /// The database's clock, by which observations are dated.
    pub async fn now(&mut self) -> Result<DateTime<Utc>> {
        let query = sqlx::query_scalar!(r#"SELECT clock_timestamp() AS "now!""#);
        query.fetch_one(&mut *self.0).await.map_err(failed)
    }

    /// Of those that can be learned from, and that changed after `since`. Only the served adapter's
    /// episodes count.
    pub async fn count_observations(
        &mut self,
        environment: EnvironmentId,
        since: DateTime<Utc>,
    ) -> Result<ObservationCounts> {
        let query = sqlx::query_as!(
            ObservationCounts,
            r#"SELECT count(*) FILTER (WHERE labelled) AS "labels!",
                   count(*) FILTER (WHERE NOT labelled AND origin IN ('live', 'log')
                       AND coalesce(settles_at, updated_at) <= now())
                   + (SELECT count(*) FROM episodes WHERE environment_id = $1 AND learnable AND updated_at > $2
                       AND adapter_id IS NOT DISTINCT FROM (SELECT adapter_id FROM environments WHERE id = $1)) AS "rewards!"
               FROM observations WHERE environment_id = $1
                   AND (updated_at > $2 OR NOT labelled AND settles_at > $2)"#,
            environment.0,
            since,
        );
        query.fetch_one(&mut *self.0).await.map_err(failed)
    }

    /// What a job would learn from now. Of episodes, that is those that the served adapter played. To
    /// be quick however many there are, it stops at 200,000 of each.
    pub async fn count_learnable(
        &mut self,
        environment: EnvironmentId,
    ) -> Result<ObservationCounts> {
        let query = sqlx::query_as!(
            ObservationCounts,
            r#"SELECT (SELECT count(*) FROM (SELECT FROM observations
                   WHERE environment_id = $1 AND labelled LIMIT 200000) AS labels) AS "labels!",
               (SELECT count(*) FROM (SELECT FROM observations
                   WHERE environment_id = $1 AND NOT labelled AND origin IN ('live', 'log')
                       AND coalesce(settles_at, updated_at) <= now() LIMIT 200000) AS rewards)
               + (SELECT count(*) FROM (SELECT FROM episodes
                   WHERE environment_id = $1 AND learnable
                       AND adapter_id IS NOT DISTINCT FROM (SELECT adapter_id FROM environments WHERE id = $1)
                   LIMIT 200000) AS played) AS "rewards!""#,
            environment.0,
        );
        query.fetch_one(&mut *self.0).await.map_err(failed)
    }

    /// Labels, then rewards, the newest first. A reward waits until its decision's neighbours have
    /// theirs too, because quick rewards are no fair sample.
    pub async fn observations(
        &mut self,
        environment: EnvironmentId,
        until: DateTime<Utc>,
        limit: usize,
    ) -> Result<Vec<Observation>> {
        let query = sqlx::query!(
            r#"SELECT id, origin, state_digest, octet_length(state) AS "state_bytes!", allowed_digest,
                   state <> 'null' AS "has_text!",
                   answer_id, probability, taken_id, propensity, unit_reward, labelled, label_id,
                   created_at, coalesce(settles_at <= $2, true) AS "settled!"
               FROM observations WHERE environment_id = $1 AND updated_at <= $2
                   AND (labelled OR origin IN ('live', 'log') AND coalesce(settles_at <= $2, true))
               ORDER BY labelled DESC, created_at DESC, id DESC LIMIT $3"#,
            environment.0,
            until,
            limit as i64,
        );
        let rows = query.fetch_all(&mut *self.0).await.map_err(failed)?;
        let found = rows.into_iter().map(|row| {
            Ok(Observation {
                id: ObservationId(row.id),
                origin: from_word(row.origin)?,
                state: stored_digest(row.state_digest)?,
                state_bytes: row.state_bytes as usize,
                has_text: row.has_text,
                allowed: row.allowed_digest.map(stored_digest).transpose()?,
                answer: row.answer_id.map(ActionId).zip(row.probability),
                taken: row.taken_id.map(ActionId),
                propensity: row.propensity,
                reward: row.unit_reward,
                label: row.labelled.then_some(row.label_id.map(ActionId)),
                settled: row.settled,
                created_at: row.created_at,
            })
        });
        found.collect()
    }

    pub async fn observed_states(
        &mut self,
        ids: &[ObservationId],
    ) -> Result<HashMap<ObservationId, State>> {
        let ids = Vec::from_iter(ids.iter().map(|id| id.0));
        let query = sqlx::query!("SELECT id, state FROM observations WHERE id = ANY($1)", &ids);
        let rows = query.fetch_all(&mut *self.0).await.map_err(failed)?;
        rows.into_iter().map(|row| Ok((ObservationId(row.id), from_json(&row.state)?))).collect()
    }

    pub async fn allowed_sets(
        &mut self,
        digests: impl IntoIterator<Item = Digest>,
    ) -> Result<HashMap<Digest, Vec<ActionId>>> {
        let query = sqlx::query!(
            "SELECT digest, action_ids FROM allowed_sets WHERE digest = ANY($1)",
            &Vec::from_iter(digests.into_iter().map(String::from)),
        );
        let rows = query.fetch_all(&mut *self.0).await.map_err(failed)?;
        let sets = rows.into_iter().map(|row| {
            Ok((stored_digest(row.digest)?, row.action_ids.into_iter().map(ActionId).collect()))
        });
        sets.collect()
    }

    /// Of up to `limit` live decisions from the first of these to the last: how many they are, and
    /// the mean probability of their actions.
    pub async fn summarise_decisions(
        &mut self,
        environment: EnvironmentId,
        [first, last]: [ObservationId; 2],
        limit: usize,
    ) -> Result<(usize, f64)> {
        let query = sqlx::query!(
            r#"SELECT count(*) AS "count!", avg(probability) AS mean FROM (SELECT probability FROM decisions
               WHERE environment_id = $1 AND id BETWEEN $2 AND $3 AND source = 'live' LIMIT $4) AS found"#,
            environment.0,
            first.0,
            last.0,
            limit as i64,
        );
        let row = query.fetch_one(&mut *self.0).await.map_err(failed)?;
        Ok((row.count as usize, row.mean.unwrap_or_default()))
    }

    /// Whether there are live decisions, and the latest all asked for `effort: fast`.
    pub async fn is_asked_only_fast(&mut self, environment: EnvironmentId) -> Result<bool> {
        let query = sqlx::query_scalar!(
            "SELECT bool_and(requested_effort = 'fast') FROM (SELECT requested_effort FROM decisions
             WHERE environment_id = $1 AND source = 'live' ORDER BY id DESC LIMIT 200) AS latest",
            environment.0,
        );
        Ok(query.fetch_one(&mut *self.0).await.map_err(failed)?.unwrap_or_default())
    }
}
