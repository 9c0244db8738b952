//! The gateway: Dyad's public API.

mod auth;
mod catalogue;
mod changes;
mod dashboard;
mod decide;
mod headers;
mod log;
mod neighbours;
mod parameters;
mod routes;
mod summing;
mod vector_log;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use dyad_domain::{EnvironmentName, EnvironmentSummary, TenantId};
use dyad_service::rpc::{Client, RegistryOptions, ScoringOptions, SecretOptions};
use dyad_service::{HostOptions, needs, uses};
use dyad_store::{BlobOptions, Blobs, Cache, CacheOptions, Database, DatabaseOptions, TenantTx};
pub use routes::{SignInLink, openapi};
use secrecy::SecretString;
use tokio::sync::Semaphore;

const IMPORTS_AT_ONCE: usize = 3;
const VIEWS_AT_ONCE: u32 = 4;

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, env = "DYAD_LISTEN", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    /// The key that creates tenants, of at least 32 characters
    #[arg(long, env = "DYAD_OPERATOR_KEY", hide_env_values = true, value_parser = dyad_service::parse_secret)]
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
}

/// What the gateway works with.
pub struct Dependencies {
    pub database: Database,
    pub cache: Cache,
    pub blobs: Blobs,
    pub registry: Client,
    pub scoring: Client,
    pub operator_key: SecretString,
}

struct Gateway {
    database: Database,
    /// For reads of the log, which are slow beside a decision.
    views: Database,
    blobs: Blobs,
    registry: Client,
    scoring: Client,
    keys: auth::Keys,
    changes: Arc<changes::Changes>,
    catalogue: catalogue::Catalogue,
    log: log::DecisionLog,
    vectors: vector_log::VectorLog,
    summing: summing::Summing,
    indexes: neighbours::Indexes,
    /// An import holds a connection for seconds, and decisions need the rest.
    imports: Semaphore,
    uploads: routes::Uploads,
}

impl Gateway {
    /// Begins a transaction about an environment that exists.
    async fn open(
        &self,
        tenant: TenantId,
        name: &EnvironmentName,
    ) -> dyad_domain::Result<(TenantTx, EnvironmentSummary)> {
        open(&self.database, tenant, name).await
    }

    /// The same, to read its log.
    async fn view(
        &self,
        tenant: TenantId,
        name: &EnvironmentName,
    ) -> dyad_domain::Result<(TenantTx, EnvironmentSummary)> {
        open(&self.views, tenant, name).await
    }
}

async fn open(
    database: &Database,
    tenant: TenantId,
    name: &EnvironmentName,
) -> dyad_domain::Result<(TenantTx, EnvironmentSummary)> {
    let mut tx = database.tenant(tenant).await?;
    let environment = tx.existing_environment(name).await?;
    Ok((tx, environment))
}

/// Runs the gateway as a process of its own.
pub async fn run(options: Options) -> Result<()> {
    let secret = options.secret.secret()?;
    dyad_service::host(options.listen, options.host, async {
        start(Dependencies {
            cache: uses(options.cache.open()?),
            blobs: uses(options.blobs.open()?),
            registry: needs(options.registry.client(secret.clone()).await),
            scoring: needs(options.scoring.client(secret).await),
            database: needs(options.database.connect().await?),
            operator_key: options.operator_key,
        })
    })
    .await
}

/// Starts the gateway's background tasks and returns its routes.
pub fn start(
    Dependencies { database, cache, blobs, registry, scoring, operator_key }: Dependencies,
) -> Result<Router> {
    let changes = changes::Changes::start(database.clone(), cache);
    let gateway = Gateway {
        keys: auth::Keys::new(&operator_key, registry.clone(), changes.clone())?,
        catalogue: catalogue::Catalogue::new(registry.clone(), changes.clone()),
        changes,
        log: log::DecisionLog::start(database.clone()),
        vectors: vector_log::VectorLog::start(database.clone()),
        summing: summing::Summing::start(database.clone()),
        indexes: Default::default(),
        imports: Semaphore::new(IMPORTS_AT_ONCE),
        uploads: Default::default(),
        views: database.apart(VIEWS_AT_ONCE),
        database,
        blobs,
        registry,
        scoring,
    };
    let api = dyad_service::observed(routes::router().with_state(Arc::new(gateway)), "gateway");
    Ok(api.layer(axum::middleware::from_fn(dashboard::serve)))
}
