//! What the language model has read of each episode.

use std::sync::Arc;
use std::time::Duration;

use dyad_domain::calls::{Player, Purpose, ReplayEpisode};
use dyad_domain::{Digest, EpisodeId, Error, ErrorKind, Result, TenantId};
use dyad_model::agent::AgentAdapter;
use dyad_model::networks::Prefix;
use dyad_model::{Backbone, Prompt};
use moka::sync::Cache;

use super::players::Agent;
use crate::bounded::{bounded_cache_for, drop_where};
use crate::metrics::METRICS;
use crate::{Scoring, compute};

const SWEEP: Duration = Duration::from_secs(1);

pub(super) struct History {
    /// As [`dyad_domain::Turn::after`] names it.
    pub(super) digest: Option<Digest>,
    pub(super) prefix: Arc<Prefix>,
    /// What follows the prefix. It is read with the next observation.
    pub(super) unread: Vec<u32>,
    pub(super) goal: Vec<f32>,
}

pub(crate) struct Histories(Cache<(TenantId, EpisodeId), Arc<History>>);

impl Histories {
    pub(crate) fn start(budget_mib: u32, idle: Duration) -> Self {
        let cache =
            bounded_cache_for(budget_mib, idle, |history: &Arc<History>| history.prefix.bytes);
        let swept = cache.clone();
        // The cache drops what has expired only when it is used, and an idle one is not.
        tokio::spawn(async move {
            let mut counted = 0;
            loop {
                swept.run_pending_tasks();
                let bytes = 1024 * swept.weighted_size() as i64;
                METRICS.episode_bytes.add(bytes - std::mem::replace(&mut counted, bytes));
                tokio::time::sleep(SWEEP).await;
            }
        });
        Self(cache)
    }

    pub(super) fn get(
        &self,
        key: (TenantId, EpisodeId),
        digest: Option<Digest>,
    ) -> Option<Arc<History>> {
        self.0.get(&key).filter(|history| history.digest == digest)
    }

    pub(super) fn keep(&self, key: (TenantId, EpisodeId), history: History) {
        self.0.insert(key, Arc::new(history));
        self.0.run_pending_tasks();
    }

    pub(crate) fn release(&self, key: (TenantId, EpisodeId)) {
        self.0.invalidate(&key);
    }

    pub(super) fn forget(&self, tenant: TenantId) {
        drop_where(&self.0, |(owner, _)| *owner == tenant);
    }
}

pub(super) fn check_length(backbone: &Backbone, tokens: usize) -> Result<()> {
    let limit = backbone.decoder().context();
    if tokens > limit {
        let detail = format!(
            "With this step the episode would have {tokens} tokens, and the limit is {limit}. Shorten \
             the observation, or end the episode and start another from a summary."
        );
        return Err(Error::new(ErrorKind::TooManyTokens, detail).at("observation"));
    }
    Ok(())
}

impl Scoring {
    /// The opening as far as it is cached, and the rest. Under an update, it is read for each episode.
    pub(super) async fn open(
        &self,
        player: &Player,
        agent: &Agent,
    ) -> Result<(Arc<Prefix>, Vec<u32>)> {
        let backbone = &self.engine.backbone;
        let opening = backbone.episode_opening(&player.description).map_err(Error::internal)?;
        check_length(backbone, opening.prefix.len())?;
        if agent.update.is_some() {
            let Prompt { prefix, .. } = opening;
            return Ok((Prefix::updated(agent.update.clone()).into(), prefix));
        }
        Ok((self.engine.writer.prefix(player.tenant, &opening.into()).await?, Vec::new()))
    }
}

/// The state at each of an episode's decisions, for training.
pub(super) async fn states(
    scoring: &Scoring,
    agent: &Agent,
    call: Arc<ReplayEpisode>,
) -> Result<Vec<Vec<f32>>> {
    let (engine, tenant, block) = (&scoring.engine, call.player.tenant, agent.block);
    let Some(first) = call.history.first() else { return Ok(Vec::new()) };
    let goal = call.player.goal.clone().unwrap_or_else(|| first.observation.clone());
    let (backbone, shared) = (engine.backbone.clone(), call.clone());
    let tokenise = move || {
        let texts = [&goal].into_iter().chain(shared.history.iter().map(|turn| &turn.observation));
        let windows = texts.map(|text| backbone.sentence.first_window(text));
        let transcript =
            backbone.transcribe(shared.player.goal.as_deref(), &shared.history, block)?;
        anyhow::Ok((windows.collect::<anyhow::Result<_>>()?, transcript))
    };
    let (windows, transcript) =
        compute(tenant, true, move || tokenise().map_err(Error::internal)).await?;
    let sentences = engine.embed_states(tenant, windows, Purpose::Learn).await?;

    let (mut prefix, mut unread) = scoring.open(&call.player, agent).await?;
    let (room, mut read) = (engine.backbone.decoder().context() - prefix.tokens - unread.len(), 0);
    let _desk = engine.writer.desk(tenant, transcript.tokens.len()).await?;
    let mut states = Vec::new();
    // Another model may have a shorter context than the one that played.
    for (marks, observation) in
        transcript.turns.iter().take_while(|own| own.action <= room).zip(&sentences[1..])
    {
        unread.extend(&transcript.tokens[std::mem::replace(&mut read, marks.action)..marks.action]);
        let hidden;
        (prefix, hidden) = engine.writer.read(tenant, prefix, &std::mem::take(&mut unread)).await?;
        states.push(AgentAdapter::state(&sentences[0], observation, &hidden));
    }
    Ok(states)
}
