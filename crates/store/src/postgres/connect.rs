//! Reaching Postgres, and bringing its schema to this binary's.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use dyad_domain::ErrorKind;
use secrecy::{ExposeSecret, SecretString};
use sqlx::migrate::Migrator;
use sqlx::postgres::{PgConnectOptions, PgPoolOptions};
use sqlx::{Connection, PgConnection};
use tokio::time::{sleep, timeout};

use super::link::silent;
use super::{Database, failed};

static MIGRATIONS: Migrator = sqlx::migrate!("../../migrations");

const DEFAULT_CONNECTIONS: u32 = 10;
/// Postgres takes longer than this to restart.
const TRUSTED_IDLE: Duration = Duration::from_millis(20);
const PING_PATIENCE: Duration = Duration::from_secs(2);
const CONNECT_PATIENCE: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_secs(1);

#[derive(Clone, clap::Args)]
pub struct DatabaseOptions {
    /// PostgreSQL 15 or later, such as postgres://dyad:password@host/dyad
    #[arg(long, env = "DYAD_DATABASE_URL", hide_env_values = true)]
    pub database_url: SecretString,
    #[command(flatten)]
    pub pool: PoolOptions,
}

#[derive(Clone, Copy, clap::Args)]
pub struct PoolOptions {
    /// The most connections in a service's pool for Postgres
    #[arg(long, env = "DYAD_DATABASE_CONNECTIONS", default_value_t = DEFAULT_CONNECTIONS, value_parser = clap::value_parser!(u32).range(4..))]
    pub database_connections: u32,
}

/// The number of this binary's last migration.
pub fn schema_version() -> i64 {
    MIGRATIONS.iter().map(|migration| migration.version).max().unwrap_or(0)
}

/// Fails for a schema that a later Dyad made.
pub fn check_schema_is_known(version: i64) -> Result<()> {
    let known = schema_version();
    ensure!(
        version <= known,
        "the schema is version {version}, and this Dyad knows only up to {known}; \
         run the newer Dyad, or restore a backup from before the upgrade"
    );
    Ok(())
}

/// 0 if there is no schema, or none that this user may see yet.
pub(super) async fn stored_schema(connection: &mut PgConnection) -> sqlx::Result<i64> {
    // No such role, no such table, no right to either.
    const NOT_YET: [&str; 3] = ["22023", "42P01", "42501"];
    let mut found = Ok(0);
    // A service's user may have to become the role to get its rights.
    for begin in ["BEGIN", "BEGIN; SET LOCAL ROLE dyad_service"] {
        let query = sqlx::query_scalar("SELECT coalesce(max(version), 0) FROM _sqlx_migrations");
        found = async { query.fetch_one(&mut *connection.begin_with(begin).await?).await }.await;
        match found.as_ref().err().and_then(|error| error.as_database_error()?.code()) {
            Some(code) if NOT_YET.contains(&&*code) => found = Ok(0),
            _ => break,
        }
    }
    found
}

impl DatabaseOptions {
    pub fn new(database_url: impl Into<SecretString>) -> Self {
        let pool = PoolOptions { database_connections: DEFAULT_CONNECTIONS };
        Self { database_url: database_url.into(), pool }
    }

    /// Waits for Postgres, and brings the schema up to date. The URL's user comes to own it.
    pub async fn migrate(&self) -> Result<()> {
        check_schema_is_known(stored_schema(&mut self.await_connection().await?).await?)?;
        let mut connection = self.await_connection().await?;
        MIGRATIONS.run(&mut connection).await.context(
            "cannot migrate the database (its user must be able to create tables, \
             and either to create roles or to become `dyad_service`)",
        )?;
        // Replicas that start together would collide on the catalogue's row.
        let grant = "BEGIN; LOCK _sqlx_migrations; GRANT SELECT ON _sqlx_migrations TO dyad_service; COMMIT";
        sqlx::raw_sql(grant).execute(&mut connection).await?;
        Ok(connection.close().await?)
    }

    /// Waits for Postgres, and until its schema is this binary's.
    pub async fn connect(&self) -> Result<Database> {
        for attempt in 0.. {
            match stored_schema(&mut self.await_connection().await?).await.map_err(failed) {
                Ok(version) if version >= schema_version() => {
                    check_schema_is_known(version)?;
                    break;
                }
                Err(error) if error.kind != ErrorKind::Unavailable => bail!(error),
                _ if attempt % 10 == 0 => tracing::warn!(
                    "waiting for version {} of the schema; the registry or `dyad migrate` makes it, \
                     and this database user needs the role `dyad_service` to see it",
                    schema_version()
                ),
                _ => {}
            }
            sleep(RETRY).await;
        }
        let pool = PgPoolOptions::new()
            .max_connections(self.pool.database_connections)
            // A round trip for each use would cost a decision as much as its own insert.
            .test_before_acquire(false)
            .before_acquire(|connection, state| {
                Box::pin(async move {
                    if state.idle_for > TRUSTED_IDLE {
                        timeout(PING_PATIENCE, connection.ping()).await.map_err(|_| silent())??;
                    }
                    Ok(true)
                })
            })
            .after_connect(|connection, _| Box::pin(require_durable_primary(connection)))
            .acquire_timeout(CONNECT_PATIENCE);
        Database::new(pool.connect_lazy_with(self.server()?)).await
    }

    fn server(&self) -> Result<PgConnectOptions> {
        self.database_url.expose_secret().parse().context("the Postgres URL is not valid")
    }

    /// One try, as the URL's own user.
    pub(super) async fn connection(&self) -> Result<sqlx::Result<PgConnection>> {
        let connected =
            timeout(CONNECT_PATIENCE, PgConnection::connect_with(&self.server()?)).await;
        Ok(connected.unwrap_or_else(|_| Err(silent())))
    }

    /// A refusal that waiting will not mend, such as a wrong password, is an error.
    pub async fn await_server(&self) -> Result<()> {
        Ok(self.await_connection().await?.close().await?)
    }

    async fn await_connection(&self) -> Result<PgConnection> {
        let mut attempt = 0;
        loop {
            match self.connection().await?.map_err(failed) {
                Ok(connection) => return Ok(connection),
                Err(error) if error.kind != ErrorKind::Unavailable => {
                    return Err(error).context("cannot connect to Postgres");
                }
                Err(error) if attempt % 10 == 0 => tracing::warn!(%error, "waiting for Postgres"),
                Err(_) => {}
            }
            attempt += 1;
            sleep(RETRY).await;
        }
    }
}

/// After a failover a name may still lead to the standby, which would answer pings and refuse writes.
async fn require_durable_primary(connection: &mut PgConnection) -> sqlx::Result<()> {
    let query =
        "SELECT pg_is_in_recovery(), CASE WHEN current_setting('synchronous_commit') = 'off'
        THEN set_config('synchronous_commit', 'on', false) END";
    match sqlx::query_scalar(query).fetch_one(connection).await? {
        true => Err(std::io::Error::other("Postgres is a standby").into()),
        false => Ok(()),
    }
}
