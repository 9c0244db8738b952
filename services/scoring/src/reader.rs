//! Runs the language model on states, after their prompts' cached prefixes.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use dyad_domain::{Digest, TenantId};
use dyad_model::Backbone;
use dyad_model::networks::{Continuation, Prefix};
use moka::sync::Cache;

use crate::ModelOptions;
use crate::bounded::bounded_cache;
use crate::engine::Reading;
use crate::metrics::METRICS;

pub(crate) struct Reader {
    backbone: Arc<Backbone>,
    /// Tenants never share a prefix: a hit is fast, which would tell one of another's prompt.
    prefixes: Cache<(TenantId, Digest), Arc<Prefix>>,
    benchmark_cache: Option<PathBuf>,
}

impl Reader {
    pub(crate) fn new(backbone: Arc<Backbone>, options: &ModelOptions) -> Result<Self> {
        let prefixes = bounded_cache(options.prefix_cache_mib, |prefix: &Arc<Prefix>| prefix.bytes);
        let benchmark_cache =
            options.reading_cache.as_ref().map(|folder| folder.join(backbone.features.to_string()));
        benchmark_cache.as_ref().map(fs::create_dir_all).transpose()?;
        Ok(Self { backbone, prefixes, benchmark_cache })
    }

    pub(crate) fn read(&self, batch: &[Reading]) -> Result<Vec<Vec<f32>>> {
        match &self.benchmark_cache {
            Some(folder) => self.read_through(folder, batch),
            None => self.forward(&Vec::from_iter(batch)),
        }
    }

    fn read_through(&self, folder: &Path, batch: &[Reading]) -> Result<Vec<Vec<f32>>> {
        let path = |reading: &Reading| {
            let key = Digest::of(&(reading.policy.prompt().prefix_digest, &reading.tokens));
            folder.join(key.to_string())
        };
        let missing: Vec<_> = batch.iter().filter(|reading| !path(reading).exists()).collect();
        if !missing.is_empty() {
            for (reading, state) in missing.iter().zip(self.forward(&missing)?) {
                let partial = path(reading).with_extension(rustix::thread::gettid().to_string());
                fs::write(&partial, bytemuck::cast_slice(&state))?;
                fs::rename(partial, path(reading))?;
            }
        }
        let stored = |reading| Ok(bytemuck::pod_collect_to_vec(&fs::read(path(reading))?));
        batch.iter().map(stored).collect()
    }

    fn forward(&self, batch: &[&Reading]) -> Result<Vec<Vec<f32>>> {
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
