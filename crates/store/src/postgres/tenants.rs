use dyad_domain::{Digest, Result, TenantId};

use super::{Database, TenantTx, failed};

impl Database {
    /// Row-level security shows this transaction only the key whose hash it presents.
    pub async fn find_key(&self, hash: Digest) -> Result<Option<TenantId>> {
        let mut tx = self.begin(&format!("SET LOCAL dyad.key_hash = '{hash}'")).await?;
        let query =
            sqlx::query_scalar!("SELECT tenant_id FROM api_keys WHERE hash = $1", hash.to_string());
        Ok(query.fetch_optional(&mut *tx).await.map_err(failed)?.map(TenantId))
    }
}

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

    pub async fn add_key(&mut self, hash: Digest) -> Result<()> {
        let query = sqlx::query!(
            "INSERT INTO api_keys (hash) VALUES ($1) ON CONFLICT DO NOTHING",
            hash.to_string()
        );
        query.execute(&mut *self.0).await.map_err(failed)?;
        Ok(())
    }
}
