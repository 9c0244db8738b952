//! The schedule by which the fine-tuning service visits environments.

use std::time::Duration;

use chrono::{DateTime, Utc};
use dyad_domain::{DecisionId, Digest, EnvironmentId, Result, TenantId};

use super::feedback::NewFeedback;
use super::{Database, TenantTx, failed};

const DEFAULTS_AT_ONCE: i64 = 5_000;

impl Database {
    /// Those that are due, and those that no worker with these `features` has seen.
    pub async fn due_upkeep(
        &self,
        features: Digest,
        limit: usize,
    ) -> Result<Vec<(TenantId, EnvironmentId)>> {
        let query = sqlx::query!(
            "SELECT tenant_id, environment_id FROM upkeep
             WHERE due_at <= now() OR $1 <> ALL(seen_features)
             ORDER BY row_number() OVER (PARTITION BY tenant_id ORDER BY due_at) LIMIT $2",
            features.to_string(),
            limit as i64,
        );
        let rows = query.fetch_all(&mut *self.scheduling().await?).await.map_err(failed)?;
        let due =
            rows.iter().map(|row| (TenantId(row.tenant_id), EnvironmentId(row.environment_id)));
        Ok(due.collect())
    }
}

impl TenantTx {
    /// Has the environment visited now.
    pub(super) async fn watch(&mut self, environment: EnvironmentId) -> Result<()> {
        let query = sqlx::query!(
            "INSERT INTO upkeep (environment_id) VALUES ($1)
             ON CONFLICT (tenant_id, environment_id) DO UPDATE SET due_at = now(), seen_features = '{}'",
            environment.0,
        );
        query.execute(&mut *self.0).await.map(drop).map_err(failed)
    }

    /// Has the environments visited now, if they are watched. This never waits for a lock: the
    /// regular visit comes anyway.
    pub async fn hasten_upkeep(&mut self, environments: &[EnvironmentId]) -> Result<()> {
        let query = sqlx::query!(
            "UPDATE upkeep SET due_at = now() WHERE environment_id IN (
                 SELECT environment_id FROM upkeep WHERE environment_id = ANY($1) AND due_at > now()
                 FOR UPDATE SKIP LOCKED)",
            &Vec::from_iter(environments.iter().map(|id| id.0)),
        );
        query.execute(&mut *self.0).await.map(drop).map_err(failed)
    }

    /// Plans the next visit, in case this one fails. Returns its time.
    pub async fn begin_visit(
        &mut self,
        environment: EnvironmentId,
        features: Digest,
        retry: Duration,
    ) -> Result<DateTime<Utc>> {
        let query = sqlx::query_scalar!(
            r#"UPDATE upkeep SET due_at = now() + make_interval(secs => $3),
                   seen_features = array_append(array_remove(seen_features, $2), $2)
               WHERE environment_id = $1 RETURNING due_at AS "due_at!""#,
            environment.0,
            features.to_string(),
            retry.as_secs_f64(),
        );
        query.fetch_one(&mut *self.0).await.map_err(failed)
    }

    /// Sets the next visit, unless someone has asked for one since [`Self::begin_visit`].
    pub async fn end_visit(
        &mut self,
        environment: EnvironmentId,
        planned: DateTime<Utc>,
        next: Option<Duration>,
    ) -> Result<()> {
        let query = sqlx::query!(
            "UPDATE upkeep SET due_at = now() + make_interval(secs => $3)
             WHERE environment_id = $1 AND due_at = $2",
            environment.0,
            planned,
            next.map(|wait| wait.as_secs_f64()),
        );
        query.execute(&mut *self.0).await.map(drop).map_err(failed)
    }

    /// Gives some decisions whose wait is over their default reward. Returns when the next is due.
    pub async fn apply_default_rewards(
        &mut self,
        environment: EnvironmentId,
    ) -> Result<Option<DateTime<Utc>>> {
        // A decision may commit a little after its time, so each look overlaps the last.
        let query = sqlx::query!(
            r#"SELECT id, default_reward AS "reward!", default_at AS "at!", default_at <= now() AS "due!"
               FROM decisions WHERE environment_id = $1 AND default_at >
                   (SELECT defaults_until FROM upkeep WHERE environment_id = $1) - interval '1 minute'
                   AND NOT EXISTS (SELECT FROM observations WHERE id = decisions.id OFFSET 0)
               ORDER BY default_at LIMIT $2"#,
            environment.0,
            DEFAULTS_AT_ONCE + 1,
        );
        let rows = query.fetch_all(&mut *self.0).await.map_err(failed)?;
        let due = rows.iter().take(DEFAULTS_AT_ONCE as usize).take_while(|row| row.due);
        let given = Vec::from_iter(due.map(|row| NewFeedback {
            decision: DecisionId(row.id),
            reward: row.reward[..].try_into().ok(),
            label: None,
        }));
        self.lock_log(false).await?;
        self.record_feedback(&given, true).await?;
        let next = rows.get(given.len()).map(|row| row.at);
        let advance = sqlx::query!(
            "UPDATE upkeep SET defaults_until = least(now(), $2) WHERE environment_id = $1",
            environment.0,
            next,
        );
        advance.execute(&mut *self.0).await.map(|_| next).map_err(failed)
    }
}
