//! One layer: tokens mix through either kind of attention, and then each goes on alone.

use anyhow::Result;
use dyad_kernels::Activation::{Geglu, Identity, Swiglu};

use super::attention::Attention;
use super::config::{Family, LayerType};
use super::linear_attention::LinearAttention;
use super::loader::Loader;
use super::pass::{Pass, Updated};
use super::per_layer::PerLayerInput;
use super::rotary::Rotation;
use crate::backend::Backend;

enum Mixer<B: Backend> {
    SelfAttn(Attention<B>),
    LinearAttn(LinearAttention<B>),
}

/// How a block's output joins the hidden state.
pub(super) enum Output<B: Backend> {
    Plain,
    Normalised { gain: B::Vector, epsilon: f32 },
}

impl<B: Backend> Output<B> {
    /// Only Gemma has the normalisation that `module` names.
    pub(super) fn load(loader: &Loader<B>, module: &str) -> Result<Self> {
        Ok(match loader.family {
            Family::Gemma4 => {
                Self::Normalised { gain: loader.norm(module)?, epsilon: loader.config.rms_norm_eps }
            }
            _ => Self::Plain,
        })
    }

    /// `total` plus the projection of `x`.
    pub(super) fn add(
        &self,
        backend: &B,
        total: B::Rows,
        x: &B::Rows,
        projection: &B::Linear,
    ) -> Result<B::Rows> {
        match self {
            Self::Plain => backend.project_onto(total, x, projection),
            Self::Normalised { gain, epsilon } => backend
                .add(total, &backend.rms_norm(&backend.project(x, projection)?, gain, *epsilon)?),
        }
    }
}

pub(super) struct Layer<B: Backend> {
    index: usize,
    epsilon: f32,
    input_layernorm: B::Vector,
    mixer: Mixer<B>,
    mixer_output: Output<B>,
    /// The families other than Gemma call this `post_attention_layernorm`.
    pre_feedforward_layernorm: B::Vector,
    gate_up_proj: B::Linear,
    down_proj: B::Linear,
    feedforward_output: Output<B>,
    per_layer_input: Option<PerLayerInput<B>>,
    layer_scalar: Option<f32>,
}

impl<B: Backend> Layer<B> {
    pub(super) fn load(
        model: &Loader<B>,
        index: usize,
        rotations: &mut Vec<Rotation>,
    ) -> Result<Self> {
        let loader = &model.within(&format!("layers.{index}"));
        let (config, is_gemma) = (loader.config, loader.family == Family::Gemma4);
        let is_wide = config.use_double_wide_mlp && index >= config.owning_layers();
        let (hidden, inner) =
            (config.hidden_size, config.intermediate_size << usize::from(is_wide));
        let gate_up = [
            loader.weight("mlp.gate_proj", &[inner, hidden])?,
            loader.weight("mlp.up_proj", &[inner, hidden])?,
        ];
        let (second_norm, activation) = match is_gemma {
            true => ("pre_feedforward_layernorm", Geglu),
            false => ("post_attention_layernorm", Swiglu),
        };
        let layer_scalar = is_gemma.then(|| loader.tensor("layer_scalar", &[1])).transpose()?;
        Ok(Self {
            index,
            epsilon: config.rms_norm_eps,
            input_layernorm: loader.norm("input_layernorm")?,
            mixer: match config.layer_type(index) {
                LayerType::LinearAttention => {
                    Mixer::LinearAttn(LinearAttention::load(&loader.within("linear_attn"))?)
                }
                _ => {
                    Mixer::SelfAttn(Attention::load(&loader.within("self_attn"), index, rotations)?)
                }
            },
            mixer_output: Output::load(loader, "post_attention_layernorm")?,
            pre_feedforward_layernorm: loader.norm(second_norm)?,
            gate_up_proj: loader.backend.linear(&gate_up, &[], activation)?,
            down_proj: loader.linear("mlp.down_proj", [hidden, inner], Identity)?,
            feedforward_output: Output::load(loader, "post_feedforward_layernorm")?,
            per_layer_input: (config.hidden_size_per_layer_input > 0)
                .then(|| PerLayerInput::load(loader, index))
                .transpose()?,
            layer_scalar: layer_scalar.map(|scalar| scalar.row(0)[0]),
        })
    }

    /// The only part in which a token sees others.
    pub(super) fn mix(&self, x: &B::Rows, pass: &mut Pass<B>) -> Result<B::Rows> {
        let normed = pass.backend.rms_norm(x, &self.input_layernorm, self.epsilon)?;
        match &self.mixer {
            Mixer::SelfAttn(attention) => attention.mix(&normed, self.index, pass),
            Mixer::LinearAttn(attention) => attention.mix(&normed, self.index, pass),
        }
    }

    /// The rest, for any of the rows.
    pub(super) fn finish(
        &self,
        backend: &B,
        x: B::Rows,
        mixed: &B::Rows,
        per_layer: Option<&B::Rows>,
        updates: &[Updated<B>],
    ) -> Result<B::Rows> {
        let projection = match &self.mixer {
            Mixer::SelfAttn(attention) => &attention.o_proj,
            Mixer::LinearAttn(attention) => &attention.out_proj,
        };
        let x = self.mixer_output.add(backend, x, mixed, projection)?;
        let normed = backend.rms_norm(&x, &self.pre_feedforward_layernorm, self.epsilon)?;
        let inner = backend.project(&normed, &self.gate_up_proj)?;
        let mut x = self.feedforward_output.add(backend, x, &inner, &self.down_proj)?;
        for (rows, factors) in updates {
            x = backend.add_low_rank(x, &inner, rows.clone(), factors)?;
        }
        if let Some((input, embeddings)) = self.per_layer_input.as_ref().zip(per_layer) {
            x = input.add_to(backend, x, embeddings)?;
        }
        match self.layer_scalar {
            Some(scalar) => backend.scale(x, scalar),
            None => Ok(x),
        }
    }
}
