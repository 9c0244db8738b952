//! The scoring service. It owns the device, and knows a definition only by its content.

mod action_vectors;
mod agents;
mod bounded;
mod compute;
mod decide;
mod engine;
mod fleet;
mod lane;
mod metrics;
mod pace;
mod policies;
mod reader;
mod room;
mod similarity;
mod write;
mod writer;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use axum::Router;
use dyad_domain::calls::Service;
use dyad_domain::{Backbones, ServedBackbone};
use dyad_model::{Backbone, BackboneOptions, BackboneSource};
use dyad_service::rpc::{SecretOptions, ServiceSecret};
use dyad_service::{HostOptions, uses};
use dyad_store::{BlobOptions, Blobs, Cache, CacheOptions};

use crate::agents::{Histories, Players};
use crate::compute::compute;
use crate::engine::Engine;
use crate::fleet::{Fleet, routes};
use crate::policies::Policies;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Models")]
pub struct ModelOptions {
    #[command(flatten)]
    pub backbone: BackboneOptions,
    /// A file from `dyad align`, `none`, or `auto`: the one that ships, if it is for these models
    #[arg(long, env = "DYAD_ALIGNMENT", default_value = "auto")]
    alignment: String,
    /// More backbones, which environments choose by name: NAME=MODEL[+SENTENCE_MODEL[+ALIGNMENT]]
    #[arg(
        long = "backbone",
        env = "DYAD_BACKBONES",
        value_delimiter = ',',
        value_name = "BACKBONE"
    )]
    backbones: Vec<BackboneSource>,
    /// Memory for the keys and values of prompt prefixes, in MiB
    #[arg(long, env = "DYAD_PREFIX_CACHE_MIB", default_value_t = 1024)]
    prefix_cache_mib: u32,
    /// Memory for action matrices, in MiB
    #[arg(long, env = "DYAD_ACTION_CACHE_MIB", default_value_t = 2048)]
    action_cache_mib: u32,
    /// Memory for the keys and values of open episodes, in MiB
    #[arg(long, env = "DYAD_EPISODE_CACHE_MIB", default_value_t = 2048)]
    episode_cache_mib: u32,
    /// An episode that takes no step for this long frees that memory. It can still go on
    #[arg(long, env = "DYAD_EPISODE_IDLE_SECONDS", default_value_t = 300)]
    episode_idle_seconds: u32,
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

impl ModelOptions {
    /// Downloads and loads every backbone, the default first.
    pub async fn load(&self) -> Result<Vec<(BackboneSource, Arc<Backbone>)>> {
        let mut sources = vec![self.backbone.source(&self.alignment)];
        for source in &self.backbones {
            let is_new = sources.iter().all(|other| other.name != source.name);
            ensure!(is_new, "two backbones are called `{}`", source.name);
            sources.push(source.clone());
        }
        let (runtime, mut loaded) = (self.backbone.runtime.select()?, Vec::new());
        for source in &sources {
            loaded.push(Arc::new(source.load(runtime, loaded.clone()).await?));
        }
        Ok(sources.into_iter().zip(loaded).collect())
    }
}

/// All that serves one backbone.
struct Scoring {
    engine: Arc<Engine>,
    policies: Arc<Policies>,
    players: Players,
    histories: Histories,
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
    let (mut served, mut members) = (Vec::new(), Vec::new());
    for (BackboneSource { name, model, sentence_model, .. }, backbone) in options.load().await? {
        let (features, aligned) = (backbone.features, backbone.alignment.is_some());
        tracing::info!(name, %features, aligned, "loaded the models");
        served.push(ServedBackbone { name, model, sentence_model, features });
        let owned = options.clone();
        let engine =
            Arc::new(tokio::task::spawn_blocking(move || Engine::start(backbone, &owned)).await??);
        let (redis, blobs) = (cache.clone(), blobs.clone());
        let policies =
            Arc::new(Policies::new(engine.clone(), redis, blobs, options.action_cache_mib));
        let idle = Duration::from_secs(options.episode_idle_seconds.into());
        let histories = Histories::start(options.episode_cache_mib, idle);
        members.push(Scoring {
            players: Players::new(&engine.backbone),
            engine,
            policies,
            histories,
        });
    }
    let fleet = Arc::new(Fleet::new(Backbones(served), members));
    let forgetting = fleet.clone();
    tokio::spawn(cache.follow_deletions(move |notice| forgetting.forget(&notice)));
    Ok(routes(fleet).finish(Service::Scoring, secret))
}
