//! API keys, and the one-time links that sign in with them.

use chrono::{DateTime, Utc};
use dyad_domain::{ApiKey, Digest, Fingerprint, KeyHolder, KeyId, Result, TenantId};

use super::{Database, TenantTx, failed, stored_digest};

impl Database {
    /// Row-level security shows this transaction only the key or link whose hash it presents.
    async fn presenting(&self, hash: Digest) -> Result<TenantTx> {
        self.begin(&format!("SET LOCAL dyad.key_hash = '{hash}'")).await.map(TenantTx)
    }

    pub async fn find_key(&self, hash: Digest) -> Result<Option<KeyHolder>> {
        let query = sqlx::query!(
            "SELECT tenant_id, id FROM api_keys WHERE hash = $1 AND revoked_at IS NULL",
            hash.to_string()
        );
        let row = query.fetch_optional(&mut *self.presenting(hash).await?.0).await;
        Ok(row
            .map_err(failed)?
            .map(|row| KeyHolder { tenant: TenantId(row.tenant_id), key: KeyId(row.id) }))
    }

    /// Uses a link up, and answers the hash of its key.
    pub async fn redeem_sign_in_link(&self, hash: Digest) -> Result<Option<Digest>> {
        let (mut tx, hash) = (self.presenting(hash).await?, hash.to_string());
        let find = sqlx::query_scalar!("SELECT tenant_id FROM sign_in_links WHERE hash = $1", hash);
        let Some(tenant) = find.fetch_optional(&mut *tx.0).await.map_err(failed)? else {
            return Ok(None);
        };
        let mut tx = tx.switch(TenantId(tenant)).await?;
        let spend = sqlx::query_scalar!(
            "DELETE FROM sign_in_links WHERE hash = $1 AND expires_at > now() RETURNING key_hash",
            hash
        );
        let key_hash = spend.fetch_optional(&mut *tx.0).await.map_err(failed)?;
        tx.commit().await?;
        key_hash.map(stored_digest).transpose()
    }
}

impl TenantTx {
    /// Answers false if the key or its id is there already, even revoked.
    pub async fn add_key(&mut self, id: KeyId, name: &str, key: &Fingerprint) -> Result<bool> {
        let query = sqlx::query!(
            "INSERT INTO api_keys (id, name, hash, hint) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
            id.0,
            name,
            key.hash.to_string(),
            key.hint,
        );
        Ok(query.execute(&mut *self.0).await.map_err(failed)?.rows_affected() == 1)
    }

    /// Those that work, the oldest first. Nobody else can revoke one until this commits.
    pub async fn lock_keys(&mut self) -> Result<Vec<ApiKey>> {
        let query = sqlx::query!(
            "SELECT id, name, hint, created_at FROM api_keys WHERE revoked_at IS NULL
             ORDER BY created_at, id FOR NO KEY UPDATE"
        );
        let rows = query.fetch_all(&mut *self.0).await.map_err(failed)?;
        let keys = rows.into_iter().map(|row| ApiKey {
            id: KeyId(row.id),
            name: row.name,
            hint: row.hint,
            created_at: row.created_at,
        });
        Ok(keys.collect())
    }

    pub async fn revoke_key(&mut self, id: KeyId) -> Result<()> {
        let query = sqlx::query!("UPDATE api_keys SET revoked_at = now() WHERE id = $1", id.0);
        query.execute(&mut *self.0).await.map(drop).map_err(failed)
    }

    /// Answers when it expires.
    pub async fn add_sign_in_link(
        &mut self,
        hash: Digest,
        key_hash: Digest,
    ) -> Result<DateTime<Utc>> {
        let query = sqlx::query_scalar!(
            "WITH expired AS (DELETE FROM sign_in_links WHERE expires_at < now())
             INSERT INTO sign_in_links (hash, key_hash, expires_at)
             VALUES ($1, $2, now() + interval '1 hour') RETURNING expires_at",
            hash.to_string(),
            key_hash.to_string(),
        );
        query.fetch_one(&mut *self.0).await.map_err(failed)
    }
}
