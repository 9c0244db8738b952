//! The audit trail. An entry is written before its request has any effect, and cannot be removed.

use dyad_domain::{Actor, AuditEntry, AuditId, Result};
use uuid::Uuid;

use super::{TenantTx, failed};

impl TenantTx {
    pub async fn add_audit_entry(&mut self, entry: &AuditEntry) -> Result<()> {
        let query = sqlx::query!(
            "INSERT INTO audit (id, actor, actor_name, operation, path, request_id, status, note)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
            entry.id.0,
            entry.actor.id,
            entry.actor.name,
            entry.operation,
            entry.path,
            entry.request_id,
            entry.status.map(i32::from),
            entry.note,
        );
        query.execute(&mut *self.0).await.map(drop).map_err(failed)
    }

    pub async fn complete_audit_entry(&mut self, entry: &AuditEntry) -> Result<()> {
        let query = sqlx::query!(
            "UPDATE audit SET status = $2, note = $3 WHERE id = $1",
            entry.id.0,
            entry.status.map(i32::from),
            entry.note,
        );
        query.execute(&mut *self.0).await.map(drop).map_err(failed)
    }

    /// The newest first.
    pub async fn audit_before(
        &mut self,
        before: Option<AuditId>,
        limit: u16,
    ) -> Result<Vec<AuditEntry>> {
        let query = sqlx::query!(
            "SELECT id, actor, actor_name, operation, path, request_id, status, note FROM audit
             WHERE id < $1 ORDER BY id DESC LIMIT $2",
            before.map_or(Uuid::max(), |id| id.0),
            i64::from(limit),
        );
        let rows = query.fetch_all(&mut *self.0).await.map_err(failed)?;
        let entries = rows.into_iter().map(|row| AuditEntry {
            id: AuditId(row.id),
            created_at: AuditId(row.id).time(),
            actor: Actor { id: row.actor, name: row.actor_name },
            operation: row.operation,
            path: row.path,
            request_id: row.request_id,
            status: row.status.map(|status| status as u16),
            note: row.note,
        });
        Ok(entries.collect())
    }
}
