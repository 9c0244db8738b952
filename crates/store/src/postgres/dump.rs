//! What `pg_dump` and `pg_restore` need done around them.

use anyhow::{Context, Result, ensure};
use dyad_domain::TenantId;
use uuid::Uuid;

use super::inspect::Inspector;

/// One moment of the database. It lasts until the inspector takes another, or is dropped.
pub struct Moment {
    /// For `pg_dump --snapshot`.
    pub snapshot: String,
    pub schema: i64,
    /// Their rows hold transaction ids, which would mean something else to another server.
    pub transient_tables: Vec<String>,
}

impl Inspector {
    pub async fn hold_moment(&mut self) -> Result<Moment> {
        // The first time, there is nothing to roll back, and Postgres would warn of that.
        sqlx::raw_sql("SET client_min_messages = error").execute(&mut self.0).await?;
        let begin = "ROLLBACK; BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
            SET LOCAL idle_in_transaction_session_timeout = 0";
        sqlx::raw_sql(begin).execute(&mut self.0).await?;
        let query = "SELECT current_user::text, rolsuper OR rolbypassrls FROM pg_roles WHERE rolname = current_user";
        let (user, sees_all): (String, bool) = sqlx::query_as(query).fetch_one(&mut self.0).await?;
        ensure!(
            sees_all,
            "row-level security hides the tenants' rows from `{user}`; back up as a superuser, or \
             as a user from `CREATE ROLE dyad_backup LOGIN BYPASSRLS IN ROLE pg_read_all_data`"
        );
        let query = "SELECT pg_export_snapshot(), (SELECT max(version) FROM _sqlx_migrations), ARRAY(
            SELECT DISTINCT attrelid::regclass::text FROM pg_attribute JOIN pg_class ON oid = attrelid
            WHERE atttypid = 'xid8'::regtype AND relkind = 'r')";
        let row = sqlx::query_as(query).fetch_one(&mut self.0).await;
        let (snapshot, schema, transient_tables) = row.context("cannot read Dyad's schema")?;
        Ok(Moment { snapshot, schema, transient_tables })
    }

    /// The tenant and the digest of each adapter's file, at the moment that is held.
    pub async fn adapter_files(&mut self) -> Result<Vec<(TenantId, String)>> {
        let rows: Vec<(Uuid, String)> =
            sqlx::query_as("SELECT tenant_id, digest FROM adapters").fetch_all(&mut self.0).await?;
        Ok(rows.into_iter().map(|(tenant, digest)| (TenantId(tenant), digest)).collect())
    }

    /// Fails unless the database is empty. A dump holds no roles, so this makes the one it grants to.
    pub async fn prepare_restore(&mut self) -> Result<()> {
        let query =
            "SELECT count(*) FROM pg_class WHERE relnamespace = current_schema()::regnamespace";
        let objects: i64 = sqlx::query_scalar(query).fetch_one(&mut self.0).await?;
        ensure!(objects == 0, "the database is not empty; restore into a new one");
        let role = "DO $$ BEGIN
                IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = 'dyad_service') THEN
                    CREATE ROLE dyad_service NOLOGIN;
                END IF;
                GRANT dyad_service TO CURRENT_USER;
            EXCEPTION WHEN insufficient_privilege THEN NULL;
            END $$";
        sqlx::raw_sql(role).execute(&mut self.0).await?;
        self.check_role().await.map(drop)
    }
}
