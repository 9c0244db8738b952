//! Canaries. An environment has at most one that runs, and one that waits for it.

use dyad_domain::{
    ActionId, AdapterId, Canary, CanaryId, CanaryOutcome, CanaryStatus, Digest, Effort,
    EnvironmentId, ObservationId, Result, Tally,
};

use super::{TenantTx, failed, from_json, from_word, stored_digest, to_json, to_word};

/// A decision with feedback, for which the other adapter's answer is not known yet.
pub struct Unmatched {
    pub id: ObservationId,
    pub state: Digest,
    pub version: i32,
    pub allowed: Option<Digest>,
    pub effort: Effort,
    pub by_canary: bool,
    pub answer: ActionId,
}

/// Call [`TenantTx::lock_adapter`] before any that starts or ends a canary.
impl TenantTx {
    /// It runs at once if no other does. Otherwise it waits, in place of any that was waiting.
    pub async fn queue_canary(
        &mut self,
        environment: EnvironmentId,
        adapter: AdapterId,
        share: f64,
    ) -> Result<()> {
        let drop_waiting = sqlx::query!(
            "UPDATE canaries SET status = 'stopped' WHERE environment_id = $1 AND status = 'waiting'",
            environment.0,
        );
        drop_waiting.execute(&mut *self.0).await.map_err(failed)?;
        let add = sqlx::query!(
            "INSERT INTO canaries (id, environment_id, adapter_id, share, status, started_at)
             SELECT $1, $2, $3, $4, CASE count(*) WHEN 0 THEN 'running' ELSE 'waiting' END,
                 CASE count(*) WHEN 0 THEN now() END
             FROM canaries WHERE environment_id = $2 AND status = 'running'",
            CanaryId::generate().0,
            environment.0,
            adapter.0,
            share,
        );
        add.execute(&mut *self.0).await.map_err(failed)?;
        self.watch(environment).await
    }

    pub async fn stop_canaries(&mut self, environment: EnvironmentId) -> Result<()> {
        let query = sqlx::query!(
            "UPDATE canaries SET status = 'stopped'
             WHERE environment_id = $1 AND status IN ('waiting', 'running')",
            environment.0,
        );
        query.execute(&mut *self.0).await.map_err(failed)?;
        self.watch(environment).await
    }

    /// Answers false if the canary is not running any more.
    pub async fn update_canary(
        &mut self,
        id: CanaryId,
        status: CanaryStatus,
        tally: Tally,
    ) -> Result<bool> {
        let query = sqlx::query!(
            "UPDATE canaries SET status = $2, tally = $3 WHERE id = $1 AND status = 'running'",
            id.0,
            to_word(&status)?,
            to_json(&tally)?,
        );
        Ok(query.execute(&mut *self.0).await.map_err(failed)?.rows_affected() > 0)
    }

    /// The running one, the waiting one, then those that ran, the latest first.
    pub async fn canaries(
        &mut self,
        environment: EnvironmentId,
        limit: u16,
    ) -> Result<Vec<Canary>> {
        let query = sqlx::query!(
            "SELECT id, adapter_id, share, status, tally, started_at FROM canaries
             WHERE environment_id = $1 AND (started_at IS NOT NULL OR status = 'waiting')
             ORDER BY status <> 'running', id DESC LIMIT $2",
            environment.0,
            i64::from(limit),
        );
        let rows = query.fetch_all(&mut *self.0).await.map_err(failed)?;
        let canaries = rows.into_iter().map(|row| {
            Ok(Canary {
                id: CanaryId(row.id),
                adapter: AdapterId(row.adapter_id),
                share: row.share,
                status: from_word(row.status)?,
                tally: from_json(&row.tally)?,
                started_at: row.started_at,
            })
        });
        canaries.collect()
    }

    pub async fn unmatched(&mut self, canary: CanaryId, limit: usize) -> Result<Vec<Unmatched>> {
        let query = sqlx::query!(
            "SELECT id, decisions.state_digest, version, decisions.allowed_digest, requested_effort,
                 decisions.by_canary, action_id
             FROM observations JOIN decisions USING (id)
             WHERE observations.canary_id = $1 AND differs IS NULL ORDER BY id LIMIT $2",
            canary.0,
            limit as i64,
        );
        let rows = query.fetch_all(&mut *self.0).await.map_err(failed)?;
        let unmatched = rows.into_iter().map(|row| {
            Ok(Unmatched {
                id: ObservationId(row.id),
                state: stored_digest(row.state_digest)?,
                version: row.version,
                allowed: row.allowed_digest.map(stored_digest).transpose()?,
                effort: from_word(row.requested_effort)?,
                by_canary: row.by_canary,
                answer: ActionId(row.action_id),
            })
        });
        unmatched.collect()
    }

    pub async fn record_differences(&mut self, found: Vec<(ObservationId, bool)>) -> Result<()> {
        let (ids, differs): (Vec<_>, Vec<_>) =
            found.into_iter().map(|(id, differs)| (id.0, differs)).unzip();
        let query = sqlx::query!(
            "UPDATE observations SET differs = found.differs
             FROM unnest($1::uuid[], $2::boolean[]) AS found (id, differs)
             WHERE observations.id = found.id",
            &ids,
            &differs,
        );
        query.execute(&mut *self.0).await.map(drop).map_err(failed)
    }

    /// One for each group, because all of its episodes go the same way. Totals have no fixed range,
    /// so the worst is 0 and the best 1.
    pub async fn episode_outcomes(&mut self, canary: CanaryId) -> Result<Vec<CanaryOutcome>> {
        let query = sqlx::query_as!(
            CanaryOutcome,
            r#"SELECT by_canary AS "by_canary!", true AS "differs!", coalesce((total - min(total) OVER ())
                   / nullif(max(total) OVER () - min(total) OVER (), 0), 0.5) AS "reward!"
               FROM (SELECT by_canary, avg(total_reward) AS total FROM episodes
                   WHERE canary_id = $1 AND ended_at IS NOT NULL AND steps > 0
                   GROUP BY by_canary, coalesce(group_name, id::text)) AS groups"#,
            canary.0,
        );
        query.fetch_all(&mut *self.0).await.map_err(failed)
    }

    /// One for each state, because all of a state's decisions go the same way.
    pub async fn canary_outcomes(&mut self, canary: CanaryId) -> Result<Vec<CanaryOutcome>> {
        let query = sqlx::query_as!(
            CanaryOutcome,
            r#"SELECT DISTINCT ON (state_digest) by_canary, differs AS "differs!",
                   CASE WHEN labelled THEN coalesce(label_id = answer_id, false)::integer
                       ELSE unit_reward END AS "reward!"
               FROM observations
               WHERE canary_id = $1 AND differs IS NOT NULL AND coalesce(settles_at <= now(), true)
               ORDER BY state_digest, id"#,
            canary.0,
        );
        query.fetch_all(&mut *self.0).await.map_err(failed)
    }
}
