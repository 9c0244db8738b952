//! The registry: environments with their versions and adapters, and the end of what tenants store.

mod adapters;
mod deletions;
mod encoder;
mod environments;
mod migration;
mod tidying;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use dyad_domain::Dependency;
use dyad_domain::calls::{CheckRegistry, FindServed, Service};
use dyad_service::rpc::{Client, ScoringOptions, SecretOptions, Server, ServiceSecret};
use dyad_service::{HostOptions, needs, uses};
use dyad_store::{BlobOptions, Blobs, Cache, CacheOptions, Database, DatabaseOptions};
pub use migration::{MigrationOptions, migrate};
use tokio::sync::Notify;

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, env = "DYAD_LISTEN", default_value = "127.0.0.1:8081")]
    listen: SocketAddr,
    #[command(flatten)]
    host: HostOptions,
    #[command(flatten)]
    migration: MigrationOptions,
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

struct Registry {
    database: Database,
    cache: Cache,
    blobs: Blobs,
    scoring: Client,
    version_added: Notify,
    version_served: Notify,
}

/// Runs the registry as a process of its own.
pub async fn run(options: Options) -> Result<()> {
    let secret = options.secret.secret()?;
    dyad_service::host(options.listen, options.host, async {
        // Without scoring, new versions wait and all else goes on.
        let scoring = uses(options.scoring.client(secret.clone()).await);
        let (cache, blobs) = (uses(options.cache.open()?), uses(options.blobs.open()?));
        let database = needs(options.migration.connect(&options.database).await?);
        Ok(start(database, cache, blobs, scoring, secret))
    })
    .await
}

/// Starts the background tasks and returns the registry's routes.
pub fn start(
    database: Database,
    cache: Cache,
    blobs: Blobs,
    scoring: Client,
    secret: ServiceSecret,
) -> Router {
    let (version_added, version_served) = Default::default();
    let registry =
        Arc::new(Registry { database, cache, blobs, scoring, version_added, version_served });
    tokio::spawn(encoder::run(registry.clone()));
    tokio::spawn(tidying::run(registry.clone()));
    Server::new(registry)
        .on(|registry, _: CheckRegistry| async move { registry.database.check().await })
        .on(deletions::tenant)
        .on(deletions::environment)
        .on(environments::put)
        .on(environments::get)
        .on(environments::list)
        .on(environments::version)
        .on(|registry, FindServed { tenant, name }| async move {
            registry.database.tenant(tenant).await?.served(&name).await
        })
        .on(environments::served)
        .on(adapters::pinned)
        .on(adapters::change)
        .on(adapters::copy)
        .finish(Service::Registry, secret)
}
