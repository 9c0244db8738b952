//! `dyad up`: every service in one process.

use std::net::SocketAddr;

use anyhow::Result;
use axum::Router;
use dyad_datastores::{Datastore, start_postgres, start_redis};
use dyad_domain::calls::{CreateTenant, Service};
use dyad_domain::{Fingerprint, TenantId, generate_key};
use dyad_gateway::SignInLink;
use dyad_scoring::ModelOptions;
use dyad_service::rpc::{Client, ServiceSecret};
use dyad_store::{BlobOptions, CacheOptions, DatabaseOptions};
use secrecy::SecretString;

use crate::data_folder::DataFolder;

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    data: DataFolder,
    /// The address to serve the API on
    #[arg(long, env = "DYAD_LISTEN", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    /// Use this Postgres, in place of starting one
    #[arg(long, env = "DYAD_DATABASE_URL", hide_env_values = true)]
    database_url: Option<SecretString>,
    /// Use this Redis, in place of starting one
    #[arg(long, env = "DYAD_REDIS_URL", hide_env_values = true)]
    redis_url: Option<SecretString>,
    #[command(flatten)]
    models: ModelOptions,
}

pub(crate) async fn run(options: Options) -> Result<()> {
    let _lock = options.data.lock()?;
    let mut children = Vec::new();
    let outcome = serve(&options, &mut children).await;
    futures::future::join_all(children.into_iter().map(Datastore::stop)).await;
    outcome
}

async fn serve(options: &Options, children: &mut Vec<Datastore>) -> Result<()> {
    // Before the download, so that a taken port is reported at once.
    let listener = dyad_service::listen(options.listen).await?;
    let address = listener.local_addr()?;
    let mut stop = std::pin::pin!(dyad_service::stop_signal()?);
    let (listener, starting) = dyad_service::answer_while_starting(listener)?;
    let (router, link) = tokio::select! {
        started = start(options, children) => started?,
        failed = starting => return failed,
        () = &mut stop => return Ok(()),
    };
    print_welcome(options, address, link)?;
    dyad_service::serve_until(listener, router, stop).await
}

/// The first start also gives a link to the dashboard.
async fn start(
    options: &Options,
    children: &mut Vec<Datastore>,
) -> Result<(Router, Option<SignInLink>)> {
    let credentials = options.data.ensure_credentials()?;
    let mut keep = |child: Datastore| {
        let url = SecretString::from(child.url.as_str());
        children.push(child);
        url
    };
    let database_url = match &options.database_url {
        Some(url) => url.clone(),
        None => keep(start_postgres(&options.data.path().join("postgres")).await?),
    };
    let redis_url = match &options.redis_url {
        Some(url) => url.clone(),
        None => keep(start_redis(&options.data.path().join("redis")).await?),
    };
    let (database, cache) = (DatabaseOptions { database_url }, CacheOptions { redis_url }.open()?);
    database.migrate().await?;

    let blobs = BlobOptions { blob_dir: options.data.path().join("blobs") }.open()?;
    let secret = ServiceSecret::new(&generate_key())?;
    let scoring =
        dyad_scoring::start(&options.models, cache.clone(), blobs.clone(), secret.clone()).await?;
    let scoring = Client::in_process(Service::Scoring, secret.clone(), scoring);
    let registry = dyad_registry::start(
        database.connect().await?,
        cache.clone(),
        scoring.clone(),
        secret.clone(),
    );
    let registry = Client::in_process(Service::Registry, secret, registry);

    let finetune = dyad_finetune::Dependencies {
        database: database.connect().await?,
        cache: cache.clone(),
        blobs: blobs.clone(),
        scoring: scoring.clone(),
    };
    let backbone = &options.models.backbone;
    dyad_finetune::start(finetune, &backbone.sentence_model, backbone.runtime.device).await?;

    // Always the same tenant, so deleting a lost credentials file gives new keys to the same data.
    let (tenant, key) = (TenantId::derive("first tenant"), Fingerprint::of(&credentials.api_key));
    let create = CreateTenant { tenant, name: "default".into(), key, always_add_key: true };
    let link = if registry.call(&create).await? {
        Some(SignInLink::create(&registry, tenant, create.key.hash).await?)
    } else {
        None
    };
    let (database, operator_key) = (database.connect().await?, credentials.operator_key);
    let gateway =
        dyad_gateway::Dependencies { database, cache, blobs, registry, scoring, operator_key };
    Ok((dyad_gateway::start(gateway)?, link))
}

/// The key itself stays out of this, because standard output often ends up in a log.
fn print_welcome(options: &Options, address: SocketAddr, link: Option<SignInLink>) -> Result<()> {
    let dashboard = match link {
        Some(link) => format!("This link opens the dashboard, once: http://{address}{}", link.path),
        None => "`dyad sign-in` prints a link that opens the dashboard.".into(),
    };
    let path = std::path::absolute(options.data.credentials_path())?;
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
    crate::client::print(welcome).ok();
    Ok(())
}
