//! What tenants have used.

use std::ops::AddAssign;

use chrono::NaiveDate;
use dyad_domain::{Counts, DailyUsage, Result, TenantId, Usage};
use serde_json::json;

use super::{Database, TenantTx, failed, to_json};

/// What one gateway has counted since it last wrote.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Metered {
    pub counts: Counts,
    /// An estimate of what was stored.
    pub bytes: i64,
}

impl AddAssign for Metered {
    fn add_assign(&mut self, Self { counts, bytes }: Self) {
        self.counts.requests += counts.requests;
        self.counts.refused += counts.refused;
        self.counts.decisions += counts.decisions;
        self.counts.tokens += counts.tokens;
        self.bytes += bytes;
    }
}

impl Database {
    /// Answers how many bytes each of these tenants now stores.
    pub async fn meter(&self, used: &[(TenantId, Metered)]) -> Result<Vec<(TenantId, i64)>> {
        let rows = used.iter().map(|(tenant, Metered { counts, bytes })| {
            let mut row = json!(counts);
            (row["tenant_id"], row["bytes"]) = (json!(tenant.0), json!(bytes));
            row
        });
        let query = sqlx::query_file!("src/postgres/meter.sql", to_json(&Vec::from_iter(rows))?);
        let mut tx = self.metering().await?;
        let stored = query.fetch_all(&mut *tx).await.map_err(failed)?;
        tx.commit().await.map_err(failed)?;
        Ok(stored.into_iter().map(|row| (TenantId(row.tenant_id), row.bytes)).collect())
    }
}

impl TenantTx {
    pub async fn usage(&mut self, from: NaiveDate) -> Result<Usage> {
        let query = sqlx::query!(
            "SELECT day, requests, refused, decisions, tokens FROM usage
             WHERE tenant_id = current_tenant() AND day >= $1 ORDER BY day",
            from,
        );
        let rows = query.fetch_all(&mut *self.0).await.map_err(failed)?;
        let days = rows.into_iter().map(|row| DailyUsage {
            day: row.day,
            counts: Counts {
                requests: row.requests,
                refused: row.refused,
                decisions: row.decisions,
                tokens: row.tokens,
            },
        });
        Ok(Usage {
            days: days.collect(),
            actions: self.action_count().await?,
            jobs: self.open_jobs().await?,
        })
    }

    pub(super) async fn action_count(&mut self) -> Result<i64> {
        let query = sqlx::query_scalar!(
            "SELECT sum(actions_total) FROM encodings WHERE tenant_id = current_tenant()"
        );
        Ok(query.fetch_one(&mut *self.0).await.map_err(failed)?.unwrap_or_default())
    }

    pub(super) async fn open_jobs(&mut self) -> Result<i64> {
        let query = sqlx::query_scalar!(
            r#"SELECT count(*) AS "count!" FROM job_queue WHERE tenant_id = current_tenant() AND NOT follow_up"#
        );
        query.fetch_one(&mut *self.0).await.map_err(failed)
    }
}
