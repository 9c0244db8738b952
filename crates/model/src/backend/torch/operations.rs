//! The networks' operations. Between `plan` and `download`, none waits for the device.

use std::ops::Range;

use anyhow::Result;
use dyad_kernels::{Activation, DeltaRule, Heads, Matrix};
use tch::{Kind, Tensor};

use super::attention::rotate;
use super::delta::DeltaState;
use super::linear::Linear;
use super::past::Past;
use super::plan::Plan;
use super::{Frozen, Torch, download};
use crate::backend::{Backend, HeadNorm, LayerNorm, Packing};
use crate::checkpoint::Weight;

impl Backend for Torch {
    type Rows = Frozen;
    type Vector = Frozen;
    type Table = Frozen;
    type Linear = Linear;
    type Past = Past;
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
        Linear::new(self, weights, biases, activation)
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
        qkv: &Frozen,
        prefixes: &[&Past],
        heads: Heads,
        plan: &Plan,
    ) -> Result<Vec<Past>> {
        self.lengthen(qkv, prefixes, heads, plan)
    }

    fn bytes(&self, past: &Past) -> usize {
        past.store().numel() * self.kind.elt_size_in_bytes()
    }

    fn state_bytes(&self, state: &DeltaState) -> usize {
        state.bytes()
    }

    fn project(&self, x: &Frozen, layer: &Linear) -> Result<Frozen> {
        layer.apply(self, x, None).map(Frozen)
    }

    fn project_onto(&self, total: Frozen, x: &Frozen, layer: &Linear) -> Result<Frozen> {
        layer.apply(self, x, Some(total.0)).map(Frozen)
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

    fn rms_norm_heads(&self, mut x: Frozen, norm: &HeadNorm<Frozen>) -> Result<Frozen> {
        let (size, epsilon) = (norm.size as i64, f64::from(norm.epsilon));
        if let Some(kernels) = self.kernels {
            return kernels.normalise_heads(&mut x.0, &norm.gains, size, epsilon).map(|()| x);
        }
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
        self.recur(x, rule, prefixes, plan, keeps)
    }

    fn rotate(&self, mut qkv: Frozen, angles: &Frozen, heads: Heads) -> Result<Frozen> {
        match self.kernels {
            Some(kernels) => kernels.rotate(&mut qkv.0, angles, heads)?,
            None => rotate(&mut qkv.0, angles, heads)?,
        }
        Ok(qkv)
    }

    fn attend(
        &self,
        qkv: &Frozen,
        prefixes: &[&Past],
        heads: Heads,
        plan: &Plan,
    ) -> Result<Frozen> {
        self.mix(qkv, prefixes, heads, plan).map(Frozen)
    }
}
