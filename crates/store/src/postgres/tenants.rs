use dyad_domain::Result;

use super::{TenantTx, failed};

impl TenantTx {
    /// Creates this transaction's tenant, and answers false if it already exists.
    pub async fn create_tenant(&mut self, name: &str) -> Result<bool> {
        let query =
            sqlx::query!("INSERT INTO tenants (name) VALUES ($1) ON CONFLICT DO NOTHING", name);
        Ok(query.execute(&mut *self.0).await.map_err(failed)?.rows_affected() == 1)
    }

    pub async fn tenant_name(&mut self) -> Result<String> {
        sqlx::query_scalar!("SELECT name FROM tenants")
            .fetch_one(&mut *self.0)
            .await
            .map_err(failed)
    }
}
