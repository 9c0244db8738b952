//! Jobs, as tenants see them.

use chrono::{DateTime, Utc};
use dyad_domain::{AdapterId, Digest, EnvironmentId, Job, JobId, JobSettings, Result};
use uuid::Uuid;

use super::{TenantTx, failed, from_json, from_word, stored_name, to_json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobCause {
    Requested,
    /// Goes on from this job with more of the language block, and stands in for what that did.
    FollowUp(JobId, Option<(AdapterId, Digest)>),
    /// Trains the adapter again for the model with these features.
    NewModel(AdapterId, Digest),
}

impl TenantTx {
    /// A requested job outdates the environment's follow-ups, and cancels them.
    pub async fn create_job(
        &mut self,
        environment: EnvironmentId,
        settings: JobSettings,
        cause: JobCause,
    ) -> Result<JobId> {
        let (follows, stand_in) = match cause {
            JobCause::FollowUp(job, stand_in) => (Some(job.0), stand_in),
            JobCause::NewModel(adapter, features) => (None, Some((adapter, features))),
            JobCause::Requested => {
                self.cancel_follow_ups(environment).await?;
                self.check_room_for_job().await?;
                (None, None)
            }
        };
        let (replaces, features) = stand_in.unzip();
        let id = JobId::generate();
        let query = sqlx::query!(
            "WITH job AS (
                 INSERT INTO jobs (id, environment_id, settings, follows, replaces)
                 VALUES ($1, $2, $3, $4, $5)
             )
             INSERT INTO job_queue (job_id, environment_id, follow_up, features)
             VALUES ($1, $2, $4::uuid IS NOT NULL, $6)",
            id.0,
            environment.0,
            to_json(&settings)?,
            follows,
            replaces.map(|id| id.0),
            features.map(String::from),
        );
        query.execute(&mut *self.0).await.map(|_| id).map_err(failed)
    }

    /// Does nothing to a job that has ended.
    pub async fn cancel_job(&mut self, id: JobId) -> Result<()> {
        self.cancel(Some(id.0), None).await
    }

    pub async fn cancel_follow_ups(&mut self, environment: EnvironmentId) -> Result<()> {
        self.cancel(None, Some(environment.0)).await
    }

    async fn cancel(&mut self, job: Option<Uuid>, follow_ups_of: Option<Uuid>) -> Result<()> {
        let query = sqlx::query!(
            "WITH dropped AS (
                 DELETE FROM job_queue WHERE job_id = $1 OR follow_up AND environment_id = $2
                 RETURNING job_id
             )
             UPDATE jobs SET status = 'cancelled', progress = NULL, finished_at = now()
             WHERE id IN (SELECT job_id FROM dropped)",
            job,
            follow_ups_of,
        );
        query.execute(&mut *self.0).await.map(drop).map_err(failed)
    }

    pub async fn job(&mut self, id: JobId) -> Result<Option<Job>> {
        let query = sqlx::query!(
            r#"SELECT name, status, settings, progress, report, error, jobs.created_at, finished_at,
                   adapters.id AS "adapter?",
                   EXISTS (SELECT FROM promotions WHERE environment_id = jobs.environment_id
                       AND adapter_id = adapters.id) AS "promoted!",
                   (SELECT id FROM jobs WHERE follows = $1) AS follow_up
               FROM jobs JOIN environments ON environments.id = environment_id
               LEFT JOIN adapters ON job_id = jobs.id WHERE jobs.id = $1"#,
            id.0,
        );
        let Some(row) = query.fetch_optional(&mut *self.0).await.map_err(failed)? else {
            return Ok(None);
        };
        Ok(Some(Job {
            id,
            environment: stored_name(row.name)?,
            status: from_word(row.status)?,
            settings: from_json(&row.settings)?,
            progress: row.progress.as_deref().map(from_json).transpose()?,
            adapter: row.adapter.map(AdapterId),
            promoted: row.promoted,
            report: row.report.as_deref().map(from_json).transpose()?,
            follow_up: row.follow_up.map(JobId),
            error: row.error,
            created_at: row.created_at,
            finished_at: row.finished_at,
        }))
    }

    /// The newest first.
    pub async fn jobs_before(
        &mut self,
        environment: EnvironmentId,
        before: Option<JobId>,
        limit: u16,
    ) -> Result<Vec<Job>> {
        let query = sqlx::query_scalar!(
            "SELECT id FROM jobs WHERE environment_id = $1 AND id < $2 ORDER BY id DESC LIMIT $3",
            environment.0,
            before.map_or(Uuid::max(), |id| id.0),
            i64::from(limit),
        );
        let mut jobs = Vec::new();
        for id in query.fetch_all(&mut *self.0).await.map_err(failed)? {
            jobs.extend(self.job(JobId(id)).await?);
        }
        Ok(jobs)
    }

    /// When the latest requested job was made, and whether one has yet to end.
    pub async fn latest_job(
        &mut self,
        environment: EnvironmentId,
    ) -> Result<(DateTime<Utc>, bool)> {
        let query = sqlx::query!(
            r#"SELECT max(created_at) AS latest, coalesce(bool_or(finished_at IS NULL), false) AS "open!"
               FROM jobs WHERE environment_id = $1 AND follows IS NULL AND replaces IS NULL"#,
            environment.0,
        );
        let row = query.fetch_one(&mut *self.0).await.map_err(failed)?;
        Ok((row.latest.unwrap_or_default(), row.open))
    }

    /// Whether a job that trains the adapter again is queued for these features, or failed lately.
    pub async fn is_being_replaced(
        &mut self,
        adapter: AdapterId,
        features: Digest,
    ) -> Result<bool> {
        let query = sqlx::query_scalar!(
            r#"SELECT EXISTS (SELECT FROM jobs LEFT JOIN job_queue ON id = job_id WHERE replaces = $1
                   AND (features = $2 OR status = 'failed' AND finished_at > now() - interval '1 hour')
               ) AS "queued!""#,
            adapter.0,
            features.to_string(),
        );
        query.fetch_one(&mut *self.0).await.map_err(failed)
    }
}
