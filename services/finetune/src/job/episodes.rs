//! Turns an agent's logged episodes into what training takes.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use dyad_domain::calls::{DescribeActions, Player, ReplayEpisode};
use dyad_domain::{
    Action, AdapterId, Advantage, Definition, Digest, Episode, Error, Result, Stage,
};
use dyad_learn::advantages::{Trajectory, advantages};
use dyad_model::summary;
use dyad_store::{Capacity, PlayedStep, StoredEpisode, TenantTx};
use indexmap::IndexMap;

use super::Job;
use crate::asker::changed;
use crate::train::agent::{Answers, Described, FOLDS, Move, Played};

/// A job learns from the newest episodes that fit in this, and have so many different actions.
const CAPACITY: Capacity =
    Capacity { steps: 20_000, choices: 100_000, bytes: 256 << 20, tokens: i64::MAX };
/// The language model reads them all twice, while other tenants' jobs wait.
const JOINT_TOKENS: i64 = 100_000;
const ACTIONS: usize = 10_000;
const DESCRIBED_AT_ONCE: usize = 64;

pub(super) struct Logged {
    episode: Episode,
    pub(super) played: Played,
    trajectory: Trajectory,
}

#[derive(Default)]
pub(super) struct Log {
    pub(super) episodes: Vec<Logged>,
    /// By their content.
    actions: IndexMap<Digest, Action>,
}

impl Log {
    fn add(&mut self, episode: Episode, definition: &Definition, steps: Vec<PlayedStep>) {
        let (mut turns, mut moves, mut visits) = (Vec::new(), Vec::new(), Vec::new());
        for PlayedStep { turn, permitted, logits, chosen, vector, reward } in steps {
            let places = permitted.actions(definition).into_iter().map(|action| {
                let entry = self.actions.entry(action.content());
                let place = entry.index();
                entry.or_insert_with(|| action.clone());
                place
            });
            let permitted = Vec::from_iter(places);
            visits.push((Digest::of(&(&turn.observation, &permitted)), reward));
            moves.push(Move { state: vector, permitted, logits, chosen, advantage: 0.0 });
            turns.push(turn);
        }
        let played = Played {
            id: episode.id,
            description: definition.description.clone(),
            goal: episode.goal.clone(),
            temperature: episode.temperature,
            turns,
            moves,
            fold: 0,
            reward: 0.0,
            usual: 0.0,
        };
        let trajectory = Trajectory { steps: visits, reward: episode.reward.unwrap_or_default() };
        self.episodes.push(Logged { episode, played, trajectory });
    }
}

/// Those that have others in their group, with their advantages. Also counts the groups, and gives
/// the mean of the episodes' totals.
pub(super) fn compare(episodes: Vec<Logged>, kind: Advantage) -> (Vec<Played>, usize, f64) {
    let mut groups = BTreeMap::<_, (Vec<Played>, Vec<Trajectory>)>::new();
    for Logged { episode, played, trajectory } in episodes {
        groups.entry(episode.group).or_default().extend([(played, trajectory)]);
    }
    groups.retain(|_, (members, _)| members.len() > 1);
    let totals =
        Vec::from_iter(groups.values().flat_map(|(_, own)| own.iter().map(Trajectory::total)));
    // Totals have no fixed range, so the worst is 0 and the best 1.
    let worst = totals.iter().copied().fold(f64::MAX, f64::min);
    let range = totals.iter().map(|total| total - worst).fold(f64::MIN_POSITIVE, f64::max);
    let (count, mut compared) = (groups.len(), Vec::new());
    for (index, (members, trajectories)) in groups.into_values().enumerate() {
        let rewards = Vec::from_iter(trajectories.iter().map(|own| (own.total() - worst) / range));
        let usual = |own: f64| (rewards.iter().sum::<f64>() - own) / (rewards.len() - 1) as f64;
        for ((mut played, advantages), &reward) in
            members.into_iter().zip(advantages(&trajectories, kind)).zip(&rewards)
        {
            played.moves.iter_mut().zip(advantages).for_each(|(own, value)| own.advantage = value);
            compared.push(Played { fold: index % FOLDS, reward, usual: usual(reward), ..played });
        }
    }
    (compared, count, dyad_learn::mean(totals).unwrap_or_default())
}

async fn load(tx: &mut TenantTx, found: Vec<StoredEpisode>) -> Result<Log> {
    let (mut log, mut versions) = (Log::default(), HashMap::<_, Arc<Definition>>::new());
    for StoredEpisode { episode, environment, .. } in found {
        if log.actions.len() >= ACTIONS {
            break;
        }
        let definition = match versions.get(&(environment, episode.version)) {
            Some(definition) => definition.clone(),
            None => tx.version(environment, episode.version).await?.0.definition,
        };
        versions.insert((environment, episode.version), definition.clone());
        let steps = tx.played_steps(episode.id).await?;
        // It may have been deleted since it was listed.
        if !steps.is_empty() {
            log.add(episode, &definition, steps);
        }
    }
    Ok(log)
}

impl Job<'_> {
    /// Those that the served adapter played, and that can be learned from.
    pub(super) async fn load_episodes(&self) -> Result<Log> {
        let tokens = if self.lease.settings.joint { JOINT_TOKENS } else { CAPACITY.tokens };
        let (mut tx, capacity) = (self.transaction().await?, Capacity { tokens, ..CAPACITY });
        let found =
            tx.played_episodes(self.scope.environment, self.incumbent, true, capacity).await?;
        load(&mut tx, found).await
    }

    /// For a stand-in: those that the adapter played, and those that it was trained on, as it would
    /// have played them.
    pub(super) async fn load_choices_of(&self, adapter: AdapterId) -> Result<Log> {
        let original = self.transaction().await?.adapter(adapter).await?;
        let file = original.ok_or_else(|| changed("The adapter"))?.held_out;
        let file = self.service.blobs.get(self.lease.tenant, file).await?;
        let mut answers: Answers = serde_json::from_slice(&file).map_err(Error::internal)?;
        let mut tx = self.transaction().await?;
        let mut found =
            tx.played_episodes(self.scope.environment, Some(adapter), false, CAPACITY).await?;
        found.extend(tx.episodes(&Vec::from_iter(answers.keys().copied())).await?);
        let mut log = load(&mut tx, found).await?;
        for Logged { played, .. } in &mut log.episodes {
            let own = answers.remove(&played.id).unwrap_or_default();
            played.moves.iter_mut().zip(own).for_each(|(step, logits)| step.logits = logits.0);
        }
        Ok(log)
    }

    /// Gives the episodes the states that the player's model has for them.
    pub(super) async fn reread(&self, player: &Player, log: &mut Log) -> Result<()> {
        let total = log.episodes.len();
        for (done, Logged { played, .. }) in log.episodes.iter_mut().enumerate() {
            self.monitor.report(Stage::Reading, done, total);
            let player = Player {
                description: played.description.clone(),
                goal: played.goal.clone(),
                ..player.clone()
            };
            let (_, states) = self
                .service
                .scoring
                .call(&ReplayEpisode { player, history: played.turns.clone() })
                .await?;
            played.moves.truncate(states.len());
            played.moves.iter_mut().zip(states).for_each(|(own, state)| own.state = state.0);
        }
        Ok(())
    }

    pub(super) async fn describe(&self, player: &Player, log: &Log) -> Result<Vec<Described>> {
        let (mut described, actions) = (Vec::new(), Vec::from_iter(log.actions.values().cloned()));
        for some in actions.chunks(DESCRIBED_AT_ONCE) {
            self.monitor.report(Stage::Encoding, described.len(), actions.len());
            let call = DescribeActions { player: player.clone(), actions: some.into() };
            let rows = self.service.scoring.call(&call).await?.into_iter();
            described.extend(some.iter().map(summary).zip(rows.map(|pair| pair.map(|own| own.0))));
        }
        Ok(described)
    }
}
