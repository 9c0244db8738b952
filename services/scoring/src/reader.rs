//! Runs the language model on states, after their prompts' cached prefixes.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use anyhow::Result;
use dyad_domain::{Digest, TenantId};
use dyad_model::networks::{Continuation, Prefix, Wanted};
use dyad_model::{Backbone, Prompt, is_out_of_memory};
use moka::sync::Cache;

use crate::ModelOptions;
use crate::bounded::{bounded_cache, drop_where};
use crate::lane::Item;
use crate::metrics::METRICS;
use crate::pace::{PASS, Pace, work};

/// On CUDA a pass copies a prefix for each of its sequences: 1 GiB of them with the default model.
const PASS_PREFIX_TOKENS: usize = 1 << 17;

/// One state, and the questions that follow it. It gives their hidden states end to end.
#[derive(Clone)]
pub(crate) struct Reading {
    pub(crate) tenant: TenantId,
    pub(crate) state: Vec<u32>,
    /// At least one. They all have the same prefix.
    pub(crate) prompts: Vec<Arc<Prompt>>,
}

impl Item for Reading {
    fn tokens(&self) -> usize {
        self.state.len() + self.prompts.iter().map(|prompt| prompt.suffix.len()).sum::<usize>()
    }
}

impl Reading {
    /// Whether reading the state once saves more than the pass that it adds.
    fn shares_state(&self) -> bool {
        (self.state.len() * (self.prompts.len() - 1)) as f64 > PASS
    }
}

pub(crate) struct Reader {
    backbone: Arc<Backbone>,
    /// The backbone's common prefixes, which hold nothing of any tenant's.
    common: [OnceLock<Arc<Prefix>>; 2],
    /// Tenants never share these: a hit is fast, which would tell one of another's prompt.
    prefixes: Cache<(TenantId, Digest), Arc<Prefix>>,
    pub(crate) pace: Arc<Pace>,
    pub(crate) batch_tokens: usize,
    benchmark_cache: Option<PathBuf>,
}

impl Reader {
    pub(crate) fn new(
        backbone: Arc<Backbone>,
        options: &ModelOptions,
        batch_tokens: usize,
    ) -> Result<Self> {
        let prefixes = bounded_cache(options.prefix_cache_mib, |prefix: &Arc<Prefix>| prefix.bytes);
        let benchmark_cache = (options.reading_cache.as_ref())
            .map(|folder| folder.join(backbone.features.to_string()));
        benchmark_cache.as_ref().map(fs::create_dir_all).transpose()?;
        let (common, pace) = Default::default();
        let reader = Self { backbone, common, prefixes, pace, batch_tokens, benchmark_cache };
        reader.measure().map(|()| reader)
    }

    /// Times the reading of the first common prefix, and keeps that.
    pub(crate) fn measure(&self) -> Result<()> {
        let (began, tokens) = (Instant::now(), &self.backbone.common_prefixes()[0]);
        let prefix = self.backbone.decoder().prefill(None, tokens, &|| true)?;
        self.pace.observe(PASS + work(0, tokens.len()), began.elapsed());
        self.common[0].get_or_init(|| Arc::new(prefix));
        Ok(())
    }

    fn common(&self, prompt: &Prompt) -> Option<&OnceLock<Arc<Prefix>>> {
        let place = self.backbone.common_prefixes().iter().position(|own| *own == prompt.prefix);
        place.map(|place| &self.common[place])
    }

    pub(crate) fn cached(&self, tenant: TenantId, prompt: &Prompt) -> Option<Arc<Prefix>> {
        match self.common(prompt) {
            Some(common) => common.get().cloned(),
            None => self.prefixes.get(&(tenant, prompt.prefix_digest)),
        }
    }

    pub(crate) fn forget(&self, tenant: TenantId) {
        drop_where(&self.prefixes, |(owner, _)| *owner == tenant);
    }

    /// The tokens before the state that are not cached.
    pub(crate) fn cold_tokens(&self, tenant: TenantId, prompt: &Prompt) -> usize {
        self.cached(tenant, prompt).map_or(prompt.prefix.len(), |_| 0)
    }

    pub(crate) fn read(&self, batch: &[Reading], wanted: Wanted) -> Result<Vec<Vec<f32>>> {
        let outcome = match &self.benchmark_cache {
            Some(folder) => self.read_through(folder, batch, wanted),
            None => self.forward(batch, wanted),
        };
        // Otherwise a cache that the device cannot hold would fail every later batch too.
        if outcome.as_ref().is_err_and(is_out_of_memory) {
            self.prefixes.invalidate_all();
            self.prefixes.run_pending_tasks();
        }
        outcome
    }

    fn read_through(
        &self,
        folder: &Path,
        batch: &[Reading],
        wanted: Wanted,
    ) -> Result<Vec<Vec<f32>>> {
        let path = |Reading { state, prompts, .. }: &Reading| {
            let suffixes = prompts.iter().flat_map(|prompt| &prompt.suffix);
            let tokens = Vec::from_iter(state.iter().chain(suffixes));
            folder.join(Digest::of(&(prompts[0].prefix_digest, tokens)).to_string())
        };
        let missing = Vec::from_iter(batch.iter().filter(|own| !path(own).exists()).cloned());
        for (reading, state) in missing.iter().zip(self.forward(&missing, wanted)?) {
            let partial = path(reading).with_extension(rustix::thread::gettid().to_string());
            fs::write(&partial, bytemuck::cast_slice(&state))?;
            fs::rename(partial, path(reading))?;
        }
        let stored = |reading| Ok(bytemuck::pod_collect_to_vec(&fs::read(path(reading))?));
        batch.iter().map(stored).collect()
    }

    fn forward(&self, batch: &[Reading], wanted: Wanted) -> Result<Vec<Vec<f32>>> {
        let (decoder, mut endings) = (self.backbone.decoder(), Vec::new());
        for (index, reading) in batch.iter().enumerate() {
            let (mut prefix, mut state) =
                (self.prefix(reading.tenant, &reading.prompts[0], wanted)?, &reading.state[..]);
            if reading.shares_state() {
                (prefix, state) = (Arc::new(decoder.prefill(Some(&prefix), state, wanted)?), &[]);
            }
            let ending = |own: &Arc<Prompt>| (index, prefix.clone(), [state, &own.suffix].concat());
            endings.extend(reading.prompts.iter().map(ending));
        }
        let (mut hidden, mut endings) = (vec![Vec::new(); batch.len()], &endings[..]);
        while !endings.is_empty() {
            let (mut tokens, mut before) = (0, 0);
            let fitting = endings.iter().take_while(|(_, prefix, own)| {
                (tokens, before) = (tokens + own.len(), before + prefix.tokens);
                tokens <= self.batch_tokens && before <= PASS_PREFIX_TOKENS
            });
            let pass;
            (pass, endings) = endings.split_at(fitting.count().max(1));
            let continuations =
                pass.iter().map(|(_, prefix, tokens)| Continuation { prefix, tokens });
            let began = Instant::now();
            let states = decoder.last_states(&Vec::from_iter(continuations), wanted)?;
            let done = pass.iter().map(|(_, prefix, tokens)| work(prefix.tokens, tokens.len()));
            self.pace.observe(PASS + done.sum::<f64>(), began.elapsed());
            pass.iter()
                .zip(states.rows())
                .for_each(|((index, ..), row)| hidden[*index].extend(row));
        }
        Ok(hidden)
    }

    pub(crate) fn prefix(
        &self,
        tenant: TenantId,
        prompt: &Prompt,
        wanted: Wanted,
    ) -> Result<Arc<Prefix>> {
        let cached = self.cached(tenant, prompt);
        METRICS.count_lookup("prefix", cached.is_some());
        if let Some(prefix) = cached {
            return Ok(prefix);
        }
        let prefix = Arc::new(self.backbone.decoder().prefill(None, &prompt.prefix, wanted)?);
        if let Some(common) = self.common(prompt) {
            return Ok(common.get_or_init(|| prefix).clone());
        }
        self.prefixes.insert((tenant, prompt.prefix_digest), prefix.clone());
        self.prefixes.run_pending_tasks();
        Ok(prefix)
    }
}
