//! Agents' adapters, and their rows for the actions that steps have brought.

use std::sync::Arc;

use dyad_domain::{Action, AdapterFile, Digest, Error, Kind, Result, TenantId};
use dyad_model::agent::{ActionRows, AgentAdapter};
use dyad_model::networks::Update;
use dyad_model::{Backbone, contained, to_tensor};
use moka::sync::Cache;

use crate::bounded::{bounded_cache, drop_where};
use crate::{Scoring, compute};

const ADAPTERS_MIB: u32 = 256;
const ROWS_MIB: u32 = 256;

pub(crate) struct Agent {
    pub(super) adapter: AgentAdapter,
    pub(super) update: Option<Update>,
    pub(super) block: Digest,
    /// Of its file. `None` for the untrained model.
    digest: Option<Digest>,
}

pub(crate) struct Players {
    untrained: Arc<Agent>,
    trained: Cache<(TenantId, Digest), Arc<Agent>>,
    /// By the adapter's digest, and the action's.
    rows: Cache<(TenantId, Option<Digest>, Digest), Arc<ActionRows>>,
}

impl Players {
    pub(crate) fn new(backbone: &Backbone) -> Self {
        let adapter =
            AgentAdapter::untrained(backbone.sentence.width(), backbone.decoder().width());
        let block = adapter.block(backbone);
        Self {
            untrained: Arc::new(Agent { adapter, update: None, block, digest: None }),
            trained: bounded_cache(ADAPTERS_MIB, |agent| agent.adapter.bytes()),
            rows: bounded_cache(ROWS_MIB, |own| {
                size_of::<f32>() * (2 * own.start.len() + own.words.len())
            }),
        }
    }

    pub(super) fn forget(&self, tenant: TenantId) {
        drop_where(&self.trained, |(owner, _)| *owner == tenant);
        drop_where(&self.rows, |(owner, ..)| *owner == tenant);
    }
}

impl Scoring {
    pub(crate) async fn agent(
        &self,
        tenant: TenantId,
        files: &[AdapterFile],
    ) -> Result<Arc<Agent>> {
        let Some(AdapterFile { digest, .. }) = self.policies.choose(files)? else {
            return Ok(self.players.untrained.clone());
        };
        if let Some(agent) = self.players.trained.get(&(tenant, digest)) {
            return Ok(agent);
        }
        let (file, backbone) =
            (self.policies.blobs.get(tenant, digest).await?, self.engine.backbone.clone());
        let load = move || {
            let adapter = AgentAdapter::from_bytes(&file)?;
            let factors =
                Vec::from_iter(adapter.update.iter().map(|pair| pair.each_ref().map(to_tensor)));
            let update =
                (!factors.is_empty()).then(|| backbone.decoder().update(&factors)).transpose()?;
            Ok(Arc::new(Agent {
                block: adapter.block(&backbone),
                adapter,
                update,
                digest: Some(digest),
            }))
        };
        let agent = compute(tenant, true, || contained(load)).await?;
        self.players.trained.insert((tenant, digest), agent.clone());
        Ok(agent)
    }

    /// Only those that are new to this adapter are encoded.
    pub(super) async fn action_rows(
        &self,
        tenant: TenantId,
        agent: &Agent,
        actions: &[Action],
    ) -> Result<Vec<Arc<ActionRows>>> {
        let key = |action: &Action| (tenant, agent.digest, action.content());
        let known =
            Vec::from_iter(actions.iter().map(|action| self.players.rows.get(&key(action))));
        let new = actions.iter().zip(&known).filter(|(_, rows)| rows.is_none());
        let new = Vec::from_iter(new.map(|(action, _)| action.clone()));
        if new.is_empty() {
            return Ok(known.into_iter().flatten().collect());
        }
        let vectors = self.policies.inline(tenant);
        let starts = vectors.starts((Kind::Agent, ""), &new).await?;
        let shifts = match agent.digest {
            Some(digest) => {
                vectors.shifts(&agent.adapter.pooling, digest, new.iter().collect()).await?
            }
            None => starts.iter().map(|start| vec![0.0; start.len()]).collect(),
        };
        let (backbone, keys) = (self.engine.backbone.clone(), Vec::from_iter(new.iter().map(key)));
        let words = move || {
            new.iter().map(|own| backbone.action_words(own).map_err(Error::internal)).collect()
        };
        let words: Vec<_> = compute(tenant, true, words).await?;
        let parts = starts.into_iter().zip(words).zip(shifts);
        let mut made = parts.zip(keys).map(|(((start, words), shift), key)| {
            let rows = Arc::new(ActionRows::new(start, words, &shift));
            self.players.rows.insert(key, rows.clone());
            rows
        });
        Ok(known.into_iter().filter_map(|rows| rows.or_else(|| made.next())).collect())
    }
}
