//! The libtorch back end: bf16 or fp32, on CUDA or the CPU.

use std::ops::Deref;

use anyhow::Result;
use dyad_kernels::{Activation, Heads, Matrix};
use safetensors::Dtype;
use tch::{Device, Kind, Tensor};

use super::{Backend, LayerNorm, Packing};
use crate::checkpoint::Weight;

pub(crate) struct Torch {
    device: Device,
    kind: Kind,
    /// What linear layers multiply in. Their inputs and outputs are rounded to `kind` either way.
    product_kind: Kind,
}

/// A tensor that is never written to while it is shared.
pub(crate) struct Frozen(Tensor);

#[expect(unsafe_code, reason = "tch leaves `Sync` out because a shallow clone can be written to")]
// SAFETY: libtorch allows concurrent reads, and this module writes only to tensors that it owns.
unsafe impl Sync for Frozen {}

impl From<Tensor> for Frozen {
    fn from(tensor: Tensor) -> Self {
        Self(tensor)
    }
}

impl Deref for Frozen {
    type Target = Tensor;

    fn deref(&self) -> &Tensor {
        &self.0
    }
}

impl Torch {
    pub(crate) fn new(device: Device, kind: Kind) -> Self {
        // Without bf16 instructions, libtorch multiplies in bf16 six times slower than in fp32.
        #[cfg(target_arch = "x86_64")]
        let widen = !device.is_cuda() && !is_x86_feature_detected!("avx512bf16");
        #[cfg(not(target_arch = "x86_64"))]
        let widen = false;
        Self { device, kind, product_kind: if widen { Kind::Float } else { kind } }
    }

    fn for_products(&self, tensor: Frozen) -> Result<Frozen> {
        Ok(Frozen(tensor.f_to_kind(self.product_kind)?))
    }
    fn place(&self, tensor: &Tensor) -> Result<Frozen> {
        Ok(Frozen(tensor.f_to_device(self.device)?.f_to_kind(self.kind)?))
    }

    fn indices(&self, indices: impl IntoIterator<Item = usize>) -> Result<Tensor> {
        let indices: Vec<i64> = indices.into_iter().map(|index| index as i64).collect();
        Ok(Tensor::f_from_slice(&indices)?.f_to_device(self.device)?)
    }

    /// The rows of all `weights`, one after another.
    fn stack(&self, weights: &[Weight]) -> Result<Frozen> {
        let parts = weights.iter().map(|weight| {
            let kind = match weight.dtype() {
                Dtype::BF16 => Kind::BFloat16,
                Dtype::F16 => Kind::Half,
                _ => Kind::Float,
            };
            Tensor::f_from_data_size(
                weight.bytes(),
                &[weight.height() as i64, weight.width() as i64],
                kind,
            )
        });
        self.place(&Tensor::f_cat(&parts.collect::<Result<Vec<_>, _>>()?, 0)?)
    }
}

impl Backend for Torch {
    type Rows = Frozen;
    type Vector = Frozen;
    type Linear = (Frozen, Option<Frozen>, Activation);
    /// A row holds a token's keys and then its values.
    type Past = Frozen;
    /// Added to the scores of the batch's rows against the prefixes' rows and then their own.
    type Plan = Tensor;

    fn vector(&self, weight: &Weight) -> Result<Frozen> {
        self.place(&Tensor::f_from_slice(&weight.row(0))?)
    }

    fn linear(
        &self,
        weights: &[Weight],
        biases: &[Weight],
        activation: Activation,
    ) -> Result<Self::Linear> {
        let bias: Vec<f32> = biases.iter().flat_map(|bias| bias.row(0)).collect();
        let bias = (!bias.is_empty())
            .then(|| self.for_products(self.place(&Tensor::f_from_slice(&bias)?)?));
        Ok((self.for_products(self.stack(weights)?)?, bias.transpose()?, activation))
    }

    fn plan(&self, packing: &Packing) -> Result<Tensor> {
        let cached = |prefixes: usize| packing.prefix_lengths[..prefixes].iter().sum::<usize>();
        let all_cached = cached(packing.prefix_lengths.len());
        // A row sees two spans of columns: its prefix, and its own sequence.
        let mut spans = Vec::new();
        for sequence in &packing.sequences {
            let prefix = sequence.prefix.map_or(0..0, |index| cached(index)..cached(index + 1));
            for row in sequence.rows.clone() {
                let end = if packing.causal { row + 1 } else { sequence.rows.end };
                spans.extend([
                    prefix.start,
                    prefix.end,
                    all_cached + sequence.rows.start,
                    all_cached + end,
                ]);
            }
        }
        let width = (all_cached + spans.len() / 4) as i64;
        let bounds = self.indices(spans)?.f_view([-1, 4])?.f_split(1, 1)?;
        let columns = Tensor::f_arange(width, (Kind::Int64, self.device))?;
        let outside =
            |start, end| columns.f_lt_tensor(start)?.f_logical_or(&columns.f_ge_tensor(end)?);
        let hidden =
            outside(&bounds[0], &bounds[1])?.f_logical_and(&outside(&bounds[2], &bounds[3])?)?;
        let open = Tensor::f_zeros(hidden.size(), (self.kind, self.device))?;
        Ok(open.f_masked_fill(&hidden, f64::NEG_INFINITY)?)
    }

    fn upload(&self, matrix: Matrix) -> Result<Frozen> {
        self.place(&Tensor::f_from_slice(matrix.values())?.f_view([-1, matrix.width() as i64])?)
    }

    fn download(&self, x: Frozen) -> Result<Matrix> {
        let values = x.f_to_kind(Kind::Float)?.f_to_device(Device::Cpu)?.f_reshape([-1])?;
        Ok(Matrix::new(x.size2()?.1 as usize, Vec::try_from(values)?))
    }

    fn select_rows(&self, x: &Frozen, rows: &[usize]) -> Result<Frozen> {
        Ok(Frozen(x.f_index_select(0, &self.indices(rows.iter().copied())?)?))
    }

    fn remember(&self, earlier: Option<&Frozen>, qkv: &Frozen, heads: Heads) -> Result<Frozen> {
        let own = qkv.f_narrow(1, heads.query_width() as i64, 2 * heads.key_width() as i64)?;
        let parts = Vec::from_iter(earlier.map(|earlier| &earlier.0).into_iter().chain([&own]));
        Ok(Frozen(Tensor::f_cat(&parts, 0)?))
    }

    fn bytes(&self, past: &Frozen) -> usize {
        past.numel() * self.kind.elt_size_in_bytes()
    }

    fn project(&self, x: &Frozen, (weight, bias, activation): &Self::Linear) -> Result<Frozen> {
        let y = x
            .f_to_kind(self.product_kind)?
            .f_linear(weight, bias.as_deref())?
            .f_to_kind(self.kind)?;
        Ok(Frozen(match activation {
            Activation::Identity => y,
            Activation::Gelu => y.f_gelu("none")?,
            Activation::Swiglu => {
                let halves = y.f_chunk(2, 1)?;
                halves[0].f_silu()?.f_mul(&halves[1])?
            }
        }))
    }

    fn project_onto(&self, total: Frozen, x: &Frozen, layer: &Self::Linear) -> Result<Frozen> {
        Ok(Frozen(total.f_add(&self.project(x, layer)?.0)?))
    }

    fn rms_norm(&self, x: &Frozen, gain: &Frozen, epsilon: f32) -> Result<Frozen> {
        Ok(Frozen(x.f_rms_norm(gain.size(), Some(&gain.0), f64::from(epsilon))?))
    }

    fn layer_norm(&self, x: Frozen, norm: &LayerNorm<Frozen>) -> Result<Frozen> {
        let LayerNorm { weight, bias, epsilon } = norm;
        Ok(Frozen(x.f_layer_norm(
            weight.size(),
            Some(&weight.0),
            Some(&bias.0),
            f64::from(*epsilon),
            false,
        )?))
    }

    fn rotate(&self, qkv: Frozen, angles: &Frozen, heads: Heads) -> Result<Frozen> {
        let (count, half) = ((heads.queries + heads.keys) as i64, heads.size as i64 / 2);
        let mut rotated = qkv.f_narrow(1, 0, count * 2 * half)?.f_view([-1, count, 2, half])?;
        let (x, angle) = (rotated.f_unbind(2)?, angles.f_view([-1, 1, 2, half])?.f_unbind(2)?);
        let first = x[0].f_mul(&angle[0])?.f_sub(&x[1].f_mul(&angle[1])?)?;
        let second = x[1].f_mul(&angle[0])?.f_addcmul(&x[0], &angle[1])?;
        rotated.f_copy_(&Tensor::f_stack(&[first, second], 2)?)?;
        Ok(qkv)
    }

    fn attend(
        &self,
        qkv: &Frozen,
        prefixes: &[&Frozen],
        heads: Heads,
        mask: &Tensor,
    ) -> Result<Frozen> {
        let (query_width, size) = (heads.query_width() as i64, heads.size as i64);
        let own = qkv.f_narrow(1, query_width, 2 * heads.key_width() as i64)?;
        let rows: Vec<&Tensor> = prefixes.iter().map(|prefix| &prefix.0).chain([&own]).collect();
        let by_head = |x: &Tensor| x.f_unflatten(1, [-1, size])?.f_transpose(0, 1)?.f_unsqueeze(0);
        let queries = by_head(&qkv.f_narrow(1, 0, query_width)?)?;
        let mut keys_values = by_head(&Tensor::f_cat(&rows, 0)?)?;
        if heads.queries != heads.keys {
            // The fused kernel that takes a mask needs as many key heads as query heads.
            let sharing = (heads.queries / heads.keys) as i64;
            keys_values = keys_values.f_repeat_interleave_self_int(sharing, 1, None)?;
        }
        let halves = keys_values.f_chunk(2, 1)?;
        let mixed = Tensor::f_scaled_dot_product_attention(
            &queries,
            &halves[0],
            &halves[1],
            Some(mask),
            0.0,
            false,
            None,
            false,
        )?;
        Ok(Frozen(mixed.f_transpose(1, 2)?.f_reshape([-1, query_width])?))
    }
}
