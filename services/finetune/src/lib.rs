//! The fine-tuning service: feedback in, a judged adapter out. Workers find their work in Postgres,
//! so any number of them can run, and nothing calls them.

mod asker;
mod job;
mod row;
mod train;
mod upkeep;
mod worker;

use std::net::SocketAddr;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use axum::Router;
use axum::routing::get;
use dyad_domain::Error;
use dyad_domain::calls::Service;
use dyad_model::{
    DEFAULT_SENTENCE_MODEL, Device, Precision, Runtime, SENTENCE_FILES, SentenceEncoder, hub,
};
use dyad_service::rpc::{Client, SecretOptions, Url};
use dyad_store::{BlobOptions, Blobs, Cache, CacheOptions, Database, DatabaseOptions};
use rayon::{ThreadPool, ThreadPoolBuilder};
use tokio::sync::{Semaphore, oneshot};

/// Decisions come first for the cores.
const NICENESS: i32 = 5;

#[derive(clap::Args)]
pub struct Options {
    /// For `/healthz` and `/metrics`
    #[arg(long, env = "DYAD_LISTEN", default_value = "127.0.0.1:8083")]
    listen: SocketAddr,
    /// The scoring service, such as http://127.0.0.1:8082
    #[arg(long, env = "DYAD_SCORING_URL")]
    scoring_url: Url,
    /// The sentence encoder that scoring uses
    #[arg(long, env = "DYAD_SENTENCE_MODEL", default_value = DEFAULT_SENTENCE_MODEL)]
    sentence_model: String,
    #[command(flatten)]
    database: DatabaseOptions,
    #[command(flatten)]
    cache: CacheOptions,
    #[command(flatten)]
    blobs: BlobOptions,
    #[command(flatten)]
    secret: SecretOptions,
}

pub struct Dependencies {
    pub database: Database,
    pub cache: Cache,
    pub blobs: Blobs,
    pub scoring: Client,
}

struct Finetune {
    database: Database,
    cache: Cache,
    blobs: Blobs,
    scoring: Client,
    /// The action encoder's backbone.
    encoder: SentenceEncoder,
    threads: ThreadPool,
    /// One fit uses every core, so jobs take turns at it.
    cores: Arc<Semaphore>,
}

/// Runs fine-tuning as a process of its own.
pub async fn run(options: Options) -> Result<()> {
    let dependencies = Dependencies {
        database: options.database.connect().await?,
        cache: options.cache.open()?,
        blobs: options.blobs.open()?,
        scoring: Client::over_http(
            Service::Scoring,
            options.secret.secret()?,
            options.scoring_url,
        )?,
    };
    start(dependencies, &options.sentence_model).await?;
    let router = Router::new()
        .route("/healthz", get(|| async { "ok" }))
        .route("/metrics", get(|| async { dyad_service::metrics() }));
    let listener = dyad_service::listen(options.listen).await?;
    dyad_service::serve(listener, dyad_service::observed(router, "finetune")).await
}

/// Loads the sentence encoder and starts to take work.
pub async fn start(dependencies: Dependencies, sentence_model: &str) -> Result<()> {
    let Dependencies { database, cache, blobs, scoring } = dependencies;
    let folder = hub::fetch(sentence_model, SENTENCE_FILES).await?;
    let runtime = Runtime::select(Device::Cpu, Precision::Auto)?;
    let encoder = tokio::task::spawn_blocking(move || SentenceEncoder::load(&folder, runtime));
    let threads = ThreadPoolBuilder::new()
        .thread_name(|index| format!("training-{index}"))
        .start_handler(|_| _ = rustix::process::nice(NICENESS))
        .build()?;
    let (encoder, cores) = (encoder.await??, Arc::new(Semaphore::new(1)));
    let service = Arc::new(Finetune { database, cache, blobs, scoring, encoder, threads, cores });
    tokio::spawn(worker::run(service));
    Ok(())
}

impl Finetune {
    /// Runs `work` on the training threads. libtorch's errors are panics, and fail only the job.
    async fn compute<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&SentenceEncoder) -> Result<T> + Send + 'static,
    ) -> dyad_domain::Result<T> {
        let turn = self.cores.clone().acquire_owned().await.map_err(Error::internal)?;
        let (service, (reply, outcome)) = (self.clone(), oneshot::channel());
        self.threads.spawn(move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| work(&service.encoder)));
            drop(turn);
            reply.send(outcome.unwrap_or_else(|_| Err(anyhow!("training panicked")))).ok();
        });
        outcome.await.map_err(Error::internal)?.map_err(Error::internal)
    }
}
