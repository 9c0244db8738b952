//! `dyad up`: every service in one process.

use std::net::SocketAddr;

use anyhow::Result;
use axum::Router;
use dyad_domain::calls::Service;
use dyad_domain::generate_key;
use dyad_finetune::Worker;
use dyad_gateway::{Meter, SignInLink};
use dyad_registry::MigrationOptions;
use dyad_scoring::ModelOptions;
use dyad_service::rpc::{Client, ServiceSecret};
use dyad_service::{Host, HostOptions, needs, uses};

use crate::output::print;
use crate::stores::{Children, StoreOptions};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The address to serve the API on
    #[arg(long, env = "DYAD_LISTEN", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    #[command(flatten)]
    stores: StoreOptions,
    #[command(flatten)]
    host: HostOptions,
    #[command(flatten)]
    migration: MigrationOptions,
    #[command(flatten)]
    models: ModelOptions,
    #[command(flatten)]
    training: dyad_finetune::TrainingOptions,
    #[command(flatten)]
    oidc: dyad_gateway::OidcOptions,
}

pub(crate) async fn run(options: Options) -> Result<()> {
    let _lock = options.stores.data.lock()?;
    Children::during(async |children| {
        let mut host = Host::listen(options.listen, options.host).await?;
        if let Some((worker, meter, link)) = host.start(start(&options, children)).await? {
            print_welcome(&options, host.address, link)?;
            host.serve(worker.stop()).await;
            meter.write().await;
            dyad_service::end_log();
        }
        Ok(())
    })
    .await
}

/// The first start also gives a link to the dashboard.
async fn start(
    options: &Options,
    children: &mut Children,
) -> Result<(Router, (Worker, Meter, Option<SignInLink>))> {
    let credentials = options.stores.data.ensure_credentials()?;
    let blobs = uses(options.stores.blobs()?);
    let database = options.stores.start_database(children).await?;
    let cache = uses(options.stores.start_cache(children).await?);
    let migrated = needs(options.migration.connect(&database).await?);
    // The pools share one watch on Postgres, so none is still to notice a restart once it is ready.
    let own_pool = || migrated.apart(database.pool.database_connections);

    let secret = ServiceSecret::new(&generate_key())?;
    let scoring =
        dyad_scoring::start(&options.models, cache.clone(), blobs.clone(), secret.clone()).await?;
    let scoring = Client::in_process(Service::Scoring, secret.clone(), scoring);
    let registry = dyad_registry::start(
        migrated.clone(),
        cache.clone(),
        blobs.clone(),
        scoring.clone(),
        secret.clone(),
    );
    let registry = Client::in_process(Service::Registry, secret, registry);

    let finetune = dyad_finetune::Dependencies {
        database: own_pool(),
        cache: cache.clone(),
        blobs: blobs.clone(),
        scoring: scoring.clone(),
    };
    let worker =
        dyad_finetune::start(finetune, options.models.backbone.runtime.device, options.training)?;

    let (database, operator_key) = (own_pool(), credentials.operator_key);
    let link = dyad_gateway::ensure_first_tenant(&database, &credentials.api_key).await?;
    let oidc = options.oidc.clone();
    let gateway = dyad_gateway::Dependencies {
        database,
        cache,
        blobs,
        registry,
        scoring,
        operator_key,
        oidc,
    };
    let (router, meter) = dyad_gateway::start(gateway)?;
    Ok((router, (worker, meter, link)))
}

/// The key itself stays out of this, because standard output often ends up in a log.
fn print_welcome(options: &Options, address: SocketAddr, link: Option<SignInLink>) -> Result<()> {
    let dashboard = match link {
        Some(link) => format!("This link opens the dashboard, once: http://{address}{}", link.path),
        None => "`dyad sign-in` prints a link that opens the dashboard.".into(),
    };
    let path = std::path::absolute(options.stores.data.credentials_path())?;
    let path = path.to_string_lossy().replace('\'', r"'\''");
    let welcome = format!(
        r#"
Dyad is ready at http://{address}. In another terminal, try:

  KEY=$(grep api_key '{path}' | cut -d'"' -f4)
  curl -X PUT http://{address}/v1/environments/example -H "Authorization: Bearer $KEY" -d '{{"actions": [{{"name": "billing"}}, {{"name": "technical_support"}}, {{"name": "sales"}}]}}'
  curl http://{address}/v1/environments/example/decisions -H "Authorization: Bearer $KEY" -d '{{"state": "I was charged twice this month."}}'

{dashboard}

"#
    );
    // The server is of use even if nobody reads this.
    print(welcome).ok();
    Ok(())
}
