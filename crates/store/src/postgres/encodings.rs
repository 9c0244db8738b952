//! The queue of versions whose action vectors are not in Redis.

use dyad_domain::{EnvironmentId, Result, TenantId};

use super::{Database, TenantTx, failed};

#[derive(Clone, Copy, Debug)]
pub struct DueEncoding {
    pub tenant: TenantId,
    pub environment: EnvironmentId,
    pub version: i32,
    /// The version is served already, and only Redis lacks its vectors.
    pub refill: bool,
}

impl Database {
    /// New versions, then those stored for another `epoch`. Tenants take turns within each kind.
    pub async fn due_encodings(&self, epoch: Option<&str>, limit: i64) -> Result<Vec<DueEncoding>> {
        let mut tx = self.scheduling().await?;
        let query = sqlx::query!(
            r#"SELECT tenant_id, environment_id, version, epoch IS NOT NULL AS "refill!" FROM encodings
             WHERE (epoch IS NULL OR epoch <> $1) AND due_at <= now()
             ORDER BY epoch IS NOT NULL, row_number() OVER (PARTITION BY tenant_id ORDER BY epoch IS NOT NULL, due_at)
             LIMIT $2"#,
            epoch,
            limit,
        );
        let rows = query.fetch_all(&mut *tx).await.map_err(failed)?;
        let due = rows.into_iter().map(|row| DueEncoding {
            tenant: TenantId(row.tenant_id),
            environment: EnvironmentId(row.environment_id),
            version: row.version,
            refill: row.refill,
        });
        Ok(due.collect())
    }
}

impl TenantTx {
    pub async fn record_progress(&mut self, due: DueEncoding, actions_done: u32) -> Result<()> {
        let query = sqlx::query!(
            "UPDATE encodings SET actions_done = $3, error = NULL WHERE environment_id = $1 AND version = $2",
            due.environment.0,
            due.version,
            actions_done as i32,
        );
        query.execute(&mut *self.0).await.map_err(failed)?;
        Ok(())
    }

    pub async fn retry_encoding(&mut self, due: DueEncoding, error: &str) -> Result<()> {
        let query = sqlx::query!(
            "UPDATE encodings SET error = $3, due_at = now() + interval '2 seconds'
             WHERE environment_id = $1 AND version = $2",
            due.environment.0,
            due.version,
            error,
        );
        query.execute(&mut *self.0).await.map_err(failed)?;
        Ok(())
    }

    /// Has Redis filled again with all of the tenant's vectors.
    pub async fn refill(&mut self) -> Result<()> {
        let query = sqlx::query!("UPDATE encodings SET epoch = '' WHERE epoch IS NOT NULL");
        query.execute(&mut *self.0).await.map(drop).map_err(failed)
    }

    /// Serves the version.
    pub async fn finish_encoding(&mut self, due: DueEncoding, epoch: &str) -> Result<()> {
        // The environment's row first, as in an edit, so that the two cannot deadlock.
        self.serve_version(due.environment, due.version).await?;
        let finish = sqlx::query!(
            "UPDATE encodings SET epoch = $3, error = NULL WHERE environment_id = $1 AND version = $2",
            due.environment.0,
            due.version,
            epoch,
        );
        finish.execute(&mut *self.0).await.map_err(failed)?;
        Ok(())
    }
}
