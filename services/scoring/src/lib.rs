//! The scoring service. It owns the device, and knows a definition only by its content.

mod bounded;
mod decide;
mod engine;
mod hub;
mod lane;
mod metrics;
mod policies;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use axum::Router;
use dyad_domain::calls::{Encode, GetFeatures, GetProgress, Service};
use dyad_model::{Backbone, Device, LANGUAGE_FILES, Precision, Runtime, SENTENCE_FILES};
use dyad_service::rpc::{SecretOptions, Server, ServiceSecret};
use dyad_store::{Cache, CacheOptions};

use crate::engine::Engine;
use crate::policies::Policies;

#[derive(clap::Args)]
#[command(next_help_heading = "Models")]
pub struct ModelOptions {
    /// The language model: a Hugging Face repository or a folder (Llama family)
    #[arg(long, env = "DYAD_MODEL", default_value = "HuggingFaceTB/SmolLM2-1.7B-Instruct")]
    model: String,
    /// The sentence encoder: a Hugging Face repository or a folder (BERT family)
    #[arg(
        long,
        env = "DYAD_SENTENCE_MODEL",
        default_value = "sentence-transformers/all-MiniLM-L6-v2"
    )]
    sentence_model: String,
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
}

#[derive(clap::Args)]
pub struct Options {
    #[arg(long, env = "DYAD_LISTEN", default_value = "127.0.0.1:8082")]
    listen: SocketAddr,
    #[command(flatten)]
    cache: CacheOptions,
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
    let router = start(&options.models, options.cache.open()?, options.secret.secret()?).await?;
    dyad_service::serve(dyad_service::listen(options.listen).await?, router).await
}

/// Downloads and loads the models, and returns scoring's routes.
pub async fn start(options: &ModelOptions, cache: Cache, secret: ServiceSecret) -> Result<Router> {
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
    let policies = Arc::new(Policies::new(engine.clone(), cache, options.action_cache_mib));
    Ok(Server::new(Arc::new(Scoring { engine, policies }))
        .on(|scoring, _: GetFeatures| async move { Ok(scoring.engine.backbone.features) })
        .on(|scoring, GetProgress { key }| async move { Ok(scoring.policies.progress(key)) })
        .on(|scoring, Encode { key, definition }| async move {
            scoring.policies.build(key, definition).await.map(drop)
        })
        .on(decide::score)
        .finish(Service::Scoring, secret))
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
