//! The lanes that run the two networks, and the cache of prompt prefixes.

use std::sync::Arc;

use anyhow::Result;
use dyad_domain::{Digest, TenantId};
use dyad_model::networks::{Continuation, Prefix};
use dyad_model::{Backbone, Policy, Runtime};

use moka::sync::Cache;

use crate::ModelOptions;
use crate::bounded::bounded_cache;
use crate::lane::{Item, Lane, LaneSettings};
use crate::metrics::METRICS;

/// Leaves the lane about a quarter of a core that `fast` decisions also want.
const YIELDING: i32 = 5;

/// A state for the language model.
pub(crate) struct Reading {
    pub(crate) tenant: TenantId,
    pub(crate) policy: Arc<Policy>,
    /// The state and the prompt's suffix.
    pub(crate) tokens: Vec<u32>,
}

impl Item for Reading {
    fn tokens(&self) -> usize {
        self.tokens.len()
    }
}

impl Item for Vec<u32> {
    fn tokens(&self) -> usize {
        self.len()
    }
}

pub(crate) struct Engine {
    pub(crate) backbone: Arc<Backbone>,
    /// About a second of the language model's work, or less.
    pub(crate) quick_reading_tokens: usize,
    short_readings: Lane<Reading>,
    /// A reading cannot be split, and a long one would hold up every other for many seconds.
    long_readings: Lane<Reading>,
    pub(crate) actions: Lane<Vec<u32>>,
    short_states: Lane<Vec<u32>>,
    long_states: Lane<Vec<u32>>,
    short_tokens: usize,
}

impl Engine {
    pub(crate) fn start(
        backbone: Arc<Backbone>,
        runtime: Runtime,
        options: &ModelOptions,
    ) -> Result<Self> {
        let batch_tokens = if runtime.is_cuda() { 2048 } else { 384 };
        let settings = |name, niceness| LaneSettings {
            name,
            batch_tokens,
            queue_tokens: options.queue_tokens,
            niceness,
        };
        let sentence_lane = |name, niceness| {
            let backbone = backbone.clone();
            Lane::start(settings(name, niceness), move |windows: &[Vec<u32>]| {
                backbone.sentence.embed(&windows.iter().map(Vec::as_slice).collect::<Vec<_>>())
            })
        };
        let reader = Arc::new(Reader::new(backbone.clone(), options.prefix_cache_mib));
        let language_lane = |name| {
            let reader = reader.clone();
            Lane::start(settings(name, YIELDING), move |batch| reader.read(batch))
        };
        Ok(Self {
            quick_reading_tokens: if runtime.is_cuda() { usize::MAX } else { 256 },
            short_readings: language_lane("language")?,
            long_readings: language_lane("language_long")?,
            actions: sentence_lane("actions", YIELDING)?,
            short_states: sentence_lane("short", 0)?,
            long_states: sentence_lane("long", YIELDING)?,
            short_tokens: batch_tokens,
            backbone,
        })
    }

    /// The language model's last hidden state for each of one request's readings.
    pub(crate) async fn read(&self, readings: Vec<Reading>) -> dyad_domain::Result<Vec<Vec<f32>>> {
        let short = |reading: &Reading| {
            reading.tokens.len().max(reading.policy.prompt().prefix.len()) <= self.short_tokens
        };
        let lane =
            if readings.iter().all(short) { &self.short_readings } else { &self.long_readings };
        lane.run(readings).await
    }

    /// The sentence vectors of one request's windows.
    pub(crate) async fn embed_states(
        &self,
        windows: Vec<Vec<u32>>,
    ) -> dyad_domain::Result<Vec<Vec<f32>>> {
        let short = windows.iter().map(Vec::len).sum::<usize>() <= self.short_tokens;
        if short { &self.short_states } else { &self.long_states }.run(windows).await
    }
}

struct Reader {
    backbone: Arc<Backbone>,
    /// Tenants never share a prefix: a hit is fast, which would tell one of another's prompt.
    prefixes: Cache<(TenantId, Digest), Arc<Prefix>>,
}

impl Reader {
    fn new(backbone: Arc<Backbone>, budget_mib: u32) -> Self {
        Self { backbone, prefixes: bounded_cache(budget_mib, |prefix: &Arc<Prefix>| prefix.bytes) }
    }

    fn read(&self, batch: &[Reading]) -> Result<Vec<Vec<f32>>> {
        let prefixes =
            batch.iter().map(|reading| self.prefix(reading)).collect::<Result<Vec<_>>>()?;
        self.prefixes.run_pending_tasks();
        let batch: Vec<_> = batch
            .iter()
            .zip(&prefixes)
            .map(|(reading, prefix)| Continuation { prefix, tokens: &reading.tokens })
            .collect();
        Ok(self.backbone.decoder().last_states(&batch)?.rows().map(Vec::from).collect())
    }

    fn prefix(&self, reading: &Reading) -> Result<Arc<Prefix>> {
        let prompt = reading.policy.prompt();
        let key = (reading.tenant, prompt.prefix_digest);
        let cached = self.prefixes.get(&key);
        METRICS.count_lookup("prefix", cached.is_some());
        if let Some(prefix) = cached {
            return Ok(prefix);
        }
        let prefix = Arc::new(self.backbone.decoder().prefill(&prompt.prefix)?);
        self.prefixes.insert(key, prefix.clone());
        Ok(prefix)
    }
}
