//! Sends each call to what serves its backbone.

use std::sync::Arc;

use dyad_domain::calls::{
    DescribeActions, Embed, Encode, FindAlike, Forget, GetBackbones, GetProgress, GetUntrained,
    Purpose, ReleaseEpisode, ReplayEpisode, Score, TakeStep, Untrained, Write,
};
use dyad_domain::{Backbones, Error, Kind, Result};
use dyad_service::rpc::Server;

use crate::policies::PolicyKey;
use crate::reader::Reading;
use crate::write::Watched;
use crate::{Scoring, agents, decide, similarity, write};

pub(crate) struct Fleet {
    backbones: Backbones,
    /// In the same order.
    members: Vec<Scoring>,
    watched: Watched,
}

impl Fleet {
    pub(crate) fn new(backbones: Backbones, members: Vec<Scoring>) -> Self {
        Self { backbones, members, watched: Watched::default() }
    }

    pub(crate) fn forget(&self, notice: &Forget) {
        for member in &self.members {
            member.policies.forget(notice);
            member.forget_agents(notice.tenant);
        }
    }

    fn of(&self, backbone: &Option<String>) -> Result<&Scoring> {
        Ok(&self.members[self.backbones.position(backbone.as_deref())?])
    }
}

pub(crate) fn routes(fleet: Arc<Fleet>) -> Server<Fleet> {
    Server::new(fleet)
        .on(async |fleet, _: GetBackbones| Ok(fleet.backbones.clone()))
        .on(async |fleet, GetProgress { key }| {
            Ok(fleet.members.iter().find_map(|own| own.policies.progress(key)))
        })
        .on(async |fleet, call: Encode| encode(fleet.of(&call.definition.backbone)?, call).await)
        .on(async |fleet, call: GetUntrained| {
            untrained(fleet.of(&call.definition.backbone)?, call).await
        })
        .on(async |fleet, call: FindAlike| {
            similarity::find_alike(fleet.of(&call.definition.backbone)?, call).await
        })
        .on(async |fleet, call: Embed| similarity::embed(fleet.of(&call.backbone)?, call).await)
        .on(async |fleet, call: Score| decide::score(fleet.of(&call.backbone)?, call).await)
        .on(async |fleet, call: Write| {
            write::write(fleet.of(&call.backbone)?, &fleet.watched, call).await
        })
        .on(async |fleet, call| fleet.watched.text(call))
        .on(async |fleet, call: TakeStep| {
            agents::take_step(fleet.of(&call.player.backbone)?, call).await
        })
        .on(async |fleet, call: ReplayEpisode| {
            agents::replay(fleet.of(&call.player.backbone)?, call).await
        })
        .on(async |fleet, call: DescribeActions| {
            agents::describe(fleet.of(&call.player.backbone)?, call).await
        })
        .on(async |fleet, ReleaseEpisode { tenant, episode }| {
            fleet.members.iter().for_each(|own| own.histories.release((tenant, episode)));
            Ok(())
        })
}

async fn encode(scoring: &Scoring, call: Encode) -> Result<bool> {
    let file = scoring.policies.choose(&call.adapter);
    let fitting = file.as_ref().ok().copied().flatten();
    if call.definition.kind == Kind::Agent {
        scoring.agent(call.key.tenant, fitting.as_slice()).await?;
    } else {
        scoring.policies.build(PolicyKey::new(call.key, fitting), call.definition, false).await?;
    }
    Ok(file.is_ok())
}

async fn untrained(
    scoring: &Scoring,
    GetUntrained { key, definition }: GetUntrained,
) -> Result<Untrained> {
    let (tenant, key, engine) = (key.tenant, PolicyKey::new(key, None), &scoring.engine);
    let loaded = match scoring.policies.get(key) {
        Some(loaded) => loaded,
        None => scoring.policies.build(key, definition, false).await?,
    };
    if loaded.policy.lacks_blank() {
        let (state, prompt) =
            (engine.backbone.blank_state().into(), loaded.policy.prompt().clone());
        let blank = Reading { tenant, state, prompts: vec![prompt] };
        loaded.policy.set_blank(&engine.read(vec![blank], Purpose::Learn).await?[0]);
    }
    let untrained = loaded.policy.to_untrained(&engine.backbone, engine.quick_reading_tokens);
    untrained.ok_or_else(|| Error::invalid("actions", "There are too many actions to train."))
}
