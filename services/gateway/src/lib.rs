//! The gateway: Dyad's public API.

mod accounts;
mod admission;
mod audit;
mod auth;
mod catalogue;
mod changes;
mod dashboard;
mod decide;
mod headers;
mod log;
mod mcp;
mod neighbours;
mod parameters;
mod rates;
mod routes;
mod summing;
mod upload;
mod vector_log;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
pub use auth::{OidcOptions, SignInLink};
use axum::Router;
use dyad_domain::TenantId;
use dyad_service::rpc::{Client, RegistryOptions, ScoringOptions, SecretOptions};
use dyad_service::{Host, HostOptions, needs, uses};
use dyad_store::{BlobOptions, Blobs, Cache, CacheOptions, Database, DatabaseOptions, TenantTx};
pub use routes::{ensure_first_tenant, openapi};
use secrecy::SecretString;
use tokio::sync::Semaphore;

const IMPORTS_AT_ONCE: usize = 3;
const VIEWS_AT_ONCE: u32 = 4;
const LAST_WRITE: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, env = "DYAD_LISTEN", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    /// The key that manages tenants, of at least 32 characters
    #[arg(long, env = "DYAD_OPERATOR_KEY", hide_env_values = true, value_parser = dyad_service::SecretParser)]
    operator_key: SecretString,
    #[command(flatten)]
    host: HostOptions,
    #[command(flatten)]
    registry: RegistryOptions,
    #[command(flatten)]
    scoring: ScoringOptions,
    #[command(flatten)]
    database: DatabaseOptions,
    #[command(flatten)]
    cache: CacheOptions,
    #[command(flatten)]
    blobs: BlobOptions,
    #[command(flatten)]
    secret: SecretOptions,
    #[command(flatten)]
    oidc: OidcOptions,
}

/// What the gateway works with.
pub struct Dependencies {
    pub database: Database,
    pub cache: Cache,
    pub blobs: Blobs,
    pub registry: Client,
    pub scoring: Client,
    pub operator_key: SecretString,
    pub oidc: OidcOptions,
}

struct Gateway {
    database: Database,
    /// For reads of the log, which are slow beside a decision.
    views: Database,
    blobs: Blobs,
    registry: Client,
    scoring: Client,
    cache: Cache,
    credentials: auth::Credentials,
    operations: audit::Operations,
    accounts: Arc<accounts::Accounts>,
    rates: Arc<rates::Rates>,
    changes: Arc<changes::Changes>,
    catalogue: catalogue::Catalogue,
    log: log::DecisionLog,
    vectors: vector_log::VectorLog,
    summing: summing::Summing,
    indexes: neighbours::Indexes,
    /// An import holds a connection for seconds, and decisions need the rest.
    imports: Semaphore,
}

impl Gateway {
    /// Tells every gateway that the tenant's credentials or settings have changed.
    async fn announce(&self, tenant: TenantId) {
        self.changes.notice(tenant);
        self.cache.announce(tenant).await;
    }

    async fn commit_change(&self, tx: TenantTx, tenant: TenantId) -> dyad_domain::Result<()> {
        tx.commit().await?;
        self.announce(tenant).await;
        Ok(())
    }
}

/// The usage that a gateway has counted and not yet written.
pub struct Meter(Arc<accounts::Accounts>);

impl Meter {
    /// Call it after the last request.
    pub async fn write(self) {
        tokio::time::timeout(LAST_WRITE, self.0.write_usage()).await.ok();
    }
}

/// Runs the gateway as a process of its own.
pub async fn run(options: Options) -> Result<()> {
    let secret = options.secret.secret()?;
    let mut host = Host::listen(options.listen, options.host).await?;
    let started = host.start(async {
        start(Dependencies {
            cache: uses(options.cache.open()?),
            blobs: uses(options.blobs.open()?),
            registry: needs(options.registry.client(secret.clone()).await),
            scoring: needs(options.scoring.client(secret).await),
            database: needs(options.database.connect().await?),
            operator_key: options.operator_key,
            oidc: options.oidc,
        })
    });
    if let Some(meter) = started.await? {
        host.serve(async {}).await;
        meter.write().await;
    }
    Ok(())
}

/// Starts the gateway's background tasks and returns its routes.
pub fn start(
    Dependencies { database, cache, blobs, registry, scoring, operator_key, oidc }: Dependencies,
) -> Result<(Router, Meter)> {
    let changes = changes::Changes::start(database.apart(1), cache.clone());
    let views = database.apart(VIEWS_AT_ONCE);
    let gateway = Arc::new(Gateway {
        credentials: auth::Credentials::new(
            &operator_key,
            &oidc,
            database.clone(),
            changes.clone(),
        )?,
        operations: routes::operation_names(),
        accounts: accounts::Accounts::start(database.clone(), changes.clone()),
        rates: rates::Rates::start(cache.clone()),
        catalogue: catalogue::Catalogue::new(registry.clone(), changes.clone()),
        changes,
        log: log::DecisionLog::start(&database),
        vectors: vector_log::VectorLog::start(database.clone()),
        summing: summing::Summing::start(views.clone()),
        indexes: neighbours::Indexes::start(),
        imports: Semaphore::new(IMPORTS_AT_ONCE),
        views,
        cache,
        database,
        blobs,
        registry,
        scoring,
    });
    let forgetting = gateway.clone();
    tokio::spawn(gateway.cache.clone().follow_deletions(move |notice| {
        forgetting.indexes.forget(&notice);
        forgetting.catalogue.forget(notice);
    }));
    let meter = Meter(gateway.accounts.clone());
    let api = dyad_service::observed(routes::router(gateway), "gateway");
    Ok((api.layer(axum::middleware::from_fn(dashboard::serve)), meter))
}
