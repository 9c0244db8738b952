//! Deleting a decision, an environment or a tenant. What may be large is only marked here, and then
//! removed in batches.

use std::sync::Arc;
use std::time::Duration;

use chrono::Utc;
use dyad_domain::{
    DecisionId, Digest, EnvironmentId, EnvironmentSummary, Error, ErrorKind, Inline, Result,
};
use sqlx::AssertSqlSafe;
use uuid::Uuid;

use super::{TenantTx, failed, stored_digest};

const ROWS_AT_ONCE: u64 = 10_000;

/// Those with an `environment_id` that refers to an environment, each before those that it refers to.
const OF_ENVIRONMENT: [&str; 13] = [
    "job_queue",
    "upkeep",
    "encodings",
    "canaries",
    "promotions",
    "jobs",
    "episodes",
    "observations",
    "traffic",
    "traffic_marks",
    "actions",
    "versions",
    "questions",
];
/// What a tenant has once its environments are gone.
const OF_TENANT: [&str; 9] = [
    "state_vectors",
    "allowed_sets",
    "questions",
    "replies",
    "audit",
    "usage",
    "storage",
    "sessions",
    "api_keys",
];

/// What remains to be done about something that was deleted.
pub struct Deletion {
    id: Uuid,
    /// `None` for the whole tenant.
    pub environment: Option<EnvironmentId>,
    decisions_before: Uuid,
    pub definitions: Vec<Digest>,
    pub blobs: Vec<Digest>,
    /// How often it has been gone through.
    pub passes: i32,
}

impl TenantTx {
    /// Feedback copies a decision, so it must not overlap with a deletion of it.
    pub(super) async fn lock_log(&mut self, to_delete: bool) -> Result<()> {
        let query = sqlx::query!(
            "SELECT CASE WHEN $1 THEN pg_advisory_xact_lock(key) ELSE pg_advisory_xact_lock_shared(key) END
             FROM hashtextextended(current_tenant()::text, 2) AS key",
            to_delete,
        );
        query.execute(&mut *self.0).await.map(drop).map_err(failed)
    }

    /// Its state's vectors go too, unless feedback or an example has the same state.
    pub async fn delete_decision(&mut self, id: DecisionId) -> Result<()> {
        self.lock_log(true).await?;
        let query = sqlx::query_file!("src/postgres/delete_decision.sql", id.0, id.to_string());
        query.execute(&mut *self.0).await.map_err(failed)?;
        self.note_deletion().await
    }

    /// Frees its name at once, and leaves its log to [`Self::purge`].
    pub async fn delete_environment(&mut self, environment: &EnvironmentSummary) -> Result<()> {
        let EnvironmentSummary { id, name, .. } = environment;
        let lock = sqlx::query!("SELECT id FROM environments WHERE id = $1 FOR UPDATE", id.0);
        lock.fetch_one(&mut *self.0).await.map_err(failed)?;
        let borrowers = sqlx::query_scalar!(
            "SELECT name FROM environments other WHERE id <> $1 AND EXISTS (
                 SELECT FROM adapters JOIN jobs ON jobs.id = job_id WHERE environment_id = $1
                     AND (adapters.id = other.adapter_id OR adapters.id IN (
                         SELECT adapter_id FROM canaries
                         WHERE environment_id = other.id AND status IN ('waiting', 'running'))))",
            id.0,
        );
        if let Some(other) = borrowers.fetch_optional(&mut *self.0).await.map_err(failed)? {
            let detail = format!(
                "`{other}` decides with an adapter that was trained in `{name}`. Promote another \
                 one there, or delete `{other}` first."
            );
            return Err(Error::new(ErrorKind::Conflict, detail));
        }
        let first = self.version(*id, 1).await?.0.definition;
        let is_question = Inline::from(Arc::unwrap_or_clone(first)).environment() == *id;
        let mark = sqlx::query_file!(
            "src/postgres/mark_environment.sql",
            id.0,
            Uuid::now_v7(),
            if is_question { DecisionId::generate().0 } else { Uuid::max() },
            id.to_string(),
            format!(r#""environment":"{name}""#),
        );
        mark.execute(&mut *self.0).await.map_err(failed)?;
        self.remove_environment(id.0).await?;
        self.note_deletion().await
    }

    async fn remove_environment(&mut self, id: Uuid) -> Result<()> {
        let own = format!(
            "(SELECT adapters.id FROM adapters JOIN jobs ON jobs.id = job_id WHERE environment_id = '{id}')"
        );
        // Environments that it was copied to lose the way back to its adapters.
        let mut sql = format!(
            "UPDATE environments SET served_version = NULL, adapter_id = NULL WHERE id = '{id}';
             DELETE FROM canaries WHERE adapter_id IN {own};
             DELETE FROM promotions WHERE adapter_id IN {own};
             UPDATE promotions SET previous_id = NULL WHERE previous_id IN {own};
             DELETE FROM adapters WHERE id IN {own};"
        );
        sql.extend(
            OF_ENVIRONMENT
                .map(|table| format!("DELETE FROM {table} WHERE environment_id = '{id}';")),
        );
        sql += &format!("DELETE FROM environments WHERE id = '{id}'");
        sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut *self.0).await.map(drop).map_err(failed)
    }

    /// Shuts everyone out and stops its work at once, and leaves the rest to [`Self::purge`].
    pub async fn delete_tenant(&mut self) -> Result<()> {
        self.lock_profile().await?;
        let query = sqlx::query_file!("src/postgres/mark_tenant.sql", Uuid::now_v7(), Uuid::max());
        query.execute(&mut *self.0).await.map(drop).map_err(failed)
    }

    /// The next that is due, without the blobs that other adapters have too.
    pub async fn due_deletion(&mut self) -> Result<Option<Deletion>> {
        let query = sqlx::query!(
            r#"SELECT id, environment_id, decisions_before, definitions, passes, ARRAY(
                   SELECT unnest(blobs) EXCEPT SELECT unnest(ARRAY[digest, held_out_digest]) FROM adapters
               ) AS "blobs!" FROM deletions WHERE due_at <= now() ORDER BY passes, id LIMIT 1"#
        );
        let Some(row) = query.fetch_optional(&mut *self.0).await.map_err(failed)? else {
            return Ok(None);
        };
        let digests = |texts: Vec<_>| texts.into_iter().map(stored_digest).collect::<Result<_>>();
        Ok(Some(Deletion {
            id: row.id,
            environment: row.environment_id.map(EnvironmentId),
            decisions_before: row.decisions_before,
            definitions: digests(row.definitions)?,
            blobs: digests(row.blobs)?,
            passes: row.passes,
        }))
    }

    /// Removes some of its rows, and answers whether there were any.
    pub async fn purge(&mut self, deletion: &Deletion) -> Result<bool> {
        let (own, tables) = match deletion.environment {
            // A question may be in use again, so its vectors are left to the next measurement.
            Some(id) => {
                let vectors = usize::from(deletion.decisions_before.is_max());
                (format!("environment_id = '{}'", id.0), &OF_TENANT[..vectors])
            }
            None => ("true".into(), &OF_TENANT[..]),
        };
        let mut removed = self
            .execute(format!(
                "WITH batch AS (
                     SELECT id FROM decisions WHERE {own} AND id < '{}' LIMIT {ROWS_AT_ONCE}
                 ), keys AS (DELETE FROM decision_keys WHERE decision_id = ANY(ARRAY(TABLE batch)))
                 DELETE FROM decisions WHERE id = ANY(ARRAY(TABLE batch))",
                deletion.decisions_before,
            ))
            .await?;
        if deletion.environment.is_none() {
            let query = sqlx::query_scalar!("SELECT id FROM environments LIMIT 1");
            if let Some(id) = query.fetch_optional(&mut *self.0).await.map_err(failed)? {
                return self.remove_environment(id).await.map(|()| true);
            }
        }
        for table in tables {
            let batch = format!("SELECT ctid FROM {table} WHERE {own} LIMIT {ROWS_AT_ONCE}");
            removed += self
                .execute(format!("DELETE FROM {table} WHERE ctid = ANY(ARRAY({batch}))"))
                .await?;
        }
        Ok(removed > 0)
    }

    /// `sql` must hold no caller's text. Answers how many rows it changed.
    async fn execute(&mut self, sql: String) -> Result<u64> {
        let done = sqlx::raw_sql(AssertSqlSafe(sql)).execute(&mut *self.0).await;
        Ok(done.map_err(failed)?.rows_affected())
    }

    /// Without `again`, the deletion is done with.
    pub async fn end_pass(&mut self, deletion: &Deletion, again: Option<Duration>) -> Result<()> {
        let query = sqlx::query!(
            "WITH done AS (DELETE FROM deletions WHERE id = $1 AND $3::timestamptz IS NULL)
             UPDATE deletions SET passes = $2, due_at = $3 WHERE id = $1 AND $3 IS NOT NULL",
            deletion.id,
            deletion.passes + 1,
            again.map(|wait| Utc::now() + wait),
        );
        query.execute(&mut *self.0).await.map_err(failed)?;
        if deletion.environment.is_some() { self.note_deletion().await } else { Ok(()) }
    }
}
