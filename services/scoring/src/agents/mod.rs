//! Agents' steps. An episode's keys and values stay here between them, and are made again from its
//! history if they have been dropped.

mod history;
mod players;
mod step;

use std::sync::Arc;

use dyad_domain::calls::{DescribeActions, ReplayEpisode};
use dyad_domain::{Digest, Floats, Result, TenantId};
pub(crate) use history::Histories;
pub(crate) use players::Players;
pub(crate) use step::take_step;

use crate::Scoring;

impl Scoring {
    pub(crate) fn forget_agents(&self, tenant: TenantId) {
        self.players.forget(tenant);
        self.histories.forget(tenant);
    }
}

pub(crate) async fn replay(
    scoring: &Scoring,
    call: ReplayEpisode,
) -> Result<(Digest, Vec<Floats>)> {
    let agent = scoring.agent(call.player.tenant, &call.player.adapter).await?;
    let states = history::states(scoring, &agent, Arc::new(call)).await?;
    Ok((agent.block, states.into_iter().map(Floats).collect()))
}

pub(crate) async fn describe(scoring: &Scoring, call: DescribeActions) -> Result<Vec<[Floats; 2]>> {
    let untrained = scoring.agent(call.player.tenant, &[]).await?;
    let rows = scoring.action_rows(call.player.tenant, &untrained, &call.actions).await?;
    Ok(rows.iter().map(|own| [own.start.clone(), own.words.clone()].map(Floats)).collect())
}
