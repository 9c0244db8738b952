//! The scoring service. It owns the device, and knows a definition only by its content.

mod action_vectors;
mod agents;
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
mod write;
mod writer;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use axum::Router;
use dyad_domain::calls::{
    DescribeActions, Embed, Encode, FindAlike, GetBackbones, GetProgress, GetUntrained, Purpose,
    ReleaseEpisode, ReplayEpisode, Score, Service, TakeStep, Untrained, Write,
};
use dyad_domain::{Backbones, Error, Kind, ServedBackbone};
use dyad_model::{Backbone, BackboneOptions, BackboneSource};
use dyad_service::rpc::{SecretOptions, Server, ServiceSecret};
use dyad_service::{HostOptions, uses};
use dyad_store::{BlobOptions, Blobs, Cache, CacheOptions};

use crate::agents::{Histories, Players};
use crate::compute::compute;
use crate::engine::Engine;
use crate::policies::{Policies, PolicyKey};
use crate::reader::Reading;
use crate::write::Watched;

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

struct Fleet {
    backbones: Backbones,
    /// In the same order.
    members: Vec<Scoring>,
    watched: Watched,
}

impl Fleet {
    fn of(&self, backbone: &Option<String>) -> dyad_domain::Result<&Scoring> {
        Ok(&self.members[self.backbones.position(backbone.as_deref())?])
    }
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
    let fleet =
        Arc::new(Fleet { backbones: Backbones(served), members, watched: Watched::default() });
    let forgetting = fleet.clone();
    tokio::spawn(cache.follow_deletions(move |notice| {
        for member in &forgetting.members {
            member.policies.forget(&notice);
            member.forget_agents(notice.tenant);
        }
    }));
    Ok(routes(fleet).finish(Service::Scoring, secret))
}

fn routes(fleet: Arc<Fleet>) -> Server<Fleet> {
    Server::new(fleet)
        .on(async |fleet, _: GetBackbones| Ok(fleet.backbones.clone()))
        .on(async |fleet, GetProgress { key }| {
            Ok(fleet.members.iter().find_map(|own| own.policies.progress(key)))
        })
        .on(async |fleet, call: Encode| encode(fleet.of(&call.definition.backbone)?, call).await)
        .on(async |fleet, call: GetUntrained| {
            untrained(fleet.of(&call.definition.backbone)?, call).await
        })
        .on(async |fleet, call: FindAlike| {
            similarity::find_alike(fleet.of(&call.definition.backbone)?, call).await
        })
        .on(async |fleet, call: Embed| similarity::embed(fleet.of(&call.backbone)?, call).await)
        .on(async |fleet, call: Score| decide::score(fleet.of(&call.backbone)?, call).await)
        .on(async |fleet, call: Write| {
            write::write(fleet.of(&call.backbone)?, &fleet.watched, call).await
        })
        .on(async |fleet, call| fleet.watched.text(call))
        .on(async |fleet, call: TakeStep| {
            agents::take_step(fleet.of(&call.player.backbone)?, call).await
        })
        .on(async |fleet, call: ReplayEpisode| {
            agents::replay(fleet.of(&call.player.backbone)?, call).await
        })
        .on(async |fleet, call: DescribeActions| {
            agents::describe(fleet.of(&call.player.backbone)?, call).await
        })
        .on(async |fleet, ReleaseEpisode { tenant, episode }| {
            fleet.members.iter().for_each(|own| own.histories.release((tenant, episode)));
            Ok(())
        })
}

async fn encode(scoring: &Scoring, call: Encode) -> dyad_domain::Result<bool> {
    let file = scoring.policies.choose(&call.adapter);
    let fitting = file.as_ref().ok().copied().flatten();
    if call.definition.kind == Kind::Agent {
        scoring.agent(call.key.tenant, fitting.as_slice()).await?;
    } else {
        scoring.policies.build(PolicyKey::new(call.key, fitting), call.definition, false).await?;
    }
    Ok(file.is_ok())
}

async fn untrained(
    scoring: &Scoring,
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
