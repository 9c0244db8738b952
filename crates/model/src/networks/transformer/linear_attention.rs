//! Qwen3.5's gated delta network.

use anyhow::Result;
use dyad_kernels::Activation::{Identity, Silu};
use dyad_kernels::DeltaRule;

use super::loader::Loader;
use super::pass::{Memory, Pass};
use crate::backend::{Backend, HeadNorm};

pub(super) struct LinearAttention<B: Backend> {
    in_proj_qkv_b_a: B::Linear,
    rule: DeltaRule<B::Vector>,
    norm: HeadNorm<B::Vector>,
    in_proj_z: B::Linear,
    pub(super) out_proj: B::Linear,
}

impl<B: Backend> LinearAttention<B> {
    pub(super) fn load(loader: &Loader<B>) -> Result<Self> {
        let (backend, hidden) = (loader.backend, loader.config.hidden_size);
        let heads = loader.config.delta_heads()?;
        let (channels, width) = (heads.channels(), heads.value_width());
        let inputs = [
            loader.weight("in_proj_qkv", &[channels, hidden])?,
            loader.weight("in_proj_b", &[heads.values, hidden])?,
            loader.weight("in_proj_a", &[heads.values, hidden])?,
        ];
        let conv1d = loader.weight("conv1d", &[channels, 1, heads.taps])?;
        let by_channel = Vec::from_iter((0..channels).map(|channel| conv1d.row(channel)));
        let by_tap = (0..heads.taps).flat_map(|tap| by_channel.iter().map(move |own| own[tap]));
        let by_head = |name| backend.vector(&loader.tensor(name, &[heads.values])?);
        // Unlike the family's other gains, this one is saved as it is.
        let gain = loader.weight("norm", &[heads.value_size])?.row(0);
        Ok(Self {
            in_proj_qkv_b_a: backend.linear(&inputs, &[], Identity)?,
            rule: DeltaRule {
                heads,
                conv1d: backend.vector(&Vec::from_iter(by_tap).into())?,
                a_log: by_head("A_log")?,
                dt_bias: by_head("dt_bias")?,
            },
            norm: loader.head_norm(gain.repeat(heads.values), heads.value_size)?,
            in_proj_z: loader.linear("in_proj_z", [width, hidden], Silu)?,
            out_proj: loader.linear("out_proj", [hidden, width], Identity)?,
        })
    }

    /// All but `out_proj`.
    pub(super) fn mix(&self, x: &B::Rows, layer: usize, pass: &mut Pass<B>) -> Result<B::Rows> {
        let (backend, before) = (pass.backend, pass.before(layer, Memory::state)?);
        let inputs = backend.project(x, &self.in_proj_qkv_b_a)?;
        let (read, states) =
            backend.delta_rule(&inputs, &self.rule, &before, &pass.plan, pass.kept.is_some())?;
        for (kept, state) in pass.kept.iter_mut().flatten().zip(states) {
            kept.push(Memory::State(state));
        }
        let gate = backend.project(x, &self.in_proj_z)?;
        backend.multiply(backend.rms_norm_heads(read, &self.norm)?, &gate)
    }
}
