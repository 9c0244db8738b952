//! The update of the language model: low-rank factors on its last layers, trained for one pass over
//! the episodes on the token loss and the action loss together.

use anyhow::{Context, Result};
use dyad_domain::Stage;
use dyad_kernels::{Matrix, add_scaled};
use dyad_model::agent::{ActionRows, AgentAdapter, Marks};
use dyad_model::networks::{Continuation, Prefix};
use dyad_model::{Backbone, to_matrix};
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use tch::nn::{Adam, OptimizerConfig, VarStore};
use tch::{Kind, Tensor};

use super::head::{Aim, Choices};
use super::{Played, Task, Training};
use crate::train::loss::clipped_surrogate;

const UPDATED_LAYERS: usize = 4;
const RANK: usize = 8;
const LEARNING_RATE: f64 = 1e-3;
const EPISODES_AT_ONCE: usize = 4;

pub(super) struct Joint<'a> {
    task: &'a Task<'a>,
    backbone: &'a Backbone,
    /// The incumbent's.
    rows: Vec<ActionRows>,
    store: VarStore,
    pub(super) variables: Vec<[Tensor; 2]>,
    /// What they began as.
    before: Vec<[Tensor; 2]>,
    pub(super) losses: Vec<[f64; 2]>,
}

/// The hidden state at each of an episode's tokens, and where its turns lie among them.
pub(super) struct Reading {
    pub(super) states: Tensor,
    /// The incumbent's. The logged ones have another rounding, which would pass for a change.
    pub(super) before: Tensor,
    pub(super) turns: Vec<Marks>,
}

pub(super) fn train<'a>(
    training: &Training<'a>,
    backbone: &'a Backbone,
    episodes: &[&Played],
) -> Result<Joint<'a>> {
    let mut joint = Joint::new(training, backbone)?;
    let mut optimiser = Adam::default().build(&joint.store, LEARNING_RATE)?;
    let mut telling = Vec::from_iter(
        episodes.iter().filter(|own| own.moves.iter().any(|own| own.advantage != 0.0)),
    );
    telling.shuffle(&mut StdRng::seed_from_u64(0));
    for (done, batch) in (0..).step_by(EPISODES_AT_ONCE).zip(telling.chunks(EPISODES_AT_ONCE)) {
        joint.task.monitor.report(Stage::Reading, done, telling.len());
        optimiser.zero_grad();
        let mut means = [0.0; 2];
        for episode in batch {
            let losses =
                joint.losses(episode, &joint.read(episode)?)?.map(|loss| loss / batch.len() as f64);
            (&losses[0] + &losses[1]).f_backward()?;
            means.iter_mut().zip(losses).for_each(|(mean, loss)| *mean += loss.double_value(&[]));
        }
        optimiser.step();
        joint.losses.push(means);
    }
    Ok(joint)
}

impl<'a> Joint<'a> {
    pub(super) fn new(training: &Training<'a>, backbone: &'a Backbone) -> Result<Self> {
        let task = training.task;
        let [inputs, outputs] =
            backbone.decoder().update_shape().context("the model cannot be updated")?;
        let (mut seeded, bound) = (StdRng::seed_from_u64(0), (inputs as f32).sqrt().recip());
        let mut fresh = || {
            let down = (0..RANK * inputs).map(|_| seeded.random_range(-bound..bound));
            [Matrix::new(inputs, down.collect()), Matrix::zeros(RANK, outputs)]
        };
        let store = VarStore::new(task.place.0);
        let variables = (0..UPDATED_LAYERS).map(|depth| {
            let factors = task.incumbent.update.get(depth).cloned().unwrap_or_else(&mut fresh);
            [0, 1].map(|at| {
                store.root().var_copy(&format!("{depth}-{at}"), &task.place.matrix(&factors[at]))
            })
        });
        let (variables, rows) = (Vec::from_iter(variables), training.rows(task.incumbent)?);
        let before =
            variables.iter().map(|pair| pair.each_ref().map(|own| own.detach().copy())).collect();
        Ok(Self { task, backbone, rows, store, variables, before, losses: Vec::new() })
    }

    pub(super) fn factors(&self) -> Vec<[Matrix; 2]> {
        self.variables.iter().map(|pair| pair.each_ref().map(to_matrix)).collect()
    }

    pub(super) fn read(&self, episode: &Played) -> Result<Reading> {
        self.task.monitor.check()?;
        let (backbone, block) = (self.backbone, episode.turns[0].block);
        let opening = backbone.episode_opening(&episode.description)?.prefix;
        let transcript = backbone.transcribe(episode.goal.as_deref(), &episode.turns, block)?;
        let end = transcript.turns.last().map_or(0, |last| last.action);
        let tokens = &[&opening[..], &transcript.tokens[..end]].concat();
        let states = |factors| {
            let prefix = &Prefix::updated(Some(backbone.decoder().update(factors)?));
            let states = backbone.decoder().token_states(&[Continuation { prefix, tokens }])?;
            anyhow::Ok(states.slice(0, opening.len() as i64, None, 1))
        };
        Ok(Reading {
            states: states(&self.variables)?,
            before: states(&self.before)?,
            turns: transcript.turns,
        })
    }

    /// The episode's terms of equation 6, for tokens and for actions. Only drawn tokens and chosen
    /// actions have one: observations and the actions' fixed text are read, and never scored.
    pub(super) fn losses(&self, episode: &Played, reading: &Reading) -> Result<[Tensor; 2]> {
        let (place, incumbent) = (self.task.place, self.task.incumbent);
        let (logs, advantages) = self.token_log_ratios(episode, reading)?;
        let tokens =
            clipped_surrogate(&logs.clamp_max(30).exp(), &advantages).sum(None) * episode.weight();

        let permitted = episode.moves.iter().flat_map(|own| &own.permitted);
        let rows = permitted.map(|&at| incumbent.language_row(&self.rows[at]));
        let rows = place.matrix(&Matrix::from_rows(incumbent.language_part().len(), rows));
        let choices = Choices::new(place, &[episode], 1.0);
        let change =
            (choices.spread(&self.movements(reading)) * rows).sum_dim_intlist(1, false, None);
        let logits = place.values(episode.moves.iter().flat_map(|own| own.logits.clone()));
        let logits = logits + change * f64::from(AgentAdapter::sharpness(episode.temperature));
        Ok([tokens, choices.loss(&logits, Aim::Reward)])
    }

    /// How the state has moved at each decision.
    fn movements(&self, Reading { states, before, turns }: &Reading) -> Tensor {
        let rows = self.task.place.indices(turns.iter().map(|own| own.action - 1));
        states.index_select(0, &rows) - before.index_select(0, &rows)
    }

    /// For each drawn token: the logarithm of its `ρ`, and its step's advantage.
    fn token_log_ratios(&self, episode: &Played, reading: &Reading) -> Result<(Tensor, Tensor)> {
        let (mut rows, mut tokens, mut advantages) = (Vec::new(), Vec::new(), Vec::new());
        for ((turn, marks), own) in episode.turns.iter().zip(&reading.turns).zip(&episode.moves) {
            for (row, &token) in
                (marks.thought - 1..).zip(turn.thought.iter().flat_map(|own| &own.draws))
            {
                rows.push(row);
                tokens.push(token as usize);
                advantages.push(own.advantage as f32);
            }
        }
        let (place, temperature) = (self.task.place, f64::from(episode.temperature));
        let (rows, tokens) = (place.indices(rows), place.indices(tokens).unsqueeze(1));
        let logs = |states: &Tensor| {
            let logits =
                self.backbone.decoder().logits(&states.index_select(0, &rows))? / temperature;
            anyhow::Ok(logits.log_softmax(1, Kind::Float).gather(1, &tokens, false).squeeze_dim(1))
        };
        Ok((logs(&reading.states)? - logs(&reading.before)?, place.values(advantages)))
    }

    /// The episode with the states that the update gives it, and how many times as likely that is to
    /// think its thoughts.
    pub(super) fn reread(&self, episode: &Played) -> Result<(Played, f64)> {
        let _guard = tch::no_grad_guard();
        let (reading, mut reread) = (self.read(episode)?, episode.clone());
        for (own, movement) in
            reread.moves.iter_mut().zip(to_matrix(&self.movements(&reading)).rows())
        {
            add_scaled(&mut own.state[self.task.incumbent.language_part()], movement, 1.0);
        }
        let logs = self.token_log_ratios(episode, &reading)?.0.sum(None).double_value(&[]);
        Ok((reread, logs.min(30.0).exp()))
    }
}
