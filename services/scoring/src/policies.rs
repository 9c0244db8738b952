//! Finds a definition's `Z`: in memory, else from the vectors in Redis, else by encoding them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::anyhow;
use dyad_domain::calls::{DefinitionKey, Forget};
use dyad_domain::{AdapterFile, Definition, Digest, Error, ErrorKind, Progress, Result, TenantId};
use dyad_model::{Adapter, Layout, Matrix, Policy, contained};
use dyad_store::Blobs;
use moka::sync::Cache;
use tokio::sync::{Notify, Semaphore, watch};

use crate::action_vectors::{ActionVectors, InlineVectors, Store};
use crate::bounded::{bounded_cache, drop_where};
use crate::compute;
use crate::engine::Engine;
use crate::metrics::METRICS;

/// Actions that are looked up, encoded and stored together.
const CHUNK: usize = 256;
/// A build is outside the cache's budget until it ends, so few of this size may run at once.
const LARGE_BUILD: usize = 5_000;
/// Holds the largest set, so that a retry can go on where the last try ended.
const INLINE_VECTORS_MIB: u32 = 200;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct PolicyKey {
    definition: DefinitionKey,
    adapter: Option<Digest>,
}

impl PolicyKey {
    pub(crate) fn new(definition: DefinitionKey, adapter: Option<AdapterFile>) -> Self {
        Self { definition, adapter: adapter.map(|file| file.digest) }
    }
}

/// A policy with the definition that it was made from.
pub(crate) struct Loaded {
    pub(crate) policy: Policy,
    pub(crate) names: Vec<String>,
    pub(crate) language_block: Digest,
}

struct Build {
    progress: Progress,
    outcome: Option<Result<Arc<Loaded>>>,
    deleted: Arc<Notify>,
}

pub(crate) struct Policies {
    engine: Arc<Engine>,
    redis: dyad_store::Cache,
    inline_vectors: InlineVectors,
    pub(crate) blobs: Blobs,
    loaded: Cache<PolicyKey, Arc<Loaded>>,
    builds: Mutex<HashMap<PolicyKey, watch::Receiver<Build>>>,
    large_builds: Semaphore,
}

impl Policies {
    pub(crate) fn new(
        engine: Arc<Engine>,
        redis: dyad_store::Cache,
        blobs: Blobs,
        budget_mib: u32,
    ) -> Self {
        let loaded = bounded_cache(budget_mib, |loaded: &Arc<Loaded>| {
            loaded.policy.bytes() + loaded.names.iter().map(String::len).sum::<usize>()
        });
        Self {
            engine,
            redis,
            inline_vectors: bounded_cache(INLINE_VECTORS_MIB, |vector| size_of_val(&vector[..])),
            blobs,
            loaded,
            builds: Mutex::default(),
            large_builds: Semaphore::new(2),
        }
    }

    pub(crate) fn get(&self, key: PolicyKey) -> Option<Arc<Loaded>> {
        let loaded = self.loaded.get(&key);
        METRICS.count_lookup("actions", loaded.is_some());
        loaded
    }

    pub(crate) fn progress(&self, definition: DefinitionKey) -> Option<Progress> {
        let builds = self.builds();
        let (_, build) = builds.iter().find(|(key, _)| key.definition == definition)?;
        Some(build.borrow().progress)
    }

    /// Prefixes and inline actions' vectors are not known by definition, so all of the tenant's go.
    pub(crate) fn forget(&self, notice: &Forget) {
        for (_, build) in self.builds().iter().filter(|(key, _)| notice.covers(key.definition)) {
            build.borrow().deleted.notify_one();
        }
        drop_where(&self.loaded, |key| notice.covers(key.definition));
        drop_where(&self.inline_vectors, |(tenant, ..)| *tenant == notice.tenant);
        self.engine.reader.forget(notice.tenant);
        self.count_loaded();
    }

    fn count_loaded(&self) {
        self.loaded.run_pending_tasks();
        METRICS.cache_entries.with_label_values(&["actions"]).set(self.loaded.entry_count() as i64);
    }

    /// The one of an adapter's files that was trained for this model.
    pub(crate) fn choose(&self, files: &[AdapterFile]) -> Result<Option<AdapterFile>> {
        let fitting = files.iter().find(|file| file.features == self.engine.backbone.features);
        if let (None, Some(AdapterFile { id, .. })) = (fitting, files.first()) {
            let detail = format!(
                "{id} was trained for another model, and a job is training it again. Try again \
                 shortly. If that job has failed, run a new one, or promote `null`."
            );
            return Err(Error::new(ErrorKind::Unavailable, detail));
        }
        Ok(fitting.copied())
    }

    /// For actions that came with a request.
    pub(crate) fn inline(&self, tenant: TenantId) -> ActionVectors<'_> {
        ActionVectors { engine: &self.engine, store: Store::Memory(&self.inline_vectors), tenant }
    }

    /// The untrained sentence vectors of a definition's first `limit` actions.
    pub(crate) async fn starts(
        &self,
        tenant: TenantId,
        definition: &Definition,
        limit: usize,
    ) -> Result<Matrix> {
        let vectors =
            ActionVectors { engine: &self.engine, store: Store::Redis(&self.redis), tenant };
        let rows = vectors
            .starts(definition.asked(), &definition.actions[..limit.min(definition.actions.len())]);
        Ok(Matrix::from_rows(self.engine.backbone.sentence.width(), rows.await?))
    }

    /// Starts building, or joins the build under way. Unless `inline`, it goes on if callers leave.
    pub(crate) async fn build(
        self: &Arc<Self>,
        key: PolicyKey,
        definition: Arc<Definition>,
        inline: bool,
    ) -> Result<Arc<Loaded>> {
        let mut build = self
            .builds()
            .entry(key)
            .or_insert_with(|| self.spawn_build(key, definition, inline))
            .clone();
        let outcome = build
            .wait_for(|build| build.outcome.is_some())
            .await
            .ok()
            .and_then(|build| build.outcome.clone());
        outcome.unwrap_or_else(|| Err(Error::internal(anyhow!("a build stopped"))))
    }

    fn builds(&self) -> MutexGuard<'_, HashMap<PolicyKey, watch::Receiver<Build>>> {
        self.builds.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn spawn_build(
        self: &Arc<Self>,
        key: PolicyKey,
        definition: Arc<Definition>,
        inline: bool,
    ) -> watch::Receiver<Build> {
        let progress = Progress { done: 0, total: definition.actions.len() as u32 };
        let deleted = Arc::new(Notify::new());
        let (report, build) =
            watch::channel(Build { progress, outcome: None, deleted: deleted.clone() });
        let policies = self.clone();
        tokio::spawn(async move {
            let large = definition.actions.len() > LARGE_BUILD;
            let _turn = if large { policies.large_builds.acquire().await.ok() } else { None };
            let outcome = tokio::select! {
                assembled = policies.assemble(key, definition, inline, &report) => assembled.map(Arc::new),
                error = abandoned(&report), if inline => Err(error),
                () = deleted.notified() => Err(Error::unavailable("The definition", anyhow!("it was deleted"))),
            };
            if let Ok(loaded) = &outcome {
                policies.loaded.insert(key, loaded.clone());
                policies.count_loaded();
            }
            policies.builds().remove(&key);
            report.send_modify(|build| build.outcome = Some(outcome));
        });
        build
    }

    async fn assemble(
        &self,
        key: PolicyKey,
        definition: Arc<Definition>,
        inline: bool,
        report: &watch::Sender<Build>,
    ) -> Result<Loaded> {
        let (backbone, tenant) = (self.engine.backbone.clone(), key.definition.tenant);
        let store =
            if inline { Store::Memory(&self.inline_vectors) } else { Store::Redis(&self.redis) };
        let vectors = ActionVectors { engine: &self.engine, store, tenant };
        let empty = || Matrix::zeros(0, backbone.sentence.width());
        let (mut starts, mut encoded) = (empty(), empty());
        for actions in definition.actions.chunks(CHUNK) {
            vectors
                .starts(definition.asked(), actions)
                .await?
                .iter()
                .for_each(|row| starts.push(row));
            report.send_modify(|build| build.progress.done += actions.len() as u32);
        }
        let names = definition.actions.iter().map(|action| action.name.clone()).collect();
        let loaded = |policy: Policy| {
            let language_block = self.engine.backbone.language_block(policy.prompt());
            Loaded { policy, names, language_block }
        };

        if let Some(digest) = key.adapter {
            let file = self.blobs.get(tenant, digest).await?;
            let adapter = Adapter::from_bytes(&file).map_err(Error::internal)?;
            if let Some(unknown) = adapter.unknown_actions(&definition) {
                for positions in unknown.chunks(CHUNK) {
                    let actions = positions.iter().map(|&at| &definition.actions[at]).collect();
                    let rows = vectors.shifts(&adapter.pooling, digest, actions).await?;
                    rows.iter().for_each(|row| encoded.push(row));
                }
                let tuned =
                    move || Policy::tuned(&backbone, &adapter, &definition, starts, &encoded);
                return compute(tenant, true, || contained(tuned)).await.map(loaded);
            }
        }

        let shared = (backbone.clone(), definition.clone());
        let wording =
            compute(tenant, true, move || shared.0.wording(&shared.1).map_err(Error::internal))
                .await?;
        let alignment = backbone.alignment.as_ref().filter(|_| wording.layout == Layout::Keywords);
        let pooled = match alignment {
            Some(alignment) if alignment.reuses_sentence_vector(&backbone.sentence) => {
                Some(starts.clone())
            }
            Some(alignment) => {
                let mut pooled = Matrix::zeros(0, alignment.projector.height());
                for actions in definition.actions.chunks(CHUNK) {
                    let rows = vectors.pooled(alignment, &definition.description, actions).await?;
                    rows.iter().for_each(|row| pooled.push(row));
                }
                Some(pooled)
            }
            None => None,
        };
        let untrained =
            move || Policy::untrained(&backbone, &definition, wording, starts, pooled.as_ref());
        compute(tenant, true, || contained(untrained)).await.map(loaded)
    }
}

/// Returns once no caller waits for the build.
async fn abandoned(report: &watch::Sender<Build>) -> Error {
    loop {
        tokio::time::sleep(Duration::from_millis(100)).await;
        // The list of builds has the one receiver that is no caller's.
        if report.receiver_count() == 1 {
            return Error::new(ErrorKind::Overloaded, "Encoding had been given up. Try again.");
        }
    }
}
