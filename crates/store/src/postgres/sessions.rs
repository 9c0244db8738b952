//! Sessions, the one-time links that begin them, and whom a credential stands for.

use chrono::{DateTime, Utc};
use dyad_domain::limits::SESSIONS;
use dyad_domain::{Credential, Digest, Holder, KeyId, Result, TenantId, UserId};

use super::{Database, TenantTx, failed, stored_digest};

/// Whose a session or a link is. It ends with them.
#[derive(Clone, Copy)]
pub enum Bearer {
    Key(KeyId),
    User(UserId),
}

pub struct NewSession {
    pub hash: Digest,
    pub bearer: Bearer,
    pub is_link: bool,
    pub expires_at: DateTime<Utc>,
}

impl Database {
    /// Row-level security shows this transaction only the rows whose hash it presents.
    pub(super) async fn presenting(&self, hash: Digest) -> Result<TenantTx> {
        self.begin(&format!("SET LOCAL dyad.key_hash = '{hash}'")).await.map(TenantTx::new)
    }

    /// The tenant of the key, session or link with this hash, even if that no longer works.
    pub async fn tenant_of(&self, hash: Digest) -> Result<Option<TenantId>> {
        let query = sqlx::query_scalar!(
            r#"SELECT tenant_id AS "tenant_id!" FROM api_keys WHERE hash = $1
               UNION ALL SELECT tenant_id FROM sessions WHERE hash = $1"#,
            hash.to_string(),
        );
        let tenant = query.fetch_optional(&mut *self.presenting(hash).await?.0).await;
        Ok(tenant.map_err(failed)?.map(TenantId))
    }
}

impl TenantTx {
    /// By the hash of a key or a session. A key that has expired is found too.
    pub async fn credential(
        &mut self,
        tenant: TenantId,
        hash: Digest,
    ) -> Result<Option<Credential>> {
        let query = sqlx::query!(
            "SELECT key_hash, user_id, by_link FROM sessions
             WHERE hash = $1 AND NOT is_link AND expires_at > now()",
            hash.to_string(),
        );
        let session = query.fetch_optional(&mut *self.0).await.map_err(failed)?;
        let (key, user, by_link) =
            session.map_or((None, None, false), |row| (row.key_hash, row.user_id, row.by_link));
        let holder = match user {
            Some(user) => self.users(Some(UserId(user))).await?.pop().map(Holder::User),
            None => {
                let key = key.map_or(Ok(hash), stored_digest)?;
                self.keys_with(Some(key)).await?.pop().map(Holder::Key)
            }
        };
        Ok(holder.map(|holder| Credential { tenant, holder, by_link }))
    }

    /// Ends the bearer's oldest sessions or links, if there are too many. A user has one link.
    pub async fn add_session(&mut self, new: &NewSession) -> Result<()> {
        let (key, user) = match new.bearer {
            Bearer::Key(id) => (Some(id.0), None),
            Bearer::User(id) => (None, Some(id.0)),
        };
        let query = sqlx::query!(
            "WITH key AS (SELECT hash FROM api_keys WHERE tenant_id = current_tenant() AND id = $2), ended AS (
                 DELETE FROM sessions WHERE hash IN (
                     SELECT hash FROM sessions WHERE tenant_id = current_tenant()
                         AND is_link = $4 AND (key_hash = (TABLE key) OR user_id = $3)
                     ORDER BY expires_at DESC OFFSET $6)
             )
             INSERT INTO sessions (hash, key_hash, user_id, is_link, by_link, expires_at)
             VALUES ($1, (TABLE key), $3, $4, $4, $5)",
            new.hash.to_string(),
            key,
            user,
            new.is_link,
            new.expires_at,
            if new.is_link && user.is_some() { 0 } else { SESSIONS - 1 },
        );
        query.execute(&mut *self.0).await.map(drop).map_err(failed)
    }

    /// Turns a link into a session, and answers whether it was still good.
    pub async fn redeem_link(
        &mut self,
        link: Digest,
        session: Digest,
        end: DateTime<Utc>,
    ) -> Result<bool> {
        let query = sqlx::query!(
            "UPDATE sessions SET hash = $2, is_link = false, expires_at = $3
             WHERE hash = $1 AND is_link AND expires_at > now()",
            link.to_string(),
            session.to_string(),
            end,
        );
        Ok(query.execute(&mut *self.0).await.map_err(failed)?.rows_affected() == 1)
    }

    pub async fn end_session(&mut self, hash: Digest) -> Result<()> {
        let query = sqlx::query!("DELETE FROM sessions WHERE hash = $1", hash.to_string());
        query.execute(&mut *self.0).await.map(drop).map_err(failed)
    }
}
