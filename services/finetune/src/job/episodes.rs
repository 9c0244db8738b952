//! Turns an agent's logged episodes into what training takes.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use dyad_domain::calls::{DescribeActions, Player, ReplayEpisode};
use dyad_domain::{Action, Advantage, Definition, Digest, Episode, Result, Stage};
use dyad_learn::advantages::{Trajectory, advantages};
use dyad_model::summary;
use dyad_store::PlayedStep;
use indexmap::IndexMap;

use super::Job;
use crate::train::agent::{Described, FOLDS, Move, Played};

/// A job learns from the newest episodes, up to this many steps, permitted actions over all the
/// steps, and different actions.
const STEPS: usize = 20_000;
const SLOTS: usize = 200_000;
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
    slots: usize,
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
            self.slots += permitted.len();
            visits.push((Digest::of(&(&turn.observation, &permitted)), reward));
            moves.push(Move { state: vector, permitted, logits, chosen, advantage: 0.0 });
            turns.push(turn);
        }
        let played = Played {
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
    let (worst, best) =
        (totals.iter().copied().fold(0.0, f64::min), totals.iter().copied().fold(1.0, f64::max));
    let (count, mut compared) = (groups.len(), Vec::new());
    for (index, (members, trajectories)) in groups.into_values().enumerate() {
        let rewards =
            Vec::from_iter(trajectories.iter().map(|own| (own.total() - worst) / (best - worst)));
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

impl Job<'_> {
    /// A stand-in takes any episodes: those of the adapter that it is for, if that has played.
    pub(super) async fn load_episodes(&self) -> Result<Log> {
        let (environment, adapter) =
            (self.scope.environment, self.lease.replaces.or(self.incumbent));
        let mut tx = self.transaction().await?;
        let mut found =
            tx.played_episodes(environment, adapter, self.lineage.is_none(), STEPS).await?;
        if found.iter().any(|own| own.episode.adapter == adapter) {
            found.retain(|own| own.episode.adapter == adapter);
        }
        let (mut log, mut versions) = (Log::default(), HashMap::<_, Arc<Definition>>::new());
        for episode in found.into_iter().map(|own| own.episode) {
            if log.slots >= SLOTS || log.actions.len() >= ACTIONS {
                break;
            }
            let definition = match versions.get(&episode.version) {
                Some(definition) => definition.clone(),
                None => tx.version(environment, episode.version).await?.0.definition,
            };
            versions.insert(episode.version, definition.clone());
            let steps = tx.played_steps(episode.id).await?;
            // It may have been deleted since it was listed.
            if !steps.is_empty() {
                log.add(episode, &definition, steps);
            }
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
