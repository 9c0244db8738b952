//! What the registry does for each tenant from time to time: expiring rows, and measuring the rest.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use chrono::{DateTime, TimeDelta, Utc};
use dyad_domain::{DecisionId, EnvironmentId, Result, Step, TenantId};

use super::{Database, TenantTx, failed};

const DECISIONS_AT_ONCE: i64 = 10_000;

/// A registry's turn at a tenant. It ends by itself at this time.
#[derive(Clone, Copy)]
pub struct Visit {
    pub tenant: TenantId,
    until: DateTime<Utc>,
}

impl Database {
    /// Takes the tenant that has been due for longest.
    pub async fn begin_tidying(&self, term: Duration) -> Result<Option<Visit>> {
        let next = sqlx::query_scalar!(
            "SELECT tenant_id FROM tenants WHERE tidy_at <= now() ORDER BY tidy_at LIMIT 1"
        );
        let next = next.fetch_optional(&mut *self.scheduling().await?).await.map_err(failed)?;
        let Some(tenant) = next.map(TenantId) else { return Ok(None) };
        let mut tx = self.tenant(tenant).await?;
        let claim = sqlx::query_scalar!(
            "UPDATE tenants SET tidy_at = now() + make_interval(secs => $1) WHERE tidy_at <= now()
             RETURNING tidy_at",
            term.as_secs_f64(),
        );
        let until = claim.fetch_optional(&mut *tx.0).await.map_err(failed)?.flatten();
        tx.commit().await?;
        Ok(until.map(|until| Visit { tenant, until }))
    }
}

impl TenantTx {
    /// Plans the next visit, unless someone has asked for one during this.
    pub async fn end_tidying(&mut self, visit: Visit, wait: Duration) -> Result<()> {
        let query = sqlx::query!(
            "UPDATE tenants SET tidy_at = (
                 SELECT CASE WHEN min(due) < now() THEN now() ELSE min(due) END FROM (
                     SELECT due_at FROM deletions
                     UNION ALL SELECT now() + make_interval(secs => $2) WHERE tenants.deleted_at IS NULL
                     UNION ALL SELECT next_measurement(storage) FROM storage
                     WHERE tenant_id = current_tenant() AND tenants.deleted_at IS NULL
                 ) AS times (due))
             WHERE tidy_at = $1",
            visit.until,
            wait.as_secs_f64(),
        );
        query.execute(&mut *self.0).await.map(drop).map_err(failed)
    }

    /// Has the tenant's storage measured again soon, and vectors that nothing needs removed.
    pub(super) async fn note_deletion(&mut self) -> Result<()> {
        let visit = sqlx::query!("UPDATE tenants SET tidy_at = now()");
        visit.execute(&mut *self.0).await.map_err(failed)?;
        let query = sqlx::query!(
            "INSERT INTO storage (bytes, deleted_at)
             SELECT 0, now() FROM tenants WHERE tenant_id = current_tenant() AND deleted_at IS NULL
             ON CONFLICT (tenant_id) DO UPDATE SET deleted_at = now()"
        );
        query.execute(&mut *self.0).await.map(drop).map_err(failed)
    }

    pub async fn drop_expired(&mut self) -> Result<()> {
        let query = sqlx::query!(
            "WITH ended AS (DELETE FROM sessions WHERE expires_at < now())
             DELETE FROM replies WHERE created_at < now() - interval '7 days'"
        );
        query.execute(&mut *self.0).await.map(drop).map_err(failed)
    }

    /// Deletes some decisions that are past the retention and have no feedback, nor a default
    /// reward to come, or some episodes. Answers whether more may be left.
    pub async fn trim_log(&mut self, days: u32) -> Result<bool> {
        if self.trim_episodes(Utc::now() - TimeDelta::days(days.into())).await? {
            return Ok(true);
        }
        let query = sqlx::query!(
            r#"SELECT decisions.id, environments.id AS "environment?" FROM (
                   SELECT id, environment_id FROM decisions
                   WHERE id > (SELECT trimmed_to FROM tenants WHERE tenant_id = current_tenant())
                       AND id < $1 ORDER BY id LIMIT $2
               ) AS decisions LEFT JOIN environments ON environments.id = environment_id ORDER BY 1"#,
            DecisionId::first_at(Step::Hour.start(Utc::now() - TimeDelta::days(days.into()), 0)).0,
            DECISIONS_AT_ONCE,
        );
        let rows = query.fetch_all(&mut *self.0).await.map_err(failed)?;
        let Some(last) = rows.last() else { return Ok(false) };
        // The charts outlast the rows.
        for environment in BTreeSet::from_iter(rows.iter().filter_map(|row| row.environment)) {
            if !self.sum_traffic_past(EnvironmentId(environment), last.id).await? {
                return Ok(true);
            }
        }
        let ids = Vec::from_iter(rows.iter().map(|row| row.id));
        self.lock_log(true).await?;
        let trim = sqlx::query_file_scalar!("src/postgres/trim_log.sql", &ids, last.id);
        if trim.fetch_one(&mut *self.0).await.map_err(failed)? {
            self.note_deletion().await?;
        }
        Ok(true)
    }

    /// Answers whether a measurement is due. It reads all of the tenant's rows, so until it has
    /// ended it counts as a long one, and neither another registry nor a failure soon repeats it.
    pub async fn begin_measuring(&mut self) -> Result<bool> {
        let query = sqlx::query!(
            "INSERT INTO storage AS old (bytes) VALUES (0)
             ON CONFLICT (tenant_id) DO UPDATE SET measured_at = now(), measuring_seconds = 180
             WHERE next_measurement(old) <= now()"
        );
        Ok(query.execute(&mut *self.0).await.map_err(failed)?.rows_affected() > 0)
    }

    /// After a deletion, this first removes the vectors of states that nothing has any more.
    pub async fn measure(&mut self, blob_bytes: u64) -> Result<()> {
        let began = Instant::now();
        let sweep = sqlx::query_file!("src/postgres/sweep_vectors.sql");
        sweep.execute(&mut *self.0).await.map_err(failed)?;
        let measure = sqlx::query_file_scalar!("src/postgres/measure.sql");
        let bytes = measure.fetch_one(&mut *self.0).await.map_err(failed)?;
        let save = sqlx::query!(
            "INSERT INTO storage AS old (bytes, measured_at, measuring_seconds) VALUES ($1, now(), $2)
             ON CONFLICT (tenant_id) DO UPDATE SET bytes = $1, measured_at = now(), measuring_seconds = $2,
                 deleted_at = CASE WHEN old.deleted_at > now() - interval '1 second' THEN old.deleted_at END",
            bytes + blob_bytes.cast_signed(),
            began.elapsed().as_secs_f64(),
        );
        save.execute(&mut *self.0).await.map(drop).map_err(failed)
    }
}
