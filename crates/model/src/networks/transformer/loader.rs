//! Reads the weights under one module of a checkpoint.

use anyhow::Result;
use dyad_kernels::Activation;

use super::config::{Config, Family};
use crate::backend::{Backend, HeadNorm};
use crate::checkpoint::{Checkpoint, Weight};

pub(super) struct Loader<'a, B> {
    pub(super) backend: &'a B,
    pub(super) config: &'a Config,
    pub(super) family: Family,
    checkpoint: &'a Checkpoint,
    module: String,
}

impl<'a, B: Backend> Loader<'a, B> {
    /// For the language model, wherever the checkpoint has it.
    pub(super) fn new(
        backend: &'a B,
        checkpoint: &'a Checkpoint,
        family: Family,
        config: &'a Config,
    ) -> Self {
        let is_multimodal = checkpoint.has("model.language_model.embed_tokens.weight");
        let module = if is_multimodal { "model.language_model" } else { "model" }.into();
        Self { backend, config, family, checkpoint, module }
    }

    pub(super) fn within(&self, module: &str) -> Self {
        Self { module: format!("{}.{module}", self.module), ..*self }
    }

    pub(super) fn tensor(&self, name: &str, shape: &[usize]) -> Result<Weight> {
        self.checkpoint.weight(&format!("{}.{name}", self.module), shape)
    }

    pub(super) fn weight(&self, module: &str, shape: &[usize]) -> Result<Weight> {
        self.tensor(&format!("{module}.weight"), shape)
    }

    /// Without a bias. `shape` is the outputs and then the inputs.
    pub(super) fn linear(
        &self,
        module: &str,
        shape: [usize; 2],
        activation: Activation,
    ) -> Result<B::Linear> {
        self.backend.linear(&[self.weight(module, &shape)?], &[], activation)
    }

    /// Qwen3.5 saves the gains of its normalisations less one.
    pub(super) fn gain(&self, module: &str, size: usize) -> Result<Vec<f32>> {
        let mut gain = self.weight(module, &[size])?.row(0);
        if self.family == Family::Qwen35 {
            gain.iter_mut().for_each(|gain| *gain += 1.0);
        }
        Ok(gain)
    }

    /// The gain of a normalisation of the hidden state.
    pub(super) fn norm(&self, module: &str) -> Result<B::Vector> {
        self.backend.vector(&self.gain(module, self.config.hidden_size)?.into())
    }

    pub(super) fn head_norm(&self, gains: Vec<f32>, size: usize) -> Result<HeadNorm<B::Vector>> {
        let gains = self.backend.vector(&gains.into())?;
        Ok(HeadNorm { gains, size, epsilon: self.config.rms_norm_eps })
    }
}
