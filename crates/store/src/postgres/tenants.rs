//! Tenants, with their limits and settings.

use dyad_domain::{Error, ErrorKind, Limits, Profile, Result, TenantId, TenantSettings};
use sqlx::Postgres;
use sqlx::postgres::PgArguments;
use sqlx::query::Query;
use uuid::Uuid;

use super::{Database, TenantTx, failed, from_json, to_json};

impl Database {
    /// For the operator, in the order of their ids.
    pub async fn tenants_after(&self, after: Option<TenantId>, limit: u16) -> Result<Vec<Profile>> {
        TenantTx::new(self.metering().await?).profiles(after, limit).await
    }
}

impl TenantTx {
    /// Creates this transaction's tenant, and answers false if it exists or was deleted.
    pub async fn create_tenant(&mut self, name: &str, limits: Limits) -> Result<bool> {
        let query = sqlx::query!(
            "INSERT INTO tenants (name, limits) VALUES ($1, $2) ON CONFLICT DO NOTHING",
            name,
            to_json(&limits)?,
        );
        Ok(query.execute(&mut *self.0).await.map_err(failed)?.rows_affected() == 1)
    }

    pub async fn profile(&mut self) -> Result<Profile> {
        self.profiles(None, 1).await?.pop().ok_or_else(|| Error::missing("tenant"))
    }

    async fn profiles(&mut self, after: Option<TenantId>, limit: u16) -> Result<Vec<Profile>> {
        let query = sqlx::query!(
            r#"SELECT tenant_id, name, created_at, limits, retention_days, store_text,
                   (SELECT bytes FROM storage WHERE tenant_id = tenants.tenant_id)
               FROM tenants WHERE tenants.deleted_at IS NULL AND tenant_id > $1
                   AND tenant_id BETWEEN coalesce(current_tenant(), $1) AND coalesce(current_tenant(), $3)
               ORDER BY tenant_id LIMIT $2"#,
            after.map_or(Uuid::nil(), |id| id.0),
            i64::from(limit),
            Uuid::max(),
        );
        let rows = query.fetch_all(&mut *self.0).await.map_err(failed)?;
        let profiles = rows.into_iter().map(|row| {
            let retention_days = row.retention_days.map(i32::unsigned_abs);
            Ok(Profile {
                id: TenantId(row.tenant_id),
                name: row.name,
                created_at: row.created_at,
                limits: from_json(&row.limits)?,
                settings: TenantSettings { retention_days, store_text: row.store_text },
                stored_bytes: row.bytes.unwrap_or_default(),
            })
        });
        profiles.collect()
    }

    /// Until this commits, nobody else who calls it can change what the tenant has a limited number of.
    pub async fn lock_profile(&mut self) -> Result<Profile> {
        let lock = sqlx::query!("SELECT tenant_id FROM tenants FOR NO KEY UPDATE");
        lock.fetch_optional(&mut *self.0).await.map_err(failed)?;
        self.profile().await
    }

    pub async fn set_limits(&mut self, limits: Limits) -> Result<()> {
        let query = sqlx::query!("UPDATE tenants SET limits = $1", to_json(&limits)?);
        query.execute(&mut *self.0).await.map(drop).map_err(failed)
    }

    pub async fn set_settings(&mut self, settings: TenantSettings) -> Result<()> {
        let query = sqlx::query!(
            "UPDATE tenants SET retention_days = $1, store_text = $2, tidy_at = now()",
            settings.retention_days.map(u32::cast_signed),
            settings.store_text,
        );
        query.execute(&mut *self.0).await.map(drop).map_err(failed)
    }

    /// Makes the change, unless it takes away the last way to manage the tenant.
    pub(super) async fn keep_administrator(
        &mut self,
        change: Query<'_, Postgres, PgArguments>,
    ) -> Result<()> {
        let any = || {
            sqlx::query_scalar!(
                r#"SELECT EXISTS (SELECT FROM users
                       WHERE tenant_id = current_tenant() AND role = 'owner' AND password IS NOT NULL
                   ) OR EXISTS (SELECT FROM api_keys WHERE tenant_id = current_tenant()
                       AND revoked_at IS NULL AND 'admin' = ANY(scopes) AND coalesce(expires_at > now(), true)
                   ) AS "any!""#
            )
        };
        self.lock_profile().await?;
        let had_one = any().fetch_one(&mut *self.0).await.map_err(failed)?;
        change.execute(&mut *self.0).await.map_err(failed)?;
        if had_one && !any().fetch_one(&mut *self.0).await.map_err(failed)? {
            let detail =
                "This is the last key or owner that can manage keys and users. Add another first.";
            return Err(Error::new(ErrorKind::Conflict, detail));
        }
        Ok(())
    }

    pub(super) async fn check_room_for_job(&mut self) -> Result<()> {
        let limit = self.lock_profile().await?.limits.jobs;
        if self.open_jobs().await? >= limit.into() {
            let detail = format!("Your limit is {limit} unfinished jobs. Wait, or cancel some.");
            return Err(Error::new(ErrorKind::Overloaded, detail).at("jobs"));
        }
        Ok(())
    }

    /// Call it after the change that added `more` of them.
    pub(super) async fn check_actions(&mut self, more: i64) -> Result<()> {
        if more <= 0 {
            return Ok(());
        }
        let limit = self.lock_profile().await?.limits.actions;
        let count = self.action_count().await?;
        if count > limit.into() {
            let detail = format!(
                "Your environments would have {count} actions, and your limit is {limit}. Remove \
                 some, or ask the operator for more."
            );
            return Err(Error::new(ErrorKind::OverLimit, detail).at("actions"));
        }
        Ok(())
    }
}
