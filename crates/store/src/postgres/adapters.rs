//! Adapters, and which of them an environment serves.

use chrono::{DateTime, Utc};
use dyad_domain::{
    Adapter, AdapterFile, AdapterId, Digest, EnvironmentId, JobId, JobSettings, Result,
};
use uuid::Uuid;

use super::{TenantTx, failed, from_json, stored_digest};

/// How an adapter was made.
#[derive(Clone, Copy)]
pub struct Provenance {
    pub file: AdapterFile,
    /// The adapter itself, or the one that it stands in for.
    pub lineage: AdapterId,
    pub job: JobId,
    pub environment: EnvironmentId,
    pub settings: JobSettings,
    pub version: i32,
    pub held_out: Digest,
    pub learned_until: DateTime<Utc>,
}

impl Provenance {
    pub fn describe(&self) -> Adapter {
        let AdapterFile { id, digest, features } = self.file;
        Adapter {
            id,
            job: self.job,
            version: self.version,
            features: features.into(),
            replaces: Some(self.lineage).filter(|first| *first != id),
            digest: digest.into(),
            created_at: id.time(),
        }
    }
}

impl TenantTx {
    pub async fn add_adapter(&mut self, new: &Provenance) -> Result<()> {
        let query = sqlx::query!(
            "INSERT INTO adapters
                 (id, lineage, job_id, version, features, digest, held_out_digest, learned_until)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
            new.file.id.0,
            new.lineage.0,
            new.job.0,
            new.version,
            new.file.features.to_string(),
            new.file.digest.to_string(),
            new.held_out.to_string(),
            new.learned_until,
        );
        query.execute(&mut *self.0).await.map(drop).map_err(failed)
    }

    pub async fn adapter(&mut self, id: AdapterId) -> Result<Option<Provenance>> {
        let query = sqlx::query!(
            "SELECT lineage, job_id, environment_id, settings, version, features, digest,
                 held_out_digest, learned_until
             FROM adapters JOIN jobs ON jobs.id = job_id WHERE adapters.id = $1",
            id.0,
        );
        let Some(row) = query.fetch_optional(&mut *self.0).await.map_err(failed)? else {
            return Ok(None);
        };
        let (digest, features) = (stored_digest(row.digest)?, stored_digest(row.features)?);
        Ok(Some(Provenance {
            file: AdapterFile { id, digest, features },
            lineage: AdapterId(row.lineage),
            job: JobId(row.job_id),
            environment: EnvironmentId(row.environment_id),
            settings: from_json(&row.settings)?,
            version: row.version,
            held_out: stored_digest(row.held_out_digest)?,
            learned_until: row.learned_until,
        }))
    }

    /// The adapter's own file, then those that stand in for it under other models, the newest first.
    pub async fn adapter_files(&mut self, id: Option<AdapterId>) -> Result<Vec<AdapterFile>> {
        let Some(id) = id else { return Ok(Vec::new()) };
        let query = sqlx::query!(
            "SELECT id, digest, features FROM adapters
             WHERE lineage = (SELECT lineage FROM adapters WHERE id = $1) ORDER BY id <> $1, id DESC",
            id.0,
        );
        let rows = query.fetch_all(&mut *self.0).await.map_err(failed)?;
        let files = rows.into_iter().map(|row| {
            let (digest, features) = (stored_digest(row.digest)?, stored_digest(row.features)?);
            Ok(AdapterFile { id: AdapterId(row.id), digest, features })
        });
        files.collect()
    }

    /// Those trained for the environment or copied to it, the newest first, from `newest` on.
    pub async fn adapters_from(
        &mut self,
        environment: EnvironmentId,
        newest: Option<AdapterId>,
        limit: u16,
    ) -> Result<Vec<AdapterId>> {
        let query = sqlx::query_scalar!(
            r#"SELECT id AS "id!" FROM (
                   SELECT adapters.id FROM adapters JOIN jobs ON jobs.id = job_id WHERE environment_id = $1
                   UNION SELECT adapter_id FROM promotions WHERE environment_id = $1
               ) AS own WHERE id <= $2 ORDER BY id DESC LIMIT $3"#,
            environment.0,
            newest.map_or(Uuid::max(), |id| id.0),
            i64::from(limit),
        );
        Ok(query
            .fetch_all(&mut *self.0)
            .await
            .map_err(failed)?
            .into_iter()
            .map(AdapterId)
            .collect())
    }

    /// The served adapter. Nobody else can change it, or the canary, until this commits.
    pub async fn lock_adapter(&mut self, environment: EnvironmentId) -> Result<Option<AdapterId>> {
        let query = sqlx::query_scalar!(
            "SELECT adapter_id FROM environments WHERE id = $1 FOR NO KEY UPDATE",
            environment.0,
        );
        Ok(query.fetch_one(&mut *self.0).await.map_err(failed)?.map(AdapterId))
    }

    /// What was served before `current` was last promoted. The outer `None`: it never was.
    pub async fn previous_adapter(
        &mut self,
        environment: EnvironmentId,
        current: Option<AdapterId>,
    ) -> Result<Option<Option<AdapterId>>> {
        let query = sqlx::query_scalar!(
            "SELECT previous_id FROM promotions
             WHERE environment_id = $1 AND adapter_id IS NOT DISTINCT FROM $2
             ORDER BY number DESC LIMIT 1",
            environment.0,
            current.map(|id| id.0),
        );
        let previous = query.fetch_optional(&mut *self.0).await.map_err(failed)?;
        Ok(previous.map(|id| id.map(AdapterId)))
    }

    /// Serves the adapter, and remembers what it replaced. Call [`Self::lock_adapter`] first.
    pub async fn promote(
        &mut self,
        environment: EnvironmentId,
        adapter: Option<AdapterId>,
    ) -> Result<()> {
        let query = sqlx::query!(
            "INSERT INTO promotions (environment_id, number, adapter_id, previous_id)
             SELECT id, (SELECT coalesce(max(number) + 1, 0) FROM promotions WHERE environment_id = $1), $2, adapter_id
             FROM environments WHERE id = $1 AND adapter_id IS DISTINCT FROM $2",
            environment.0,
            adapter.map(|id| id.0),
        );
        query.execute(&mut *self.0).await.map_err(failed)?;
        self.serve_adapter(environment, adapter).await
    }

    /// Also stops the canaries, whose evidence was about another incumbent.
    pub async fn serve_adapter(
        &mut self,
        environment: EnvironmentId,
        adapter: Option<AdapterId>,
    ) -> Result<()> {
        let query = sqlx::query!(
            "UPDATE environments SET adapter_id = $2 WHERE id = $1",
            environment.0,
            adapter.map(|id| id.0),
        );
        query.execute(&mut *self.0).await.map_err(failed)?;
        self.stop_canaries(environment).await
    }
}
