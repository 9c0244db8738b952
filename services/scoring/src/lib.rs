//! The scoring service. It owns the device, and knows a definition only by its content.

mod action_vectors;
mod bounded;
mod decide;
mod engine;

mod lane;
mod metrics;
mod policies;
mod reader;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, anyhow};
use axum::Router;
use dyad_domain::Error;
use dyad_domain::calls::{Encode, GetFeatures, GetProgress, GetUntrained, Service, Untrained};
use dyad_model::{
    Backbone, DEFAULT_SENTENCE_MODEL, Device, LANGUAGE_FILES, Precision, Runtime, SENTENCE_FILES,
    hub,
};
use dyad_service::rpc::{SecretOptions, Server, ServiceSecret};
use dyad_store::{BlobOptions, Blobs, Cache, CacheOptions};

use crate::engine::Engine;
use crate::policies::{Policies, PolicyKey};

#[derive(clap::Args)]
#[command(next_help_heading = "Models")]
pub struct ModelOptions {
    /// The language model: a Hugging Face repository or a folder (Llama family)
    #[arg(long, env = "DYAD_MODEL", default_value = "HuggingFaceTB/SmolLM2-1.7B-Instruct")]
    model: String,
    /// The sentence encoder: a Hugging Face repository or a folder (BERT family)
    #[arg(long, env = "DYAD_SENTENCE_MODEL", default_value = DEFAULT_SENTENCE_MODEL)]
    pub sentence_model: String,
    #[arg(long, env = "DYAD_DEVICE", default_value = "auto")]
    device: Device,
    #[arg(long, env = "DYAD_PRECISION", default_value = "auto")]
    precision: Precision,
    /// Memory for the keys and values of prompt prefixes, in MiB
    #[arg(long, env = "DYAD_PREFIX_CACHE_MIB", default_value_t = 1024)]
    prefix_cache_mib: u32,
    /// Memory for action matrices, in MiB
    #[arg(long, env = "DYAD_ACTION_CACHE_MIB", default_value_t = 2048)]
    action_cache_mib: u32,
    /// Tokens that may wait for each network before requests are refused with 429
    #[arg(long, env = "DYAD_QUEUE_TOKENS", default_value_t = 32_768, value_parser = clap::value_parser!(u32).range(4..))]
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
    let router = start(
        &options.models,
        options.cache.open()?,
        options.blobs.open()?,
        options.secret.secret()?,
    )
    .await?;
    dyad_service::serve(dyad_service::listen(options.listen).await?, router).await
}

/// Downloads and loads the models, and returns scoring's routes.
pub async fn start(
    options: &ModelOptions,
    cache: Cache,
    blobs: Blobs,
    secret: ServiceSecret,
) -> Result<Router> {
    let runtime = Runtime::select(options.device, options.precision)?;
    let sentence = hub::fetch(&options.sentence_model, SENTENCE_FILES).await?;
    let language = hub::fetch(&options.model, LANGUAGE_FILES).await?;
    tracing::info!("loading {} and {} as {runtime}", options.model, options.sentence_model);
    let began = Instant::now();
    let backbone =
        tokio::task::spawn_blocking(move || Backbone::load(&language, &sentence, runtime))
            .await??;
    tracing::info!(features = %backbone.features, "loaded the models in {:.1?}", began.elapsed());

    let engine = Arc::new(Engine::start(Arc::new(backbone), runtime, options)?);
    let policies = Arc::new(Policies::new(engine.clone(), cache, blobs, options.action_cache_mib));
    Ok(Server::new(Arc::new(Scoring { engine, policies }))
        .on(|scoring, _: GetFeatures| async move { Ok(scoring.engine.backbone.features) })
        .on(|scoring, GetProgress { key }| async move { Ok(scoring.policies.progress(key)) })
        .on(encode)
        .on(untrained)
        .on(decide::score)
        .finish(Service::Scoring, secret))
}

async fn encode(scoring: Arc<Scoring>, call: Encode) -> dyad_domain::Result<bool> {
    let file = scoring.policies.choose(&call.adapter);
    let key = PolicyKey::new(call.key, file.as_ref().ok().copied().flatten());
    scoring.policies.build(key, call.definition).await?;
    Ok(file.is_ok())
}

async fn untrained(
    scoring: Arc<Scoring>,
    GetUntrained { key, definition }: GetUntrained,
) -> dyad_domain::Result<Untrained> {
    let (key, engine) = (PolicyKey::new(key, None), &scoring.engine);
    let loaded = match scoring.policies.get(key) {
        Some(loaded) => loaded,
        None => scoring.policies.build(key, definition).await?,
    };
    let untrained = loaded.policy.to_untrained(&engine.backbone, engine.quick_reading_tokens);
    untrained.ok_or_else(|| Error::internal(anyhow!("a policy without an adapter is trained")))
}

/// Runs `work` on a thread for blocking work if it is `heavy`, and here if that would cost more.
async fn compute<T: Send + 'static>(
    heavy: bool,
    work: impl FnOnce() -> dyad_domain::Result<T> + Send + 'static,
) -> dyad_domain::Result<T> {
    if heavy {
        tokio::task::spawn_blocking(work).await.map_err(dyad_domain::Error::internal)?
    } else {
        work()
    }
}
