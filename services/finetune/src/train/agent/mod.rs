//! Trains an agent on the groups of episodes that the incumbent played (the paper's appendix A.3).
//!
//! Both updates start from the incumbent. That of the action encoder takes the logged states as
//! constants, and that of the language model takes the incumbent's rows of `Z` as constants.

mod head;
mod joint;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use anyhow::{Result, ensure};
use dyad_domain::{Distribution, EpisodeId, Floats, JobSettings, Stage, Turn};
use dyad_learn::gate::Evidence;
use dyad_learn::off_policy::Explored;
use dyad_model::agent::{ActionRows, AgentAdapter};
use dyad_model::{ActionTokens, Backbone, SentenceEncoder, to_matrix};
use head::Aim;

use super::Place;
use crate::monitor::Monitor;

/// Groups are cut into this many, and each is judged by a policy that was trained on the others.
pub(crate) const FOLDS: usize = 3;

/// An episode.
#[derive(Clone)]
pub(crate) struct Played {
    pub(crate) id: EpisodeId,
    pub(crate) description: String,
    pub(crate) goal: Option<String>,
    pub(crate) temperature: f32,
    pub(crate) turns: Vec<Turn>,
    pub(crate) moves: Vec<Move>,
    pub(crate) fold: usize,
    /// Its total, and the mean of the rest of its group, from 0 to 1.
    pub(crate) reward: f64,
    pub(crate) usual: f64,
}

/// A step's choice.
#[derive(Clone)]
pub(crate) struct Move {
    pub(crate) state: Vec<f32>,
    /// Places among all the episodes' actions.
    pub(crate) permitted: Vec<usize>,
    /// As they were logged.
    pub(crate) logits: Vec<f32>,
    pub(crate) chosen: usize,
    pub(crate) advantage: f64,
}

impl Move {
    fn probability(&self, logits: &[f32]) -> f64 {
        Distribution::new(logits, None).probability(self.chosen).max(f64::from(f32::MIN_POSITIVE))
    }
}

impl Played {
    /// At each of its steps.
    fn logits(
        &self,
        adapter: &AgentAdapter,
        rows: &[ActionRows],
    ) -> impl Iterator<Item = Vec<f32>> {
        self.moves.iter().map(|own| {
            adapter.logits(&own.state, own.permitted.iter().map(|&at| &rows[at]), self.temperature)
        })
    }

    /// The `c / N` of equation 6. Every episode counts the same, however many tokens it has.
    fn weight(&self) -> f64 {
        (self.turns.iter().map(|turn| turn.response_tokens).sum::<usize>().max(1) as f64).recip()
    }
}

/// An action's summary, its untrained sentence vector, and the LM head's row for its words.
pub(crate) type Described = (String, [Vec<f32>; 2]);

pub(crate) struct Task<'a> {
    pub(crate) episodes: &'a [Played],
    pub(crate) actions: &'a [Described],
    pub(crate) incumbent: &'a AgentAdapter,
    pub(crate) settings: JobSettings,
    pub(crate) encoder: &'a SentenceEncoder,
    /// The language model on libtorch, if it is to be trained too.
    pub(crate) language: Option<&'a Backbone>,
    pub(crate) place: Place,
    pub(crate) monitor: &'a Monitor,
}

/// An adapter's logits at each step of the episodes that it was trained on. A stand-in imitates them.
pub(crate) type Answers = HashMap<EpisodeId, Vec<Floats>>;

pub(crate) struct Candidate {
    pub(crate) answers: Answers,
    pub(crate) adapter: AgentAdapter,
    pub(crate) evidence: Evidence,
    pub(crate) losses: Vec<f64>,
    pub(crate) joint_losses: Vec<[f64; 2]>,
}

struct Training<'a> {
    task: &'a Task<'a>,
    tokens: ActionTokens,
}

pub(crate) fn train(task: &Task) -> Result<Candidate> {
    let training = Training::new(task)?;
    let outside = |fold| Vec::from_iter(task.episodes.iter().filter(|own| own.fold != fold));
    // The language model is too dear to train for each fold, so it only ever leaves out the first.
    let joint =
        task.language.map(|backbone| joint::train(&training, backbone, &outside(0))).transpose()?;
    let mut evidence = Evidence { of_episodes: true, ..Evidence::default() };
    for fold in 0..if joint.is_some() { 1 } else { FOLDS } {
        task.monitor.report(Stage::Training, fold, FOLDS + 1);
        let adapter = head::fit(&training, &outside(fold), Aim::Reward)?.0;
        let rows = training.rows(&adapter)?;
        for episode in task.episodes.iter().filter(|own| own.fold == fold) {
            let reread = joint.as_ref().map(|joint| joint.reread(episode)).transpose()?;
            let (episode, thoughts) =
                reread.as_ref().map_or((episode, 1.0), |(own, ratio)| (own, *ratio));
            let ratio = thoughts * action_ratio(episode, &adapter, &rows);
            evidence.skill.push((ratio - 1.0) * (episode.reward - episode.usual));
            evidence.explored.push(Explored::episode(episode.reward, episode.usual, ratio));
        }
    }
    let (mut adapter, losses) = head::fit(&training, &Vec::from_iter(task.episodes), Aim::Reward)?;
    let mut joint_losses = Vec::new();
    if let Some(joint) = joint {
        (adapter.update, joint_losses) = (joint.factors(), joint.losses);
    }
    let learned = adapter.update.iter().flatten().chain([&adapter.projector]);
    ensure!(
        learned.flat_map(|own| own.values()).all(|value| value.is_finite()),
        "training diverged"
    );
    Ok(Candidate { answers: training.answers(&adapter)?, adapter, evidence, losses, joint_losses })
}

/// For another model: an adapter that chooses as the logged steps did.
pub(crate) fn imitate(task: &Task) -> Result<Candidate> {
    let training = Training::new(task)?;
    let (adapter, losses) = head::fit(&training, &Vec::from_iter(task.episodes), Aim::Likeness)?;
    let (answers, evidence) =
        (training.answers(&adapter)?, Evidence { of_episodes: true, ..Evidence::default() });
    Ok(Candidate { answers, adapter, evidence, losses, joint_losses: Vec::new() })
}

/// How many times as likely the adapter is to take the episode's actions as the log was.
fn action_ratio(episode: &Played, adapter: &AgentAdapter, rows: &[ActionRows]) -> f64 {
    let moves = episode.moves.iter().zip(episode.logits(adapter, rows));
    let ratios =
        moves.map(|(own, logits)| (own.probability(&logits) / own.probability(&own.logits)).ln());
    ratios.sum::<f64>().min(30.0).exp()
}

impl<'a> Training<'a> {
    fn new(task: &'a Task) -> Result<Self> {
        let windows = task.actions.iter().map(|(summary, _)| task.encoder.pooled_window(summary));
        let tokens = task.encoder.read_actions(windows.collect::<Result<_>>()?)?;
        Ok(Self { task, tokens: tokens.on(task.place.0) })
    }

    fn answers(&self, adapter: &AgentAdapter) -> Result<Answers> {
        let rows = self.rows(adapter)?;
        Ok(self
            .task
            .episodes
            .iter()
            .map(|own| (own.id, own.logits(adapter, &rows).map(Floats).collect()))
            .collect())
    }

    /// Of every action, as scoring makes them.
    fn rows(&self, adapter: &AgentAdapter) -> Result<Vec<ActionRows>> {
        let pooling = adapter.pooling.map(|own| self.task.place.matrix(own));
        let shifts = to_matrix(&self.task.encoder.shifts(&self.tokens, &pooling)?);
        let actions = self.task.actions.iter().zip(shifts.rows());
        Ok(actions
            .map(|((_, [start, words]), shift)| {
                ActionRows::new(start.clone(), words.clone(), shift)
            })
            .collect())
    }
}
