//! Sequences that grow: generation, and episodes. They join and leave their batches between steps,
//! and give way to decisions.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, PoisonError};

use dyad_domain::{Error, Result, TenantId};
use dyad_model::generation::Generation;
use dyad_model::networks::{Continuation, Prefix};
use dyad_model::{Backbone, Prompt};
use dyad_store::Shares;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use crate::lane::{Item, Lane, LaneSettings};
use crate::metrics::METRICS;
use crate::reader::Reader;
use crate::room::{Place, Room};

/// A tenant's sequences may hold the keys and values of this many tokens, and all twice as many.
const TENANT_TOKENS: usize = 8_192;
/// A tenant with no more than this under way takes from a pool of its own kind, and so does not wait
/// for the long generations of others.
const MODEST_TOKENS: usize = 1_024;

/// The tokens that a generation has written so far.
pub(crate) type Progress = Arc<Mutex<Vec<u32>>>;

struct Writing(Generation, Option<Progress>);

impl Item for Writing {
    fn tokens(&self) -> usize {
        self.0.next_tokens().len()
    }
}

struct Opening(TenantId, Arc<Prompt>);

impl Item for Opening {
    fn tokens(&self) -> usize {
        self.1.prefix.len()
    }
}

struct Extension(Arc<Prefix>, Vec<u32>);

impl Item for Extension {
    fn tokens(&self) -> usize {
        self.1.len()
    }
}

pub(crate) struct Writer {
    extensions: Lane<Extension, (Prefix, Vec<f32>)>,
    batch_tokens: usize,
    reader: Arc<Reader>,
    openings: Lane<Opening, Arc<Prefix>>,
    steps: Lane<Writing, Generation>,
    waiting: Room,
    shares: Shares,
    memory: Semaphore,
    modest_memory: Semaphore,
}

/// The right to keep some tokens in memory.
pub(crate) struct Desk<'a> {
    _held: (Place<'a>, OwnedSemaphorePermit, SemaphorePermit<'a>),
}

impl Writer {
    pub(crate) fn start(
        backbone: Arc<Backbone>,
        reader: Arc<Reader>,
        settings: LaneSettings,
        queue_tokens: u32,
    ) -> anyhow::Result<Self> {
        let shared = reader.clone();
        let openings = LaneSettings { name: "openings", ..settings };
        let openings = Lane::start(openings, move |batch: &[Opening], wanted| {
            batch
                .iter()
                .map(|Opening(tenant, prompt)| shared.prefix(*tenant, prompt, wanted))
                .collect()
        })?;
        let (episodes, reading) = (LaneSettings { name: "episodes", ..settings }, backbone.clone());
        let extensions = Lane::start(episodes, move |batch: &[Extension], wanted| {
            let batch =
                batch.iter().map(|Extension(prefix, tokens)| Continuation { prefix, tokens });
            let (prefixes, hidden) = reading.decoder().extend(&Vec::from_iter(batch), wanted)?;
            Ok(prefixes.into_iter().zip(hidden.rows().map(Vec::from)).collect())
        })?;
        let steps = Lane::start_stepping(settings, move |mut batch: Vec<Writing>, wanted| {
            Generation::step(backbone.decoder(), batch.iter_mut().map(|own| &mut own.0), wanted)?;
            Ok(batch.into_iter().map(Writing::report).collect())
        })?;
        Ok(Self {
            extensions,
            batch_tokens: settings.batch_tokens,
            reader,
            openings,
            steps,
            waiting: Room::new(queue_tokens),
            shares: Shares::new(TENANT_TOKENS),
            memory: Semaphore::new(2 * TENANT_TOKENS),
            modest_memory: Semaphore::new(TENANT_TOKENS / 2),
        })
    }

    /// Waits until there is memory for so many tokens. Refuses if the tenant has too much waiting.
    pub(crate) async fn desk(&self, tenant: TenantId, tokens: usize) -> Result<Desk<'_>> {
        let place = self.waiting.reserve(tenant, tokens)?;
        let share = self.shares.take(tenant, tokens).await?;
        let pool =
            if place.ahead + tokens <= MODEST_TOKENS { &self.modest_memory } else { &self.memory };
        let memory = pool.acquire_many(share.num_permits() as u32).await;
        Ok(Desk { _held: (place, share, memory.map_err(Error::internal)?) })
    }

    pub(crate) async fn prefix(
        &self,
        tenant: TenantId,
        prompt: &Arc<Prompt>,
    ) -> Result<Arc<Prefix>> {
        match self.reader.cached(tenant, prompt) {
            Some(prefix) => Ok(prefix),
            None => self.openings.run_one(tenant, Opening(tenant, prompt.clone())).await,
        }
    }

    /// The prefix with the tokens after it, and the hidden state at the last of them.
    pub(crate) async fn read(
        &self,
        tenant: TenantId,
        prefix: Arc<Prefix>,
        tokens: &[u32],
    ) -> Result<(Arc<Prefix>, Vec<f32>)> {
        let mut read = (prefix, Vec::new());
        for tokens in tokens.chunks(self.batch_tokens) {
            let (prefix, hidden) =
                self.extensions.run_one(tenant, Extension(read.0, tokens.into())).await?;
            read = (prefix.into(), hidden);
        }
        Ok(read)
    }

    /// Returns it once it has ended.
    pub(crate) async fn finish(
        &self,
        tenant: TenantId,
        generation: Generation,
        progress: Option<Progress>,
    ) -> Result<Generation> {
        let ended = self.steps.run_one(tenant, Writing(generation, progress)).await?;
        METRICS.tokens_written.inc_by(ended.written().len() as u64);
        Ok(ended)
    }
}

impl Writing {
    fn report(self) -> ControlFlow<Generation, Self> {
        if let Some(progress) = &self.1 {
            *progress.lock().unwrap_or_else(PoisonError::into_inner) = self.0.written().into();
        }
        if self.0.ending().is_some() {
            ControlFlow::Break(self.0)
        } else {
            ControlFlow::Continue(self)
        }
    }
}
