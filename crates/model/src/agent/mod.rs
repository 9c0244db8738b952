//! An agent's policy. Its `q` is the sentence vectors of the goal and of the latest observation, the
//! language model's state after the whole history, and a constant. Any action's row of `Z` comes from
//! its text alone, so the permitted ones can change at every step.

mod transcript;

use std::sync::Arc;

use anyhow::{Context, Result};
use dyad_domain::Digest;
use dyad_kernels::{Matrix, add_scaled, dot, dot_rows, normalise};
use serde::{Deserialize, Serialize};
pub use transcript::{Marks, Transcript};

use crate::weights_file::{self, WeightsFile};
use crate::{Backbone, Pooling};

/// Raise this with any change that an older release could not read.
const FORMAT: u32 = 1;
/// Raise this with any change that gives a history other tokens.
const TRANSCRIPT_FORMAT: u32 = 1;
const UNTRAINED_GAINS: [f32; 3] = [6.0, 2.0, 0.15];

/// What an agent has learned.
#[derive(Clone)]
pub struct AgentAdapter {
    /// The weights of the three [`ActionRows::terms`].
    pub gains: [f32; 3],
    /// From an action's pooled vector into all of `q`.
    pub projector: Matrix,
    pub pooling: Arc<Pooling<Matrix>>,
    /// The factors of the language model's update, the last layer first. Empty while it is frozen.
    pub update: Vec<[Matrix; 2]>,
}

#[derive(Serialize, Deserialize)]
struct Settings {
    gains: [f32; 3],
    updated_layers: usize,
}

/// An action, as all of an agent's states are scored against it.
pub struct ActionRows {
    /// Its untrained sentence vector.
    pub start: Vec<f32>,
    /// The LM head's row for its words.
    pub words: Vec<f32>,
    /// `start`, as the adapter's pooling has shifted it.
    pub pooled: Vec<f32>,
}

impl ActionRows {
    pub fn new(start: Vec<f32>, words: Vec<f32>, shift: &[f32]) -> Self {
        let mut pooled = start.clone();
        add_scaled(&mut pooled, shift, 1.0);
        normalise(&mut pooled);
        Self { start, words, pooled }
    }

    /// How well it fits the goal, the observation, and what the language model would write.
    pub fn terms(&self, state: &[f32]) -> [f32; 3] {
        let (goal, rest) = state.split_at(self.start.len());
        let (observation, rest) = rest.split_at(self.start.len());
        [
            dot(goal, &self.start),
            dot(observation, &self.start),
            dot(&rest[..self.words.len()], &self.words),
        ]
    }
}

impl AgentAdapter {
    pub fn untrained(sentence_width: usize, language_width: usize) -> Self {
        let pooling =
            Pooling { query: Matrix::zeros(1, sentence_width), mlp: None, low_rank: Vec::new() };
        Self {
            gains: UNTRAINED_GAINS,
            projector: Matrix::zeros(sentence_width, 2 * sentence_width + language_width + 1),
            pooling: Arc::new(pooling),
            update: Vec::new(),
        }
    }

    pub fn state(goal: &[f32], observation: &[f32], hidden: &[f32]) -> Vec<f32> {
        [goal, observation, hidden, &[1.0]].concat()
    }

    /// Where the language model's part lies in a state.
    pub fn language_part(&self) -> std::ops::Range<usize> {
        2 * self.projector.height()..self.projector.width() - 1
    }

    /// `Z q`, at the temperature. That of 0 stands for 1, since no action is drawn then.
    pub fn logits<'a>(
        &self,
        state: &[f32],
        actions: impl IntoIterator<Item = &'a ActionRows>,
        temperature: f32,
    ) -> Vec<f32> {
        let projected = dot_rows(&self.projector, state);
        let logit = |action: &ActionRows| {
            let terms = action.terms(state).into_iter().zip(self.gains);
            terms.map(|(term, gain)| term * gain).sum::<f32>() + dot(&projected, &action.pooled)
        };
        actions.into_iter().map(|action| logit(action) * Self::sharpness(temperature)).collect()
    }

    pub fn sharpness(temperature: f32) -> f32 {
        if temperature > 0.0 { temperature.recip() } else { 1.0 }
    }

    /// The part of the action's row that meets the language model's state.
    pub fn language_row(&self, action: &ActionRows) -> Vec<f32> {
        let mut row = Vec::from_iter(action.words.iter().map(|value| value * self.gains[2]));
        for (projection, weight) in self.projector.rows().zip(&action.pooled) {
            add_scaled(&mut row, &projection[self.language_part()], *weight);
        }
        row
    }

    /// Names all that shapes its states' vectors.
    pub fn block(&self, backbone: &Backbone) -> Digest {
        let factors = self
            .update
            .iter()
            .flatten()
            .map(|own| Digest::of_bytes(bytemuck::cast_slice(own.values())));
        Digest::of(&(backbone.features, TRANSCRIPT_FORMAT, Vec::from_iter(factors)))
    }

    pub fn bytes(&self) -> usize {
        self.update
            .iter()
            .flatten()
            .chain([&self.projector])
            .map(|own| size_of_val(own.values()))
            .sum()
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let names = Vec::from_iter((0..self.update.len()).flat_map(factor_names));
        let factors = names.iter().map(String::as_str).zip(self.update.iter().flatten());
        let matrices = Vec::from_iter(factors.chain([("projector", &self.projector)]));
        let settings = Settings { gains: self.gains, updated_layers: self.update.len() };
        weights_file::write(FORMAT, &settings, &self.pooling, &matrices)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let read = WeightsFile::read(bytes, FORMAT).context("cannot read an agent's adapter");
        let (file, Settings { gains, updated_layers }) = read?;
        let update = (0..updated_layers)
            .map(factor_names)
            .map(|[down, up]| Ok([file.matrix(&down)?, file.matrix(&up)?]));
        let (projector, pooling) = (file.matrix("projector")?, Arc::new(file.pooling()?));
        Ok(Self { gains, projector, pooling, update: update.collect::<Result<_>>()? })
    }
}

fn factor_names(depth: usize) -> [String; 2] {
    ["down", "up"].map(|part| format!("update.{depth}.{part}"))
}
