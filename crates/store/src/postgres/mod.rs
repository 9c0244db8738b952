//! Tenants' data is reached only through [`TenantTx`]. Its queries name no tenant: row-level
//! security supplies that, so a query cannot forget to.

pub(crate) mod adapters;
mod audit;
pub(crate) mod browse;
pub(crate) mod canaries;
mod changes;
mod columns;
pub(crate) mod connect;
pub(crate) mod decisions;
pub(crate) mod deletions;
pub(crate) mod dump;
pub(crate) mod encodings;
mod environments;
pub(crate) mod episodes;
mod errors;
pub(crate) mod feedback;
mod guarded;
pub(crate) mod imports;
pub(crate) mod inspect;
pub(crate) mod jobs;
mod keys;
pub(crate) mod leases;
mod link;
pub(crate) mod log;
pub(crate) mod observations;
mod questions;
mod replies;
pub(crate) mod review;
pub(crate) mod sessions;
pub(crate) mod steps;
mod tenants;
pub(crate) mod tidying;
pub(crate) mod traffic;
mod upkeep;
pub(crate) mod usage;
pub(crate) mod users;
pub(crate) mod vectors;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use dyad_domain::{Dependency, Error, ErrorKind, Result, TenantId};
use sqlx::pool::PoolConnection;
use sqlx::{AssertSqlSafe, PgPool, Postgres};
use tokio::sync::OwnedSemaphorePermit;

use self::columns::{
    from_halves, from_json, from_word, stored_digest, stored_name, to_halves, to_json, to_word,
};
use self::errors::failed;
use self::guarded::{Guarded, Tx};
use self::link::{Link, Pool};
use crate::Shares;

/// No query takes this long, unless its connection is dead.
const PATIENCE: Duration = Duration::from_secs(900);
/// The same for the log, on which every decision waits.
const LOG_PATIENCE: Duration = Duration::from_secs(20);
const SHARE_PATIENCE: Duration = Duration::from_secs(10);
/// The first timeout frees the locks of a client that Postgres has lost without knowing it. Until
/// then, the second answers those who need them.
const BEGIN: &str = "BEGIN; SET LOCAL ROLE dyad_service; \
    SET LOCAL idle_in_transaction_session_timeout = '60s'; SET LOCAL lock_timeout = '10s'";

#[derive(Clone)]
pub struct Database(Arc<Pool>, Shares);

impl Database {
    pub async fn new(pool: PgPool) -> anyhow::Result<Self> {
        let link = Link::watch(pool.connect_options());
        let database = Self::on(pool, link);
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

    fn on(pool: PgPool, link: Arc<Link>) -> Self {
        // No tenant can hold all the connections, or fill the queue for them.
        let shares = Shares::new(pool.options().get_max_connections().div_ceil(2) as usize);
        Self(Pool::new(pool, link), shares)
    }

    /// The same database through connections of its own, for work that must not hold up the rest.
    pub fn apart(&self, connections: u32) -> Self {
        Self::on(link::resized(&self.0.get(PATIENCE).0, connections), self.0.link.clone())
    }

    /// `settings` is SQL, so it must never hold a caller's text.
    async fn begin(&self, settings: &str) -> Result<Tx> {
        self.begin_within(PATIENCE, settings).await
    }

    async fn begin_within(&self, patience: Duration, settings: &str) -> Result<Tx> {
        let (pool, guard) = self.0.get(patience);
        let begun = guard.run(pool.begin_with(AssertSqlSafe(format!("{BEGIN}; {settings}")))).await;
        Ok(Box::new(Guarded { connection: begun.map_err(failed)?, guard }))
    }

    /// For the one statement that sets its own role.
    async fn log_connection(&self) -> Result<Guarded<PoolConnection<Postgres>>> {
        let (pool, guard) = self.0.get(LOG_PATIENCE);
        Ok(Guarded { connection: pool.acquire().await.map_err(failed)?, guard })
    }

    /// Sees every tenant's rows in the queues, which hold no text.
    async fn scheduling(&self) -> Result<Tx> {
        self.begin("SET LOCAL dyad.scheduling = 'on'").await
    }

    /// The same, and every tenant's usage.
    async fn metering(&self) -> Result<Tx> {
        self.begin("SET LOCAL dyad.scheduling = 'on'; SET LOCAL dyad.metering = 'on'").await
    }

    /// Can add to any tenant's log and vectors, and sees no rows.
    async fn logging(&self) -> Result<TenantTx> {
        self.begin_within(LOG_PATIENCE, "SET LOCAL dyad.logging = 'on'").await.map(TenantTx::new)
    }

    pub async fn tenant(&self, tenant: TenantId) -> Result<TenantTx> {
        let share = tokio::time::timeout(SHARE_PATIENCE, self.1.take(tenant, 1)).await;
        let detail = "Too many of your requests are waiting for the database. Try again shortly.";
        let share = share.map_err(|_| Error::new(ErrorKind::Overloaded, detail))??;
        Ok(TenantTx(self.begin(&set_tenant(tenant)).await?, Some(share)))
    }
}

impl Dependency for Database {
    fn name(&self) -> &'static str {
        "postgres"
    }

    async fn check(&self) -> Result<()> {
        self.0.link.check().await
    }
}

/// A transaction that sees and writes one tenant's rows. Dropping it rolls it back.
pub struct TenantTx(
    Tx,
    #[expect(dead_code, reason = "held until the transaction ends")] Option<OwnedSemaphorePermit>,
);

impl TenantTx {
    fn new(transaction: Tx) -> Self {
        Self(transaction, None)
    }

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
