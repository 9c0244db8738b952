//! The fine-tuning service: feedback in, a judged adapter out. Workers find their work in Postgres,
//! so any number of them can run, and nothing calls them.

mod asker;
mod job;
mod row;
mod train;
mod upkeep;
mod worker;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use axum::Router;
use axum::routing::get;
use dyad_domain::calls::Service;
use dyad_domain::{Error, ErrorKind};
use dyad_model::{
    DEFAULT_SENTENCE_MODEL, Device, Precision, Runtime, SENTENCE_FILES, SentenceEncoder, contained,
    hub,
};
use dyad_service::rpc::{Client, SecretOptions, Url};
use dyad_store::{BlobOptions, Blobs, Cache, CacheOptions, Database, DatabaseOptions};
use rayon::{ThreadPool, ThreadPoolBuilder};
use tokio::sync::{Semaphore, oneshot};
use train::Place;
pub use train::{Rehearsal, rehearse};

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
    /// Where to train
    #[arg(long, env = "DYAD_DEVICE", default_value = "auto")]
    device: Device,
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
    place: Place,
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
    start(dependencies, &options.sentence_model, options.device).await?;
    let router = Router::new()
        .route("/healthz", get(|| async { "ok" }))
        .route("/metrics", get(|| async { dyad_service::metrics() }));
    let listener = dyad_service::listen(options.listen).await?;
    dyad_service::serve(listener, dyad_service::observed(router, "finetune")).await
}

/// Loads the sentence encoder and starts to take work.
pub async fn start(dependencies: Dependencies, sentence_model: &str, device: Device) -> Result<()> {
    let Dependencies { database, cache, blobs, scoring } = dependencies;
    let place = Place(device.find()?);
    tracing::info!("training on {:?}", place.0);
    let folder = hub::fetch(sentence_model, SENTENCE_FILES).await?;
    let runtime = Runtime::select(Device::Cpu, Precision::Auto)?;
    let encoder = tokio::task::spawn_blocking(move || SentenceEncoder::load(&folder, runtime));
    let threads = ThreadPoolBuilder::new()
        .thread_name(|index| format!("training-{index}"))
        .start_handler(|_| _ = rustix::process::nice(NICENESS))
        .build()?;
    let (encoder, cores) = (encoder.await??, Arc::new(Semaphore::new(1)));
    let service =
        Arc::new(Finetune { database, cache, blobs, scoring, encoder, place, threads, cores });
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
            let outcome = contained(|| work(&service.encoder));
            drop(turn);
            reply.send(outcome.map_err(for_good)).ok();
        });
        outcome.await.map_err(Error::internal)?
    }
}

/// A job is tried again while something is unavailable, and one that does not fit never would.
fn for_good(error: Error) -> Error {
    let detail = "Training ran out of memory. Try again, or train with `--device cpu`.".into();
    match error.kind {
        ErrorKind::Unavailable => Error { kind: ErrorKind::Internal, detail, ..error },
        _ => error,
    }
}
