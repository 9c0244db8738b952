//! API keys.

use chrono::{DateTime, Utc};
use dyad_domain::limits::API_KEYS;
use dyad_domain::{ApiKey, Digest, Error, ErrorKind, Fingerprint, KeyId, NewKey, Result};

use super::{TenantTx, failed, from_word, stored_name};

impl TenantTx {
    /// Answers false if the key or its id is there already, even revoked.
    pub async fn add_key(&mut self, id: KeyId, new: &NewKey, key: &Fingerprint) -> Result<bool> {
        let query = sqlx::query!(
            "INSERT INTO api_keys (id, name, hash, hint, scopes, environment, expires_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING",
            id.0,
            new.name,
            key.hash.to_string(),
            key.hint,
            &Vec::from_iter(new.scopes()?.iter().map(|scope| scope.as_str().to_owned())),
            new.environment.as_ref().map(|name| name.as_str()),
            new.expires_at,
        );
        let added = query.execute(&mut *self.0).await.map_err(failed)?.rows_affected() == 1;
        if added && self.keys().await?.len() > API_KEYS {
            let detail = format!("A tenant can have {API_KEYS} keys. Revoke one first.");
            return Err(Error::new(ErrorKind::OverLimit, detail));
        }
        Ok(added)
    }

    /// The oldest first. Those that expired over 30 days ago are left out, as revoked ones are.
    pub async fn keys(&mut self) -> Result<Vec<ApiKey>> {
        self.keys_with(None).await
    }

    pub(super) async fn keys_with(&mut self, hash: Option<Digest>) -> Result<Vec<ApiKey>> {
        let query = sqlx::query!(
            "SELECT id, name, hint, scopes, environment, created_at, expires_at FROM api_keys
             WHERE tenant_id = current_tenant() AND revoked_at IS NULL
                 AND coalesce(hash = $1, expires_at > now() - interval '30 days', true)
             ORDER BY created_at, id",
            hash.map(String::from),
        );
        let rows = query.fetch_all(&mut *self.0).await.map_err(failed)?;
        let keys = rows.into_iter().map(|row| {
            Ok(ApiKey {
                id: KeyId(row.id),
                name: row.name,
                hint: row.hint,
                scopes: row.scopes.into_iter().map(from_word).collect::<Result<_>>()?,
                environment: row.environment.map(stored_name).transpose()?,
                created_at: row.created_at,
                expires_at: row.expires_at,
            })
        });
        keys.collect()
    }

    pub async fn revoke_key(&mut self, id: KeyId) -> Result<()> {
        self.keep_administrator(sqlx::query!(
            "UPDATE api_keys SET revoked_at = now() WHERE id = $1",
            id.0
        ))
        .await
    }

    /// Has the key expire by then, and answers false if it has been retired before.
    pub async fn retire_key(&mut self, id: KeyId, at: DateTime<Utc>) -> Result<bool> {
        let query = sqlx::query!(
            "UPDATE api_keys SET expires_at = least(expires_at, $2), rotated = true
             WHERE id = $1 AND NOT rotated",
            id.0,
            at,
        );
        Ok(query.execute(&mut *self.0).await.map_err(failed)?.rows_affected() == 1)
    }
}
