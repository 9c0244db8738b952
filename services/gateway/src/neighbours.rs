//! Finds the labelled states that are nearest to a state, in an index that is kept in memory while
//! someone is looking.

use std::collections::HashMap;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};
use std::time::Duration;

use dyad_domain::calls::{Embed, Forget, GetBackbones, Purpose};
use dyad_domain::{
    Digest, EnvironmentId, Error, LabelledState, LoggedDecision, ObservationId, Result, State,
    TenantId,
};
use dyad_service::off_thread;
use moka::sync::Cache;
use serde::Serialize;
use tokio::sync::Mutex;
use utoipa::ToSchema;

use crate::Gateway;

const LISTED: usize = 5;
/// As many as a job learns from.
const INDEXED_STATES: usize = 200_000;
/// More than the sentence encoder reads at once.
const BEGINNING_BYTES: usize = 4_000;
const STATES_AT_ONCE: usize = 256;
/// Of all environments, at about 450 bytes each.
const CACHED_STATES: u64 = 500_000;
const IDLE: Duration = Duration::from_secs(1800);
const SWEEP: Duration = Duration::from_secs(10);
/// How long a request waits for the index to take in new labels.
const PATIENCE: Duration = Duration::from_millis(120);
/// A unit vector's parts are far below a half.
const SCALE: f32 = 254.0;

#[derive(Default, Serialize, ToSchema)]
pub(crate) struct Neighbours {
    /// The nearest first.
    neighbours: Vec<Neighbour>,
    /// Less than `labelled` while the index is being built. Ask again.
    searched: usize,
    labelled: usize,
}

#[derive(Serialize, ToSchema)]
pub(crate) struct Neighbour {
    #[serde(flatten)]
    labelled: LabelledState,
    /// The cosine of the two states' sentence vectors.
    similarity: f32,
}

type Key = (TenantId, EnvironmentId, Digest);

pub(crate) struct Indexes(Cache<Key, Arc<Index>>);

#[derive(Default)]
struct Index {
    content: RwLock<Content>,
    updating: Arc<Mutex<()>>,
}

#[derive(Default)]
struct Content {
    vectors: HashMap<ObservationId, Vec<i8>>,
    /// `None` until they have been counted.
    labelled: Option<usize>,
}

impl Indexes {
    pub(crate) fn start() -> Self {
        let size = |_: &Key, index: &Arc<Index>| 1 + index.read().labelled.unwrap_or(0) as u32;
        let cache =
            Cache::builder().time_to_idle(IDLE).max_capacity(CACHED_STATES).weigher(size).build();
        let swept = cache.clone();
        // The cache frees what it has dropped only when it is used, and this one rarely is.
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(SWEEP).await;
                swept.run_pending_tasks();
            }
        });
        Self(cache)
    }

    pub(crate) fn forget(&self, notice: &Forget) {
        for (key, _) in &self.0 {
            let (tenant, environment, _) = *key;
            if tenant == notice.tenant && notice.environment.is_none_or(|id| id == environment) {
                self.0.invalidate(&*key);
            }
        }
    }
}

fn beginning(state: &State) -> String {
    let mut text = state.0.to_lines();
    text.truncate(text.floor_char_boundary(BEGINNING_BYTES));
    text
}

fn compact(vector: &[f32]) -> Vec<i8> {
    vector.iter().map(|value| (value * SCALE).round() as i8).collect()
}

impl Index {
    fn read(&self) -> RwLockReadGuard<'_, Content> {
        self.content.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn change<T>(&self, change: impl FnOnce(&mut Content) -> T) -> T {
        change(&mut self.content.write().unwrap_or_else(PoisonError::into_inner))
    }

    fn nearest(&self, wanted: &[i8], except: ObservationId) -> Vec<(ObservationId, f32)> {
        let (content, mut best) = (self.read(), Vec::new());
        for (&id, vector) in content.vectors.iter().filter(|(id, _)| **id != except) {
            let dot: i32 =
                vector.iter().zip(wanted).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum();
            let cosine = (dot as f32 / (SCALE * SCALE)).min(1.0);
            best.insert(best.partition_point(|(_, other)| *other >= cosine), (id, cosine));
            best.truncate(LISTED);
        }
        best
    }
}

impl Gateway {
    pub(crate) async fn neighbours(
        self: Arc<Self>,
        tenant: TenantId,
        decision: LoggedDecision,
    ) -> Result<Neighbours> {
        let name = decision.environment.and_then(|name| name.try_into().ok());
        let Some(name) = name.filter(|_| !decision.state.is_withheld()) else {
            return Ok(Neighbours::default());
        };
        let mut tx = self.views.tenant(tenant).await?;
        let (environment, latest) = self.catalogue.version(&mut tx, tenant, &name, None).await?;
        drop(tx);
        let (backbones, backbone) =
            (self.scoring.call(&GetBackbones {}).await?, &latest.definition.backbone);
        let key = (tenant, environment, backbones.find(backbone.as_deref())?.features);
        let index = self.indexes.0.get_with(key, Arc::default);
        let embed = Embed {
            tenant,
            backbone: backbone.clone(),
            texts: vec![beginning(&decision.state)],
            purpose: Purpose::Decide,
        };
        let wanted = compact(&self.scoring.call(&embed).await?[0].0);

        if let Ok(turn) = index.updating.clone().try_lock_owned() {
            let (gateway, index, backbone) = (self.clone(), index.clone(), backbone.clone());
            let update = tokio::spawn(async move {
                let _turn = turn;
                gateway
                    .update(key, backbone, index)
                    .await
                    .inspect_err(|error| tracing::warn!(%error, "cannot index labels"))
            });
            if let Ok(finished) = tokio::time::timeout(PATIENCE, update).await {
                finished.map_err(Error::internal)??;
            }
        }
        let own = ObservationId(decision.decision.id.0);
        let search = move || {
            let counts = {
                let content = index.read();
                (content.vectors.len(), content.labelled)
            };
            Ok((index.nearest(&wanted, own), counts))
        };
        let (nearest, (searched, labelled)) = off_thread(search).await?;

        let mut tx = self.views.tenant(tenant).await?;
        let labelled = match labelled {
            Some(count) => count,
            None => tx.count_learnable(environment).await?.labels as usize,
        };
        let ids = Vec::from_iter(nearest.iter().map(|(id, _)| *id));
        let mut states = tx.labelled_states(&latest.definition, &ids).await?;
        let neighbours = nearest.into_iter().filter_map(|(id, similarity)| {
            Some(Neighbour { labelled: states.remove(&id)?, similarity })
        });
        Ok(Neighbours { neighbours: neighbours.collect(), searched, labelled })
    }

    async fn update(&self, key: Key, backbone: Option<String>, index: Arc<Index>) -> Result<()> {
        let (tenant, environment, features) = key;
        let labels =
            self.views.tenant(tenant).await?.labelled_digests(environment, INDEXED_STATES).await?;
        let mut missing = HashMap::<_, _>::from_iter(labels);
        index.change(|content| {
            content.labelled = Some(missing.len());
            content.vectors.retain(|id, _| missing.remove(id).is_some());
        });
        // The cache weighs an entry only when it is put in.
        self.indexes.0.insert(key, index.clone());
        for chunk in Vec::from_iter(missing).chunks(STATES_AT_ONCE) {
            let mut tx = self.views.tenant(tenant).await?;
            let digests = Vec::from_iter(chunk.iter().map(|(_, digest)| *digest));
            let stored = tx.vectors(environment, features, &digests).await?;
            let unread = chunk.iter().filter(|(_, digest)| !stored.contains_key(digest));
            let states = tx.observed_states(&Vec::from_iter(unread.map(|(id, _)| *id))).await?;
            drop(tx);
            let (ids, texts): (Vec<_>, _) =
                states.into_iter().map(|(id, state)| (id, beginning(&state))).unzip();
            let embedded = self
                .scoring
                .call(&Embed { tenant, backbone: backbone.clone(), texts, purpose: Purpose::Learn })
                .await?;
            let embedded = ids.into_iter().zip(embedded.iter().map(|vector| &vector.0));
            let stored = chunk.iter().filter_map(|(id, digest)| Some((*id, stored.get(digest)?)));
            let vectors =
                Vec::from_iter(stored.chain(embedded).map(|(id, vector)| (id, compact(vector))));
            index.change(|content| content.vectors.extend(vectors));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_deletion_drops_only_the_indexes_that_it_is_about() {
        let (indexes, [tenant, other]) = (Indexes::start(), [(); 2].map(|()| TenantId::generate()));
        // Two tenants that ask the same inline question have the same id for its environment.
        let [first, second] = [(); 2].map(|()| EnvironmentId::generate());
        let keys = [(tenant, first), (tenant, second), (other, first)]
            .map(|(tenant, environment)| (tenant, environment, Digest::of("features")));
        keys.into_iter().for_each(|key| indexes.0.insert(key, Arc::default()));
        for (environment, kept) in
            [(Some(first), [false, true, true]), (None, [false, false, true])]
        {
            indexes.forget(&Forget { tenant, environment, definitions: None });
            assert_eq!(keys.map(|key| indexes.0.contains_key(&key)), kept);
        }
    }
}
