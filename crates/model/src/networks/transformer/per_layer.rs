//! The small Gemma 4 models give each layer an embedding of its own for each token.

use std::f32::consts::FRAC_1_SQRT_2;
use std::ops::Range;

use anyhow::Result;
use dyad_kernels::Activation::{GeluTanh, Identity};

use super::layer::Output;
use super::loader::Loader;
use crate::backend::{Backend, HeadNorm};

pub(super) struct PerLayerEmbeddings<B: Backend> {
    embed_tokens_per_layer: B::Table,
    per_layer_model_projection: B::Linear,
    per_layer_projection_norm: HeadNorm<B::Vector>,
    hidden_size: usize,
}

impl<B: Backend> PerLayerEmbeddings<B> {
    pub(super) fn load(loader: &Loader<B>) -> Result<Self> {
        let (config, size) = (loader.config, loader.config.hidden_size_per_layer_input);
        let (hidden_size, width) = (config.hidden_size, config.num_hidden_layers * size);
        let table = loader.weight("embed_tokens_per_layer", &[config.vocab_size, width])?;
        let gain = loader.gain("per_layer_projection_norm", size)?;
        Ok(Self {
            embed_tokens_per_layer: loader.backend.table(table.detached())?,
            per_layer_model_projection: loader.linear(
                "per_layer_model_projection",
                [width, hidden_size],
                Identity,
            )?,
            per_layer_projection_norm: loader
                .head_norm(gain.repeat(config.num_hidden_layers), size)?,
            hidden_size,
        })
    }

    /// All layers' side by side, given the tokens' usual embeddings.
    pub(super) fn embed(&self, backend: &B, x: &B::Rows, plan: &B::Plan) -> Result<B::Rows> {
        let norm = &self.per_layer_projection_norm;
        let projected = backend.project(x, &self.per_layer_model_projection)?;
        let projected = backend.scale(projected, (self.hidden_size as f32).sqrt().recip())?;
        let own = backend.by_token(&self.embed_tokens_per_layer, plan)?;
        let own = backend.scale(own, (norm.size as f32).sqrt())?;
        backend.scale(backend.add(backend.rms_norm_heads(projected, norm)?, &own)?, FRAC_1_SQRT_2)
    }
}

/// How one layer takes its embedding in.
pub(super) struct PerLayerInput<B: Backend> {
    columns: Range<usize>,
    per_layer_input_gate: B::Linear,
    per_layer_projection: B::Linear,
    post_per_layer_input_norm: Output<B>,
}

impl<B: Backend> PerLayerInput<B> {
    pub(super) fn load(loader: &Loader<B>, layer: usize) -> Result<Self> {
        let (hidden, size) = (loader.config.hidden_size, loader.config.hidden_size_per_layer_input);
        Ok(Self {
            columns: layer * size..(layer + 1) * size,
            per_layer_input_gate: loader.linear(
                "per_layer_input_gate",
                [size, hidden],
                GeluTanh,
            )?,
            per_layer_projection: loader.linear(
                "per_layer_projection",
                [hidden, size],
                Identity,
            )?,
            post_per_layer_input_norm: Output::load(loader, "post_per_layer_input_norm")?,
        })
    }

    pub(super) fn add_to(&self, backend: &B, x: B::Rows, embeddings: &B::Rows) -> Result<B::Rows> {
        let gate = backend.project(&x, &self.per_layer_input_gate)?;
        let gated = backend.multiply(gate, &backend.columns(embeddings, self.columns.clone())?)?;
        self.post_per_layer_input_norm.add(backend, x, &gated, &self.per_layer_projection)
    }
}
