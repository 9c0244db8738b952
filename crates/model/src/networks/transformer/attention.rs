//! Softmax attention, with each family's additions.

use anyhow::{Context, Result, ensure};
use dyad_kernels::Activation::{Identity, Sigmoid};
use dyad_kernels::Heads;

use super::config::{Family, LayerType};
use super::loader::Loader;
use super::pass::{Memory, Pass};
use super::rotary::Rotation;
use crate::backend::{Backend, HeadNorm};
use crate::checkpoint::Weight;

/// Whose keys and values a layer attends to.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Own,
    /// Its own, which later layers attend to as well.
    Lent,
    /// An earlier layer's. Such a layer only ever gets each sequence's last row.
    Borrowed(usize),
}

pub(super) struct Attention<B: Backend> {
    heads: Heads,
    source: Source,
    /// Which of the model's tables of angles it uses.
    rotation: usize,
    /// Gives only the queries where the rest is borrowed.
    qkv_proj: B::Linear,
    qkv_norm: Option<HeadNorm<B::Vector>>,
    /// Multiplies the output. The checkpoint has it in `q_proj`, after each head's queries.
    gate: Option<B::Linear>,
    pub(super) o_proj: B::Linear,
}

impl<B: Backend> Attention<B> {
    /// Adds its rotation to `rotations`, unless an earlier layer has the same.
    pub(super) fn load(
        loader: &Loader<B>,
        layer: usize,
        rotations: &mut Vec<Rotation>,
    ) -> Result<Self> {
        let Loader { backend, config, family, .. } = *loader;
        let (hidden, heads) = (config.hidden_size, config.heads(layer)?);
        let Heads { queries, keys, size, .. } = heads;
        let rotation = config.rope(family, layer)?.rotation(size)?;
        let source = Source::of(loader, layer)?;
        // A key's or a query's rows as the rotation needs them, where heads are `stride` apart.
        let ordered = |weight: &Weight, stride: usize| {
            let starts = (0..weight.height()).step_by(stride);
            match stride == size && rotation.order.is_sorted() {
                true => weight.clone(),
                false => weight.select(
                    starts.flat_map(|start| rotation.order.iter().map(move |at| start + at)),
                ),
            }
        };
        let gain = |module| {
            let gain = loader.gain(module, size)?;
            anyhow::Ok(Vec::from_iter(rotation.order.iter().map(|&at| gain[at])))
        };

        let stride = if family == Family::Qwen35 { 2 * size } else { size };
        let q_proj = loader.weight("q_proj", &[queries * stride, hidden])?;
        let gate = (stride > size).then(|| {
            let rows = (0..queries * stride).filter(|row| row % stride >= size);
            backend.linear(&[q_proj.select(rows)], &[], Sigmoid)
        });
        let (mut weights, mut biases, mut gains) = (vec![ordered(&q_proj, stride)], vec![], vec![]);
        let is_normed = !matches!(family, Family::Llama | Family::Qwen2);
        if is_normed {
            // Gemma does not divide its scores by the root of the size, and the back ends do.
            let scale = if family == Family::Gemma4 { (size as f32).sqrt() } else { 1.0 };
            gains.extend(gain("q_norm")?.repeat(queries).iter().map(|gain| gain * scale));
        }
        if !matches!(source, Source::Borrowed(_)) {
            let alike =
                config.attention_k_eq_v && config.layer_type(layer) == LayerType::FullAttention;
            let [k_proj, v_proj] = ["k_proj", if alike { "k_proj" } else { "v_proj" }]
                .map(|module| loader.weight(module, &[keys * size, hidden]));
            weights.extend([ordered(&k_proj?, size), v_proj?]);
            if is_normed {
                gains.extend(gain("k_norm")?.repeat(keys));
            }
            if family == Family::Gemma4 {
                gains.extend(vec![1.0; keys * size]);
            }
        }
        if family == Family::Qwen2 {
            ensure!(rotation.order.is_sorted(), "`partial_rotary_factor` is not supported here");
            for (module, count) in [("q_proj", queries), ("k_proj", keys), ("v_proj", keys)] {
                biases.push(loader.tensor(&format!("{module}.bias"), &[count * size])?);
            }
        }
        Ok(Self {
            heads,
            source,
            qkv_proj: backend.linear(&weights, &biases, Identity)?,
            qkv_norm: is_normed.then(|| loader.head_norm(gains, size)).transpose()?,
            gate: gate.transpose()?,
            o_proj: loader.linear("o_proj", [hidden, queries * size], Identity)?,
            rotation: rotations.iter().position(|known| *known == rotation).unwrap_or_else(|| {
                rotations.push(rotation);
                rotations.len() - 1
            }),
        })
    }

    /// All but `o_proj`.
    pub(super) fn mix(&self, x: &B::Rows, layer: usize, pass: &mut Pass<B>) -> Result<B::Rows> {
        let (backend, heads) = (pass.backend, self.heads);
        let mut qkv = backend.project(x, &self.qkv_proj)?;
        if let Some(norm) = &self.qkv_norm {
            qkv = backend.rms_norm_heads(qkv, norm)?;
        }
        let owner = if let Source::Borrowed(lender) = self.source { lender } else { layer };
        let (past, angles) =
            (pass.before(owner, Memory::keys_values)?, &pass.angles[self.rotation]);
        let mixed = match self.source {
            Source::Own | Source::Lent => {
                let qkv = backend.rotate(qkv, angles, heads)?;
                if let Some(kept) = &mut pass.kept {
                    let longer = backend.remember(&qkv, &past, heads, &pass.plan)?;
                    kept.iter_mut()
                        .zip(longer)
                        .for_each(|(kept, own)| kept.push(Memory::KeysValues(own)));
                }
                let mixed = backend.attend(&qkv, &past, heads, &pass.plan)?;
                if self.source == Source::Lent {
                    pass.lent.insert(layer, qkv);
                }
                mixed
            }
            Source::Borrowed(lender) => {
                let angles = backend.last_rows(angles, &pass.plan)?;
                let queries = backend.rotate(qkv, &angles, Heads { keys: 0, ..heads })?;
                let lent = pass.lent.get_mut(&lender).context("a layer lent nothing")?;
                backend.replace_last_queries(lent, &queries, &pass.plan)?;
                backend.last_rows(&backend.attend(lent, &past, heads, &pass.plan)?, &pass.plan)?
            }
        };
        match &self.gate {
            Some(gate) => backend.multiply(mixed, &backend.project(x, gate)?),
            None => Ok(mixed),
        }
    }
}

impl Source {
    fn of<B>(Loader { config, .. }: &Loader<B>, layer: usize) -> Result<Self> {
        let mut borrowers = config.owning_layers()..config.num_hidden_layers;
        if !borrowers.contains(&layer) {
            let is_lent = borrowers.any(|later| config.lender(later) == Some(layer));
            return Ok(if is_lent { Self::Lent } else { Self::Own });
        }
        let lender =
            config.lender(layer).context("`num_kv_shared_layers` leaves a layer no keys")?;
        ensure!(
            config.heads(lender)? == config.heads(layer)?,
            "layers {lender} and {layer} share their keys, but have different heads"
        );
        Ok(Self::Borrowed(lender))
    }
}
