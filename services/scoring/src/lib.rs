//! The scoring service. It owns the device, and knows a definition only by its content.

mod action_vectors;
mod bounded;
mod compute;
mod decide;
mod engine;
mod lane;
mod metrics;
mod pace;
mod policies;
mod reader;
mod room;
mod similarity;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use dyad_domain::Error;
use dyad_domain::calls::{
    Encode, GetFeatures, GetProgress, GetUntrained, Purpose, Service, Untrained,
};
use dyad_model::BackboneOptions;
use dyad_service::rpc::{SecretOptions, Server, ServiceSecret};
use dyad_service::{HostOptions, uses};
use dyad_store::{BlobOptions, Blobs, Cache, CacheOptions};

use crate::compute::compute;
use crate::engine::Engine;
use crate::policies::{Policies, PolicyKey};
use crate::reader::Reading;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Models")]
pub struct ModelOptions {
    #[command(flatten)]
    pub backbone: BackboneOptions,
    /// A file from `dyad align`, `none`, or `auto`: the one that ships, if it is for these models
    #[arg(long, env = "DYAD_ALIGNMENT", default_value = "auto")]
    pub alignment: String,
    /// Memory for the keys and values of prompt prefixes, in MiB
    #[arg(long, env = "DYAD_PREFIX_CACHE_MIB", default_value_t = 1024)]
    prefix_cache_mib: u32,
    /// Memory for action matrices, in MiB
    #[arg(long, env = "DYAD_ACTION_CACHE_MIB", default_value_t = 2048)]
    action_cache_mib: u32,
    /// Tokens that may wait for each network before requests get 429. A tenant gets half
    #[arg(long, env = "DYAD_QUEUE_TOKENS", default_value_t = 65_536, value_parser = clap::value_parser!(u32).range(8..))]
    queue_tokens: u32,
    /// For benchmarks of accuracy: keep the language model's outputs in this folder, unbounded
    #[arg(long, hide = true)]
    reading_cache: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, env = "DYAD_LISTEN", default_value = "127.0.0.1:8082")]
    listen: SocketAddr,
    #[command(flatten)]
    host: HostOptions,
    #[command(flatten)]
    cache: CacheOptions,
    #[command(flatten)]
    blobs: BlobOptions,
    #[command(flatten)]
    secret: SecretOptions,
    #[command(flatten)]
    models: ModelOptions,
}

struct Scoring {
    engine: Arc<Engine>,
    policies: Arc<Policies>,
}

/// Runs scoring as a process of its own.
pub async fn run(options: Options) -> Result<()> {
    let (cache, blobs) = (uses(options.cache.open()?), uses(options.blobs.open()?));
    let start = start(&options.models, cache, blobs, options.secret.secret()?);
    dyad_service::host(options.listen, options.host, start).await
}

/// Downloads and loads the models, and returns scoring's routes.
pub async fn start(
    options: &ModelOptions,
    cache: Cache,
    blobs: Blobs,
    secret: ServiceSecret,
) -> Result<Router> {
    let (backbone, runtime) = options.backbone.load(options.alignment.clone()).await?;
    let (features, aligned) = (backbone.features, backbone.alignment.is_some());
    tracing::info!(%features, aligned, "loaded the models");
    let owned = options.clone();
    let engine = move || Engine::start(Arc::new(backbone), runtime, &owned);
    let engine = Arc::new(tokio::task::spawn_blocking(engine).await??);
    let policies =
        Arc::new(Policies::new(engine.clone(), cache.clone(), blobs, options.action_cache_mib));
    let forgetting = policies.clone();
    tokio::spawn(cache.follow_deletions(move |notice| forgetting.forget(&notice)));
    Ok(Server::new(Arc::new(Scoring { engine, policies }))
        .on(|scoring, _: GetFeatures| async move { Ok(scoring.engine.backbone.features) })
        .on(|scoring, GetProgress { key }| async move { Ok(scoring.policies.progress(key)) })
        .on(encode)
        .on(untrained)
        .on(similarity::find_alike)
        .on(similarity::embed)
        .on(decide::score)
        .finish(Service::Scoring, secret))
}

async fn encode(scoring: Arc<Scoring>, call: Encode) -> dyad_domain::Result<bool> {
    let file = scoring.policies.choose(&call.adapter);
    let key = PolicyKey::new(call.key, file.as_ref().ok().copied().flatten());
    scoring.policies.build(key, call.definition, false).await?;
    Ok(file.is_ok())
}

async fn untrained(
    scoring: Arc<Scoring>,
    GetUntrained { key, definition }: GetUntrained,
) -> dyad_domain::Result<Untrained> {
    let (tenant, key, engine) = (key.tenant, PolicyKey::new(key, None), &scoring.engine);
    let loaded = match scoring.policies.get(key) {
        Some(loaded) => loaded,
        None => scoring.policies.build(key, definition, false).await?,
    };
    if loaded.policy.lacks_blank() {
        let (state, prompt) =
            (engine.backbone.blank_state().into(), loaded.policy.prompt().clone());
        let blank = Reading { tenant, state, prompts: vec![prompt] };
        loaded.policy.set_blank(&engine.read(vec![blank], Purpose::Learn).await?[0]);
    }
    let untrained = loaded.policy.to_untrained(&engine.backbone, engine.quick_reading_tokens);
    untrained.ok_or_else(|| Error::invalid("actions", "There are too many actions to train."))
}
