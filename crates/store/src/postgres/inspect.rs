//! What an operator's commands ask of Postgres, as the URL's own user and without waiting for it.

use anyhow::{Context, Result, bail, ensure};
use sqlx::PgConnection;

use super::connect::{DatabaseOptions, check_schema_is_known, schema_version, stored_schema};

const LEAST_VERSION: i32 = 150_000;

pub struct Inspector(pub(super) PgConnection);

impl DatabaseOptions {
    pub async fn inspect(&self) -> Result<Inspector> {
        let advice = "cannot connect to Postgres; check that it runs, and DYAD_DATABASE_URL";
        self.connection().await?.map(Inspector).context(advice)
    }
}

/// Each check describes what it found, or says how to mend it.
impl Inspector {
    pub async fn check_server(&mut self) -> Result<String> {
        let query = "SELECT current_setting('server_version_num')::int, current_setting('server_version'),
            'off' IN (current_setting('fsync'), current_setting('synchronous_commit')), pg_is_in_recovery()";
        let (number, version, forgetful, standby): (i32, String, bool, bool) =
            sqlx::query_as(query).fetch_one(&mut self.0).await?;
        ensure!(number >= LEAST_VERSION, "it is version {version}; upgrade it to 15 or later");
        ensure!(!standby, "it is a standby; give the primary's URL");
        ensure!(
            !forgetful,
            "a crash would lose decisions; turn on `fsync` and `synchronous_commit`"
        );
        Ok(format!("version {version}"))
    }

    /// 0 if there is none.
    pub async fn schema(&mut self) -> Result<i64> {
        Ok(stored_schema(&mut self.0).await?)
    }

    pub async fn check_schema(&mut self) -> Result<String> {
        let (stored, known) = (self.schema().await?, schema_version());
        check_schema_is_known(stored)?;
        Ok(match stored {
            0 => "none yet; the first start or `dyad migrate` makes it".into(),
            _ if stored < known => format!("version {stored}; the next start takes it to {known}"),
            _ => format!("version {stored}"),
        })
    }

    pub async fn check_role(&mut self) -> Result<String> {
        let query = "SELECT current_user::text, me.rolsuper OR me.rolcreaterole,
                pg_has_role(service.oid, 'MEMBER'), service.rolsuper OR service.rolbypassrls
            FROM pg_roles me LEFT JOIN pg_roles service ON service.rolname = 'dyad_service'
            WHERE me.rolname = current_user";
        let (user, creates, member, bypasses): (String, bool, Option<bool>, Option<bool>) =
            sqlx::query_as(query).fetch_one(&mut self.0).await?;
        let grant = format!(r#"GRANT dyad_service TO "{user}""#);
        match (member, bypasses) {
            (_, Some(true)) => bail!(
                "`dyad_service` bypasses row-level security; \
                 run `ALTER ROLE dyad_service NOSUPERUSER NOBYPASSRLS`"
            ),
            (Some(true), _) => Ok(format!("`{user}` can become `dyad_service`")),
            (Some(false), _) => bail!("`{user}` cannot become `dyad_service`; run `{grant}`"),
            (None, _) if creates => Ok("the first migration creates `dyad_service`".into()),
            (None, _) => bail!("there is no role; run `CREATE ROLE dyad_service; {grant}`"),
        }
    }
}
