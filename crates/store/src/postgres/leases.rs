//! Jobs, as workers see them. A worker holds a lease, and can write only while it does.

use std::time::Duration;

use dyad_domain::report::Report;
use dyad_domain::{
    AdapterId, Backbones, Digest, EnvironmentId, JobId, JobProgress, JobSettings, Result, TenantId,
};

use super::{Database, TenantTx, failed, from_json, stored_digest, to_json};

#[derive(Clone, Copy, Debug)]
pub struct Lease {
    pub tenant: TenantId,
    pub job: JobId,
    attempt: i32,
    pub environment: EnvironmentId,
    pub settings: JobSettings,
    pub follow_up: bool,
    pub replaces: Option<AdapterId>,
    /// Of the backbone that a stand-in is for.
    pub features: Option<Digest>,
    /// How many workers vanished while they had the job.
    pub expired_leases: i32,
}

impl Database {
    /// All tenants' jobs that no worker has.
    pub async fn count_waiting_jobs(&self) -> Result<i64> {
        let query = sqlx::query_scalar!(
            r#"SELECT count(*) AS "count!" FROM job_queue WHERE coalesce(lease_until <= now(), true)"#
        );
        query.fetch_one(&mut *self.scheduling().await?).await.map_err(failed)
    }

    /// The next job of the tenant with the fewest running, and of those, the longest wait.
    pub async fn claim_job(
        &self,
        backbones: &Backbones,
        follow_up: bool,
        term: Duration,
    ) -> Result<Option<Lease>> {
        let next = sqlx::query!(
            "WITH running AS (SELECT * FROM job_queue WHERE lease_until > now() AND follow_up = $2)
             SELECT tenant_id, job_id FROM job_queue queued
             WHERE follow_up = $2 AND (features IS NULL OR features = ANY($1)) AND due_at <= now()
                 AND (tenant_id, environment_id) NOT IN (SELECT tenant_id, environment_id FROM running)
             ORDER BY (SELECT count(*) FROM running WHERE tenant_id = queued.tenant_id), turn, job_id
             LIMIT 1",
            &Vec::from_iter(backbones.0.iter().map(|own| own.features.to_string())),
            follow_up,
        );
        let next = next.fetch_optional(&mut *self.scheduling().await?).await.map_err(failed)?;
        let Some(next) = next else { return Ok(None) };

        let (tenant, job) = (TenantId(next.tenant_id), JobId(next.job_id));
        let mut tx = self.tenant(tenant).await?;
        // One claim at a time for a tenant, so that an environment never has two jobs running.
        sqlx::query!("SELECT pg_advisory_xact_lock(hashtextextended(current_tenant()::text, 1))")
            .execute(&mut *tx.0)
            .await
            .map_err(failed)?;
        let claim = sqlx::query_file!("src/postgres/claim_job.sql", job.0, term.as_secs_f64());
        let Some(row) = claim.fetch_optional(&mut *tx.0).await.map_err(failed)? else {
            return Ok(None);
        };
        tx.commit().await?;
        Ok(Some(Lease {
            tenant,
            job,
            attempt: row.attempt,
            environment: EnvironmentId(row.environment_id),
            settings: from_json(&row.settings)?,
            follow_up,
            replaces: row.replaces.map(AdapterId),
            features: row.features.map(stored_digest).transpose()?,
            expired_leases: row.expired_leases,
        }))
    }
}

impl TenantTx {
    /// Call it before they are stored, so that deleting the environment finds them.
    pub async fn note_blobs(&mut self, lease: Lease, digests: &[Digest]) -> Result<()> {
        let query = sqlx::query!(
            "UPDATE jobs SET blobs = blobs || $2 WHERE id = $1 RETURNING id",
            lease.job.0,
            &Vec::from_iter(digests.iter().map(Digest::to_string)),
        );
        query.fetch_one(&mut *self.0).await.map(drop).map_err(failed)
    }
}

/// Each of these answers false, and changes nothing, if the job was cancelled or claimed again.
impl TenantTx {
    pub async fn renew_lease(
        &mut self,
        lease: Lease,
        term: Duration,
        progress: JobProgress,
    ) -> Result<bool> {
        let query = sqlx::query!(
            "WITH renewed AS (
                 UPDATE job_queue SET lease_until = now() + make_interval(secs => $3)
                 WHERE job_id = $1 AND attempt = $2 AND lease_until IS NOT NULL RETURNING job_id
             )
             UPDATE jobs SET progress = $4 WHERE id IN (SELECT job_id FROM renewed)",
            lease.job.0,
            lease.attempt,
            term.as_secs_f64(),
            to_json(&progress)?,
        );
        Ok(query.execute(&mut *self.0).await.map_err(failed)?.rows_affected() > 0)
    }

    /// Puts the job back in the queue.
    pub async fn release_job(&mut self, lease: Lease, delay: Duration) -> Result<bool> {
        let query = sqlx::query!(
            "WITH released AS (
                 UPDATE job_queue SET lease_until = NULL, due_at = now() + make_interval(secs => $3)
                 WHERE job_id = $1 AND attempt = $2 RETURNING job_id
             )
             UPDATE jobs SET status = 'queued' WHERE id IN (SELECT job_id FROM released)",
            lease.job.0,
            lease.attempt,
            delay.as_secs_f64(),
        );
        Ok(query.execute(&mut *self.0).await.map_err(failed)?.rows_affected() > 0)
    }

    pub async fn finish_job(
        &mut self,
        lease: Lease,
        outcome: Result<&Report, &str>,
    ) -> Result<bool> {
        let query = sqlx::query!(
            "WITH finished AS (
                 DELETE FROM job_queue WHERE job_id = $1 AND attempt = $2 RETURNING job_id
             )
             UPDATE jobs SET status = $3, report = $4, error = $5, progress = NULL, finished_at = now()
             WHERE id IN (SELECT job_id FROM finished)",
            lease.job.0,
            lease.attempt,
            if outcome.is_ok() { "succeeded" } else { "failed" },
            outcome.ok().map(to_json).transpose()?,
            outcome.err(),
        );
        Ok(query.execute(&mut *self.0).await.map_err(failed)?.rows_affected() > 0)
    }
}
