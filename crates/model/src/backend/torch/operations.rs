//! The networks' operations. Between `plan` and `download`, none waits for the device.

use std::ops::Range;

use anyhow::Result;
use dyad_cuda::Kernels;
use dyad_kernels::{Activation, DeltaRule, Heads, Matrix};
use tch::{Kind, Tensor};

use super::attention::{gather, keys_values, rotate};
use super::delta::{DeltaState, delta_rule};
use super::plan::Plan;
use super::{Frozen, Torch, download};
use crate::backend::{Backend, HeadNorm, LayerNorm, Packing};
use crate::checkpoint::Weight;

pub(crate) struct Linear {
    /// A column to an output.
    weight: Frozen,
    bias: Option<Frozen>,
    activation: Activation,
}

impl Backend for Torch {
    type Rows = Frozen;
    type Vector = Frozen;
    type Table = Frozen;
    type Linear = Linear;
    /// A row holds a token's keys and then its values.
    type Past = Frozen;
    type State = DeltaState;
    type Plan = Plan;

    fn vector(&self, weight: &Weight) -> Result<Frozen> {
        self.place(&Tensor::f_from_slice(&weight.row(0))?).map(Frozen)
    }

    fn table(&self, weight: Weight) -> Result<Frozen> {
        self.stack(&[weight]).map(Frozen)
    }

    fn linear(
        &self,
        weights: &[Weight],
        biases: &[Weight],
        activation: Activation,
    ) -> Result<Linear> {
        let joined =
            |parts: &[Weight]| anyhow::Ok(self.stack(parts)?.f_to_kind(self.product_kind)?);
        let bias = Vec::from_iter(biases.iter().flat_map(|bias| bias.row(0)));
        let bias = if bias.is_empty() { None } else { Some(joined(&[bias.into()])?.f_view([-1])?) };
        Ok(Linear { weight: Frozen(joined(weights)?.f_tr()?), bias: bias.map(Frozen), activation })
    }

    fn plan(&self, packing: &Packing) -> Result<Plan> {
        Plan::new(packing, self.device)
    }

    fn download(&self, x: Frozen) -> Result<Matrix> {
        Ok(Matrix::new(x.size2()?.1 as usize, download(&x)?))
    }

    fn import(&self, x: &Tensor) -> Result<Frozen> {
        self.place(x).map(Frozen)
    }

    fn export(&self, x: Frozen) -> Result<Tensor> {
        Ok(x.f_to_kind(Kind::Float)?)
    }

    fn by_token(&self, table: &Frozen, plan: &Plan) -> Result<Frozen> {
        Ok(Frozen(table.f_index_select(0, &plan.tokens)?))
    }

    fn by_position(&self, table: &Frozen, plan: &Plan) -> Result<Frozen> {
        Ok(Frozen(table.f_index_select(0, &plan.positions)?))
    }

    fn first_rows(&self, x: &Frozen, plan: &Plan) -> Result<Frozen> {
        Ok(Frozen(x.f_index_select(0, &plan.bounds[0].f_slice(0, 0, -1, 1)?)?))
    }

    fn last_rows(&self, x: &Frozen, plan: &Plan) -> Result<Frozen> {
        Ok(Frozen(x.f_index_select(0, &plan.last_rows)?))
    }

    fn sum_rows(&self, x: &Frozen, plan: &Plan) -> Result<Frozen> {
        // Checking the bounds would wait for the device.
        let (x, bounds, unchecked) = (x.f_to_kind(Kind::Float)?, Some(&plan.bounds[0]), true);
        Ok(Frozen(Tensor::f_segment_reduce(&x, "sum", None, None, bounds, 0, unchecked, 0.0)?))
    }

    fn add(&self, x: Frozen, y: &Frozen) -> Result<Frozen> {
        Ok(Frozen(x.f_add(y)?))
    }

    fn multiply(&self, x: Frozen, y: &Frozen) -> Result<Frozen> {
        Ok(Frozen(x.f_mul(y)?))
    }

    fn scale(&self, x: Frozen, factor: f32) -> Result<Frozen> {
        Ok(Frozen(x.f_mul_scalar(f64::from(factor))?))
    }

    fn columns(&self, x: &Frozen, columns: Range<usize>) -> Result<Frozen> {
        Ok(Frozen(x.f_narrow(1, columns.start as i64, columns.len() as i64)?))
    }

    fn replace_last_queries(&self, qkv: &mut Frozen, queries: &Frozen, plan: &Plan) -> Result<()> {
        let rows = plan.last_rows.f_to_kind(Kind::Int64)?;
        _ = qkv.f_narrow(1, 0, queries.size2()?.1)?.f_index_copy_(0, &rows, queries)?;
        Ok(())
    }

    fn remember(
        &self,
        earlier: Option<&Frozen>,
        qkv: &Frozen,
        rows: Range<usize>,
        heads: Heads,
    ) -> Result<Frozen> {
        let own = keys_values(qkv, heads)?.f_narrow(0, rows.start as i64, rows.len() as i64)?;
        let parts = Vec::from_iter(earlier.map(|earlier| &earlier.0).into_iter().chain([&own]));
        Ok(Frozen(Tensor::f_cat(&parts, 0)?))
    }

    fn bytes(&self, past: &Frozen) -> usize {
        past.numel() * self.kind.elt_size_in_bytes()
    }

    fn state_bytes(&self, state: &DeltaState) -> usize {
        state.bytes()
    }

    fn project(&self, x: &Frozen, layer: &Linear) -> Result<Frozen> {
        let x = x.f_to_kind(self.product_kind)?;
        let y = match &layer.bias {
            Some(bias) => bias.f_addmm(&x, &layer.weight)?,
            None => x.f_mm(&layer.weight)?,
        };
        let y = y.f_to_kind(self.kind)?;
        Ok(Frozen(match (layer.activation, self.kernels) {
            (Activation::Identity, _) => y,
            (Activation::Gelu, _) => y.f_gelu("none")?,
            (Activation::GeluTanh, _) => y.f_gelu("tanh")?,
            (Activation::Sigmoid, _) => y.f_sigmoid()?,
            (Activation::Silu, _) => y.f_silu()?,
            (Activation::Geglu, _) => {
                let halves = y.f_chunk(2, 1)?;
                halves[0].f_gelu("tanh")?.f_mul(&halves[1])?
            }
            (Activation::Swiglu, Some(kernels)) => kernels.gate(&y)?,
            (Activation::Swiglu, None) => {
                let halves = y.f_chunk(2, 1)?;
                halves[0].f_silu()?.f_mul(&halves[1])?
            }
        }))
    }

    fn project_onto(&self, mut total: Frozen, x: &Frozen, layer: &Linear) -> Result<Frozen> {
        // A backward pass would need `total` as it was.
        let is_trained = total.requires_grad() || x.requires_grad();
        if is_trained || self.product_kind != self.kind || layer.activation != Activation::Identity
        {
            return self.add(total, &self.project(x, layer)?);
        }
        if let Some(bias) = &layer.bias {
            _ = total.0.f_add_(bias)?;
        }
        Ok(Frozen(total.0.f_addmm_(x, &layer.weight)?))
    }

    fn add_low_rank(
        &self,
        total: Frozen,
        x: &Frozen,
        rows: Range<usize>,
        [down, up]: &[Frozen; 2],
    ) -> Result<Frozen> {
        let (start, end) = (rows.start as i64, rows.end as i64);
        let change = x.f_slice(0, start, end, 1)?.f_mm(&down.f_tr()?)?.f_mm(up)?;
        let changed = total.f_slice(0, start, end, 1)?.f_add(&change)?;
        Ok(Frozen(total.f_slice_scatter(&changed, 0, start, end, 1)?))
    }

    fn rms_norm(&self, x: &Frozen, gain: &Frozen, epsilon: f32) -> Result<Frozen> {
        Ok(Frozen(match self.kernels {
            Some(kernels) => kernels.normalise(x, gain, None, epsilon.into())?,
            None => x.f_rms_norm(gain.size(), Some(&gain.0), f64::from(epsilon))?,
        }))
    }

    fn rms_norm_heads(&self, x: Frozen, norm: &HeadNorm<Frozen>) -> Result<Frozen> {
        let (size, epsilon) = (norm.size as i64, f64::from(norm.epsilon));
        let mut heads = x.f_narrow(1, 0, norm.gains.size1()?)?.f_unflatten(1, [-1, size])?;
        // A backward pass would need the heads as they were.
        let input =
            if heads.requires_grad() { heads.f_mul_scalar(1)? } else { heads.shallow_clone() };
        let normed = input.f_rms_norm([size], None::<Tensor>, epsilon)?;
        heads.f_copy_(&normed.f_mul(&norm.gains.f_view([-1, size])?)?)?;
        Ok(x)
    }

    fn layer_norm(&self, x: Frozen, norm: &LayerNorm<Frozen>) -> Result<Frozen> {
        let (gain, bias, epsilon) = (&norm.weight.0, Some(&norm.bias.0), norm.epsilon.into());
        Ok(Frozen(match self.kernels {
            Some(kernels) => kernels.normalise(&x, gain, bias, epsilon)?,
            None => x.f_layer_norm(gain.size(), Some(gain), bias, epsilon, false)?,
        }))
    }

    fn delta_rule(
        &self,
        x: &Frozen,
        rule: &DeltaRule<Frozen>,
        prefixes: &[&DeltaState],
        plan: &Plan,
        keeps: bool,
    ) -> Result<(Frozen, Vec<DeltaState>)> {
        delta_rule(x, rule, prefixes, plan, keeps)
    }

    fn rotate(&self, mut qkv: Frozen, angles: &Frozen, heads: Heads) -> Result<Frozen> {
        rotate(&mut qkv.0, angles, heads).map(|()| qkv)
    }

    fn attend(
        &self,
        qkv: &Frozen,
        prefixes: &[&Frozen],
        heads: Heads,
        plan: &Plan,
    ) -> Result<Frozen> {
        self.mix(qkv, &gather(keys_values(qkv, heads)?, prefixes, plan)?, heads, plan).map(Frozen)
    }

    fn rotate_and_attend(
        &self,
        (mut qkv, angles): (Frozen, &Frozen),
        prefixes: &[&Frozen],
        heads: Heads,
        plan: &Plan,
    ) -> Result<Frozen> {
        let Some(kernels) = self.kernels.filter(|_| prefixes.len() <= Kernels::MOST_PREFIXES)
        else {
            return self.attend(&self.rotate(qkv, angles, heads)?, prefixes, heads, plan);
        };
        let prefixes = Vec::from_iter(prefixes.iter().map(|prefix| &prefix.0));
        let gathered =
            kernels.rotate_and_gather(&mut qkv.0, angles, &prefixes, &plan.sources, heads)?;
        self.mix(&qkv, &gathered, heads, plan).map(Frozen)
    }
}
