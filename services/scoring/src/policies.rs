//! Finds a definition's `Z`: in memory, else from the vectors in Redis, else by encoding them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::anyhow;
use dyad_domain::calls::DefinitionKey;
use dyad_domain::{Action, Definition, Digest, Error, Progress, Result, TenantId};
use dyad_model::{Matrix, Policy, action_texts};

use moka::sync::Cache;
use tokio::sync::{Semaphore, watch};

use crate::bounded::bounded_cache;
use crate::compute;
use crate::engine::Engine;
use crate::metrics::METRICS;

/// Actions that are looked up, encoded and stored together.
const CHUNK: usize = 256;
/// A build is outside the cache's budget until it ends, so few of this size may run at once.
const LARGE_BUILD: usize = 5_000;

/// A policy with the definition that it was made from.
pub(crate) struct Loaded {
    pub(crate) policy: Arc<Policy>,
    pub(crate) names: Vec<String>,
}

struct Build {
    progress: Progress,
    outcome: Option<Result<Arc<Loaded>>>,
}

pub(crate) struct Policies {
    engine: Arc<Engine>,
    redis: dyad_store::Cache,
    loaded: Cache<DefinitionKey, Arc<Loaded>>,
    builds: Mutex<HashMap<DefinitionKey, watch::Receiver<Build>>>,
    large_builds: Semaphore,
}

impl Policies {
    pub(crate) fn new(engine: Arc<Engine>, redis: dyad_store::Cache, budget_mib: u32) -> Self {
        let loaded = bounded_cache(budget_mib, |loaded: &Arc<Loaded>| loaded.policy.bytes());
        Self { engine, redis, loaded, builds: Mutex::default(), large_builds: Semaphore::new(2) }
    }

    pub(crate) fn get(&self, key: DefinitionKey) -> Option<Arc<Loaded>> {
        let loaded = self.loaded.get(&key);
        METRICS.count_lookup("actions", loaded.is_some());
        loaded
    }

    pub(crate) fn progress(&self, key: DefinitionKey) -> Option<Progress> {
        self.builds().get(&key).map(|build| build.borrow().progress)
    }

    /// Starts building, or joins the build under way. It goes on if the caller leaves.
    pub(crate) async fn build(
        self: &Arc<Self>,
        key: DefinitionKey,
        definition: Arc<Definition>,
    ) -> Result<Arc<Loaded>> {
        let mut build =
            self.builds().entry(key).or_insert_with(|| self.spawn_build(key, definition)).clone();
        let outcome = build
            .wait_for(|build| build.outcome.is_some())
            .await
            .ok()
            .and_then(|build| build.outcome.clone());
        outcome.unwrap_or_else(|| Err(Error::internal(anyhow!("a build stopped"))))
    }

    fn builds(&self) -> MutexGuard<'_, HashMap<DefinitionKey, watch::Receiver<Build>>> {
        self.builds.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn spawn_build(
        self: &Arc<Self>,
        key: DefinitionKey,
        definition: Arc<Definition>,
    ) -> watch::Receiver<Build> {
        let progress = Progress { done: 0, total: definition.actions.len() as u32 };
        let (report, build) = watch::channel(Build { progress, outcome: None });
        let policies = self.clone();
        tokio::spawn(async move {
            let large = definition.actions.len() > LARGE_BUILD;
            let _turn = if large { policies.large_builds.acquire().await.ok() } else { None };
            let outcome = policies.assemble(key.tenant, definition, &report).await.map(Arc::new);
            if let Ok(loaded) = &outcome {
                policies.loaded.insert(key, loaded.clone());
                policies.loaded.run_pending_tasks();
            }
            policies.builds().remove(&key);
            report.send_modify(|build| build.outcome = Some(outcome));
        });
        build
    }

    async fn assemble(
        &self,
        tenant: TenantId,
        definition: Arc<Definition>,
        report: &watch::Sender<Build>,
    ) -> Result<Loaded> {
        let backbone = self.engine.backbone.clone();
        let mut values = Vec::with_capacity(definition.actions.len() * backbone.sentence.width());
        for actions in definition.actions.chunks(CHUNK) {
            values.extend(self.vectors(tenant, actions).await?.into_iter().flatten());
            report.send_modify(|build| build.progress.done += actions.len() as u32);
        }
        compute(true, move || {
            let sentence = Matrix::new(backbone.sentence.width(), values);
            let policy = Policy::new(&backbone, &definition, sentence).map_err(Error::internal)?;
            let names = definition.actions.iter().map(|action| action.name.clone()).collect();
            Ok(Loaded { policy: Arc::new(policy), names })
        })
        .await
    }

    async fn vectors(&self, tenant: TenantId, actions: &[Action]) -> Result<Vec<Vec<f32>>> {
        let (features, width) =
            (self.engine.backbone.features, self.engine.backbone.sentence.width());
        let texts: Vec<_> = actions.iter().map(action_texts).collect();
        let contents: Vec<_> = texts.iter().map(Digest::of).collect();
        let stored = self.redis.vectors(tenant, features, &contents).await;
        let stored = stored
            .inspect_err(|error| tracing::warn!(%error, "cannot read vectors from Redis"))
            .ok();
        let redis_answers = stored.is_some();
        let mut vectors: Vec<_> = stored
            .unwrap_or_else(|| vec![None; actions.len()])
            .into_iter()
            .map(Option::unwrap_or_default)
            .collect();

        let (missing, texts): (Vec<_>, Vec<_>) = texts
            .into_iter()
            .enumerate()
            .filter(|(index, _)| vectors[*index].len() != width)
            .unzip();
        if missing.is_empty() {
            return Ok(vectors);
        }
        for (&index, vector) in missing.iter().zip(self.encode(texts).await?) {
            vectors[index] = vector;
        }
        let fresh: Vec<_> =
            missing.iter().map(|&index| (contents[index], &vectors[index][..])).collect();
        if redis_answers
            && let Err(error) = self.redis.store_vectors(tenant, features, &fresh).await
        {
            tracing::warn!(%error, "cannot store vectors in Redis");
        }
        Ok(vectors)
    }

    /// A vector for each action's texts.
    async fn encode(&self, actions: Vec<Vec<String>>) -> Result<Vec<Vec<f32>>> {
        let backbone = self.engine.backbone.clone();
        let cut = move || {
            actions
                .iter()
                .map(|texts| backbone.sentence.action_windows(texts).map_err(Error::internal))
                .collect()
        };
        let actions: Vec<Vec<(Vec<u32>, f32)>> = compute(true, cut).await?;
        let windows = actions.iter().flatten().map(|(window, _)| window.clone()).collect();
        let embedded = self.engine.actions.run_eventually(windows).await?;
        METRICS.actions_encoded.inc_by(actions.len() as u64);

        let mut embedded = embedded.iter();
        let blended = actions.iter().map(|windows| {
            let weighted = windows
                .iter()
                .zip(&mut embedded)
                .map(|((_, weight), vector)| (&vector[..], *weight));
            self.engine.backbone.sentence.blend(weighted)
        });
        Ok(blended.collect())
    }
}
