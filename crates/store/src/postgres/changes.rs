//! Which tenants have changed their keys, or what decides for them.

use dyad_domain::{Result, TenantId};

use super::{Database, failed};

/// Which transactions had committed at some moment.
pub struct Snapshot(String);

impl Database {
    /// Those whose change has committed since `earlier`, however long before that it began.
    pub async fn changes_since(
        &self,
        earlier: Option<&Snapshot>,
    ) -> Result<(Vec<TenantId>, Snapshot)> {
        let query = sqlx::query!(
            r#"SELECT pg_current_snapshot()::text AS "now!", ARRAY(
                   SELECT tenant_id FROM changes WHERE made_by >= pg_snapshot_xmin($1::text::pg_snapshot)
                       AND NOT pg_visible_in_snapshot(made_by, $1::text::pg_snapshot)) AS "tenants!""#,
            earlier.map(|snapshot| &snapshot.0),
        );
        let mut tx = self.scheduling().await?;
        let row = query.fetch_one(&mut *tx).await.map_err(failed)?;
        Ok((row.tenants.into_iter().map(TenantId).collect(), Snapshot(row.now)))
    }
}
