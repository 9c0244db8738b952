//! The fine-tuning service: feedback in, a judged adapter out. Workers find their work in Postgres,
//! so any number of them can run, and nothing calls them.

mod asker;
mod job;
mod models;
mod monitor;
mod row;
mod train;
mod upkeep;
mod worker;

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use dyad_domain::{Error, ErrorKind};
use dyad_model::{Device, contained};
use dyad_service::rpc::{Client, ScoringOptions, SecretOptions};
use dyad_service::{Host, HostOptions, needs, uses};
use dyad_store::{BlobOptions, Blobs, Cache, CacheOptions, Database, DatabaseOptions};
use rayon::{ThreadPool, ThreadPoolBuilder};
use tokio::sync::{Semaphore, oneshot};
use train::Place;
pub use train::{Rehearsal, rehearse};
pub use worker::Worker;

/// Decisions come first for the cores.
const NICENESS: i32 = 12;

#[derive(clap::Args)]
pub struct Options {
    /// For `/healthz` and `/readyz`
    #[arg(long, env = "DYAD_LISTEN", default_value = "127.0.0.1:8083")]
    listen: SocketAddr,
    #[command(flatten)]
    host: HostOptions,
    #[command(flatten)]
    scoring: ScoringOptions,
    /// Where to train
    #[arg(long, env = "DYAD_DEVICE", default_value = "auto")]
    device: Device,
    #[command(flatten)]
    training: TrainingOptions,
    #[command(flatten)]
    database: DatabaseOptions,
    #[command(flatten)]
    cache: CacheOptions,
    #[command(flatten)]
    blobs: BlobOptions,
    #[command(flatten)]
    secret: SecretOptions,
}

#[derive(Clone, Copy, clap::Args)]
pub struct TrainingOptions {
    /// The largest language model that a job may train, in MiB of weights. It takes up to three times that
    #[arg(long, env = "DYAD_JOINT_MODEL_MIB", default_value_t = 768)]
    joint_model_mib: u32,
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
    encoders: models::Encoders,
    language_models: models::LanguageModels,
    place: Place,
    threads: ThreadPool,
    /// One fit uses every core, so jobs take turns at it.
    cores: Arc<Semaphore>,
}

/// Runs fine-tuning as a process of its own.
pub async fn run(options: Options) -> Result<()> {
    let mut host = Host::listen(options.listen, options.host).await?;
    let starting = async {
        let dependencies = Dependencies {
            cache: uses(options.cache.open()?),
            blobs: uses(options.blobs.open()?),
            scoring: needs(options.scoring.client(options.secret.secret()?).await),
            database: needs(options.database.connect().await?),
        };
        let worker = start(dependencies, options.device, options.training)?;
        Ok((dyad_service::probes(), worker))
    };
    if let Some(worker) = host.start(starting).await? {
        host.serve(worker.stop()).await;
    }
    Ok(())
}

/// Starts to take work.
pub fn start(
    dependencies: Dependencies,
    device: Device,
    options: TrainingOptions,
) -> Result<Worker> {
    let Dependencies { database, cache, blobs, scoring } = dependencies;
    let place = Place(device.find()?);
    tracing::info!("training on {:?}", place.0);
    let threads = ThreadPoolBuilder::new()
        .thread_name(|index| format!("training-{index}"))
        .start_handler(|_| _ = rustix::process::nice(NICENESS))
        .build()?;
    let (encoders, cores) = (Default::default(), Arc::new(Semaphore::new(1)));
    let language_models = models::LanguageModels::new(options.joint_model_mib);
    let service = Arc::new(Finetune {
        database,
        cache,
        blobs,
        scoring,
        encoders,
        language_models,
        place,
        threads,
        cores,
    });
    Ok(Worker::start(service))
}

impl Finetune {
    /// Runs `work` on the training threads. libtorch's errors are panics, and fail only the job.
    async fn compute<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T> + Send + 'static,
    ) -> dyad_domain::Result<T> {
        let turn = self.cores.clone().acquire_owned().await.map_err(Error::internal)?;
        let (reply, outcome) = oneshot::channel();
        self.threads.spawn(move || {
            let outcome = contained(work);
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
