//! Makes a request safe to repeat: its answer is kept in the transaction that has its effect.

use dyad_domain::calls::Once;
use dyad_domain::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{TenantTx, failed, from_json, to_json};

impl TenantTx {
    /// The answer that the request got before. Waits for a copy of it that is under way.
    pub async fn earlier_reply<T: DeserializeOwned>(
        &mut self,
        once: Option<&Once>,
    ) -> Result<Option<T>> {
        let Some(Once { key, request }) = once else { return Ok(None) };
        sqlx::query!(
            "SELECT pg_advisory_xact_lock(hashtextextended(current_tenant() || $1, 0))",
            key
        )
        .execute(&mut *self.0)
        .await
        .map_err(failed)?;
        let query = sqlx::query!(
            "SELECT request_digest, reply FROM replies WHERE idempotency_key = $1",
            key
        );
        match query.fetch_optional(&mut *self.0).await.map_err(failed)? {
            Some(row) if row.request_digest == request.to_string() => {
                from_json(&row.reply).map(Some)
            }
            Some(_) => Err(Error::idempotency_key_reused()),
            None => Ok(None),
        }
    }

    pub async fn commit_reply<T: Serialize>(mut self, once: Option<&Once>, reply: T) -> Result<T> {
        if let Some(Once { key, request }) = once {
            let query = sqlx::query!(
                "INSERT INTO replies (idempotency_key, request_digest, reply) VALUES ($1, $2, $3)",
                key,
                request.to_string(),
                to_json(&reply)?,
            );
            query.execute(&mut *self.0).await.map_err(failed)?;
        }
        self.commit().await.map(|()| reply)
    }
}
