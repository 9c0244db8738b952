//! A tenant's users. An address may belong to several tenants, with a password for each.

use dyad_domain::limits::USERS;
use dyad_domain::{Email, Error, ErrorKind, Result, Role, TenantId, User, UserId};

use super::{Database, TenantTx, failed, from_word, to_word};

/// Each costs a slow hash.
const TRIED_TENANTS: i64 = 8;

/// A user whom an address may mean, with the hash of the password.
pub struct Candidate {
    pub tenant: TenantId,
    pub user: UserId,
    pub password: String,
}

impl Database {
    /// The oldest first, so that a tenant cannot crowd others out by inviting their users.
    pub async fn candidates(
        &self,
        email: &Email,
        tenant: Option<TenantId>,
    ) -> Result<Vec<Candidate>> {
        let query = sqlx::query!(
            r#"SELECT tenant_id, id, password AS "password!" FROM users
               WHERE hash = $1 AND password IS NOT NULL AND coalesce(tenant_id = $2, true)
               ORDER BY created_at LIMIT $3"#,
            email.digest().to_string(),
            tenant.map(|tenant| tenant.0),
            TRIED_TENANTS,
        );
        let mut tx = self.presenting(email.digest()).await?;
        let rows = query.fetch_all(&mut *tx.0).await.map_err(failed)?;
        let found = rows.into_iter().map(|row| Candidate {
            tenant: TenantId(row.tenant_id),
            user: UserId(row.id),
            password: row.password,
        });
        Ok(found.collect())
    }
}

impl TenantTx {
    pub async fn add_user(&mut self, email: &Email, role: Role) -> Result<User> {
        if self.users(None).await?.len() >= USERS {
            let detail = format!("A tenant can have {USERS} users. Remove one first.");
            return Err(Error::new(ErrorKind::OverLimit, detail));
        }
        let id = UserId::generate();
        let query = sqlx::query!(
            "INSERT INTO users (id, email, hash, role) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
            id.0,
            email.as_str(),
            email.digest().to_string(),
            to_word(&role)?,
        );
        query.execute(&mut *self.0).await.map_err(failed)?;
        self.users(Some(id)).await?.pop().ok_or_else(|| {
            Error::new(ErrorKind::Conflict, "A user has this address already.").at("email")
        })
    }

    /// By address. With `only`, that one or none.
    pub async fn users(&mut self, only: Option<UserId>) -> Result<Vec<User>> {
        let query = sqlx::query!(
            r#"SELECT id, email, role, password IS NOT NULL AS "has_password!", created_at FROM users
               WHERE tenant_id = current_tenant() AND coalesce(id = $1, true) ORDER BY email"#,
            only.map(|id| id.0),
        );
        let rows = query.fetch_all(&mut *self.0).await.map_err(failed)?;
        let users = rows.into_iter().map(|row| {
            Ok(User {
                id: UserId(row.id),
                email: row.email,
                role: from_word(row.role)?,
                has_password: row.has_password,
                created_at: row.created_at,
            })
        });
        users.collect()
    }

    pub async fn user(&mut self, id: UserId) -> Result<User> {
        self.users(Some(id)).await?.pop().ok_or_else(|| Error::missing("user"))
    }

    pub async fn set_role(&mut self, id: UserId, role: Role) -> Result<()> {
        let query = sqlx::query!("UPDATE users SET role = $2 WHERE id = $1", id.0, to_word(&role)?);
        self.keep_administrator(query).await
    }

    /// The user's sessions end too.
    pub async fn remove_user(&mut self, id: UserId) -> Result<()> {
        self.keep_administrator(sqlx::query!("DELETE FROM users WHERE id = $1", id.0)).await
    }

    pub async fn password(&mut self, id: UserId) -> Result<Option<String>> {
        let query = sqlx::query_scalar!("SELECT password FROM users WHERE id = $1", id.0);
        query.fetch_one(&mut *self.0).await.map_err(failed)
    }

    /// Ends the user's sessions and links.
    pub async fn set_password(&mut self, id: UserId, hash: &str) -> Result<()> {
        let query = sqlx::query!(
            "WITH ended AS (DELETE FROM sessions WHERE user_id = $1)
             UPDATE users SET password = $2 WHERE id = $1",
            id.0,
            hash,
        );
        query.execute(&mut *self.0).await.map(drop).map_err(failed)
    }
}
