//! Tenants' data is reached only through [`TenantTx`]. Its queries name no tenant: row-level
//! security supplies that, so a query cannot forget to.

pub(crate) mod adapters;
pub(crate) mod browse;
pub(crate) mod canaries;
mod changes;
pub(crate) mod decisions;
pub(crate) mod encodings;
mod environments;
pub(crate) mod feedback;
pub(crate) mod jobs;
mod keys;
pub(crate) mod leases;
pub(crate) mod log;
pub(crate) mod observations;
mod questions;
mod replies;
pub(crate) mod review;
mod tenants;
pub(crate) mod traffic;
mod upkeep;
pub(crate) mod vectors;

use std::time::Duration;

use anyhow::{Context, ensure};
use dyad_domain::{Digest, EnvironmentName, Error, Result, TenantId};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use sqlx::postgres::PgPoolOptions;
use sqlx::{AssertSqlSafe, Connection, PgPool, Postgres, Transaction};

/// Postgres takes longer than this to restart.
const TRUSTED_IDLE: Duration = Duration::from_millis(20);

#[derive(clap::Args)]
pub struct DatabaseOptions {
    /// PostgreSQL 15 or later, such as postgres://dyad:password@host/dyad
    #[arg(long, env = "DYAD_DATABASE_URL", hide_env_values = true)]
    pub database_url: SecretString,
}

impl DatabaseOptions {
    /// Brings the schema up to date. The URL's user comes to own it.
    pub async fn migrate(&self) -> anyhow::Result<()> {
        let pool = self.pool(1).await?;
        sqlx::migrate!("../../migrations").run(&pool).await.context(
            "cannot migrate the database (its user must be able to create tables, \
             and either to create roles or to become `dyad_service`)",
        )?;
        pool.close().await;
        Ok(())
    }

    pub async fn connect(&self) -> anyhow::Result<Database> {
        Database::new(self.pool(10).await?).await
    }

    async fn pool(&self, connections: u32) -> anyhow::Result<PgPool> {
        let options = PgPoolOptions::new()
            .max_connections(connections)
            // A round trip for each use would cost a decision as much as its own insert.
            .test_before_acquire(false)
            .before_acquire(|connection, state| {
                Box::pin(async move {
                    if state.idle_for > TRUSTED_IDLE {
                        connection.ping().await?;
                    }
                    Ok(true)
                })
            })
            .acquire_timeout(Duration::from_secs(5));
        options
            .connect(self.database_url.expose_secret())
            .await
            .context("cannot connect to Postgres")
    }
}

#[derive(Clone)]
pub struct Database(PgPool);

impl Database {
    pub async fn new(pool: PgPool) -> anyhow::Result<Self> {
        let database = Self(pool);
        let mut tx = database.begin("").await.context(
            "cannot become the role `dyad_service` (start the registry first, \
             and grant that role to this database user)",
        )?;
        let bypasses = sqlx::query_scalar!(
            r#"SELECT rolsuper OR rolbypassrls AS "bypasses!" FROM pg_roles WHERE rolname = current_user"#
        );
        ensure!(
            !bypasses.fetch_one(&mut *tx).await?,
            "the role `dyad_service` must not bypass row-level security"
        );
        Ok(database)
    }

    /// The same database through connections of its own, for work that must not hold up the rest.
    pub fn apart(&self, connections: u32) -> Self {
        let options = self.0.options().clone().max_connections(connections);
        Self(options.connect_lazy_with(self.0.connect_options().as_ref().clone()))
    }

    /// `settings` is SQL, so it must never hold a caller's text.
    async fn begin(&self, settings: &str) -> Result<Transaction<'static, Postgres>> {
        let statement = format!("BEGIN; SET LOCAL ROLE dyad_service; {settings}");
        self.0.begin_with(AssertSqlSafe(statement)).await.map_err(failed)
    }

    /// Sees every tenant's rows in the queues, which hold no text.
    async fn scheduling(&self) -> Result<Transaction<'static, Postgres>> {
        self.begin("SET LOCAL dyad.scheduling = 'on'").await
    }

    /// Can add to any tenant's log and vectors, and sees no rows.
    async fn logging(&self) -> Result<TenantTx> {
        self.begin("SET LOCAL dyad.logging = 'on'").await.map(TenantTx)
    }

    pub async fn tenant(&self, tenant: TenantId) -> Result<TenantTx> {
        Ok(TenantTx(self.begin(&set_tenant(tenant)).await?))
    }

    pub async fn check(&self) -> Result<()> {
        self.begin("").await?.commit().await.map_err(failed)
    }
}

/// A transaction that sees and writes one tenant's rows. Dropping it rolls it back.
pub struct TenantTx(Transaction<'static, Postgres>);

impl TenantTx {
    /// Goes on as another tenant, so that several tenants' writes can share one commit.
    async fn switch(mut self, tenant: TenantId) -> Result<Self> {
        sqlx::raw_sql(AssertSqlSafe(set_tenant(tenant)))
            .execute(&mut *self.0)
            .await
            .map_err(failed)?;
        Ok(self)
    }

    pub async fn commit(self) -> Result<()> {
        self.0.commit().await.map_err(failed)
    }
}

fn set_tenant(tenant: TenantId) -> String {
    format!("SET LOCAL dyad.tenant = '{}'", tenant.0)
}

/// Tells errors that may pass from those that are Dyad's fault.
fn failed(error: sqlx::Error) -> Error {
    // Lost connection, rolled back, out of resources, shutting down, system error; read-only replica.
    const PASSING_CODES: [&str; 6] = ["08", "40", "53", "57", "58", "25006"];
    let passing = match &error {
        sqlx::Error::Database(error) => error
            .code()
            .is_some_and(|code| PASSING_CODES.iter().any(|class| code.starts_with(class))),
        sqlx::Error::Io(_) | sqlx::Error::Tls(_) | sqlx::Error::PoolTimedOut => true,
        _ => false,
    };
    if passing { Error::unavailable("The database", error) } else { Error::internal(error) }
}

fn stored_name(name: String) -> Result<EnvironmentName> {
    name.try_into().map_err(|why| Error::internal(anyhow::Error::msg(why)))
}

fn stored_digest(text: String) -> Result<Digest> {
    text.try_into().map_err(Error::internal)
}

/// Reads an enum from its name in the API.
fn from_word<T: DeserializeOwned>(word: String) -> Result<T> {
    serde_json::from_value(word.into()).map_err(Error::internal)
}

fn to_word(value: &impl serde::Serialize) -> Result<String> {
    from_json(&to_json(value)?)
}

fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(Error::internal)
}

fn to_json(value: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(Error::internal)
}
