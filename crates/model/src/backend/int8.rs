//! The CPU's back end: int8 linear layers and `f32` for the rest, on Dyad's own kernels.

use std::ops::Range;

use anyhow::Result;
use dyad_kernels::{
    self as kernels, Activation, DeltaRule, DeltaState, Heads, Int8Linear, KeysValues, Matrix,
    Route,
};
use tch::Tensor;

use super::{Backend, HeadNorm, LayerNorm, Packing};
use crate::checkpoint::Weight;
use crate::{to_matrix, to_tensor};

pub(crate) struct Int8(pub(crate) Route);

impl Backend for Int8 {
    type Rows = Matrix;
    type Vector = Vec<f32>;
    type Table = Weight;
    type Linear = Int8Linear;
    type Past = KeysValues;
    type State = DeltaState;
    type Plan = Packing;

    fn vector(&self, weight: &Weight) -> Result<Vec<f32>> {
        Ok(weight.row(0))
    }

    fn table(&self, weight: Weight) -> Result<Weight> {
        Ok(weight)
    }

    fn linear(
        &self,
        weights: &[Weight],
        biases: &[Weight],
        activation: Activation,
    ) -> Result<Int8Linear> {
        let rows: Vec<_> = weights
            .iter()
            .flat_map(|weight| (0..weight.height()).map(move |row| (weight, row)))
            .collect();
        let bias: Vec<f32> = biases.iter().flat_map(|bias| bias.row(0)).collect();
        let bias = (!bias.is_empty()).then_some(bias.as_slice());
        Int8Linear::new([rows.len(), weights[0].width()], bias, activation, |output, values| {
            let (weight, row) = rows[output];
            weight.read_row(row, values);
        })
    }

    fn plan(&self, packing: &Packing) -> Result<Packing> {
        Ok(packing.clone())
    }

    fn download(&self, x: Matrix) -> Result<Matrix> {
        Ok(x)
    }

    fn import(&self, x: &Tensor) -> Result<Matrix> {
        Ok(to_matrix(x))
    }

    fn export(&self, x: Matrix) -> Result<Tensor> {
        Ok(to_tensor(&x))
    }

    fn by_token(&self, table: &Weight, plan: &Packing) -> Result<Matrix> {
        let rows = plan.tokens.iter().map(|&token| table.row(token as usize));
        Ok(Matrix::from_rows(table.width(), rows))
    }

    fn by_position(&self, table: &Weight, plan: &Packing) -> Result<Matrix> {
        let mut rows = Matrix::zeros(plan.tokens.len(), table.width());
        rows.rows_mut().zip(plan.positions()).for_each(|(row, at)| table.read_row(at, row));
        Ok(rows)
    }

    fn first_rows(&self, x: &Matrix, plan: &Packing) -> Result<Matrix> {
        Ok(Matrix::from_rows(x.width(), plan.sequences.iter().map(|own| x.row(own.rows.start))))
    }

    fn last_rows(&self, x: &Matrix, plan: &Packing) -> Result<Matrix> {
        Ok(Matrix::from_rows(x.width(), plan.last_rows().map(|row| x.row(row))))
    }

    fn sum_rows(&self, x: &Matrix, plan: &Packing) -> Result<Matrix> {
        let mut sums = Matrix::zeros(plan.sequences.len(), x.width());
        for (sum, sequence) in sums.rows_mut().zip(&plan.sequences) {
            sequence.rows.clone().for_each(|row| kernels::add_scaled(sum, x.row(row), 1.0));
        }
        Ok(sums)
    }

    fn add(&self, mut x: Matrix, y: &Matrix) -> Result<Matrix> {
        kernels::add_scaled(x.values_mut(), y.values(), 1.0);
        Ok(x)
    }

    fn multiply(&self, mut x: Matrix, y: &Matrix) -> Result<Matrix> {
        kernels::multiply(x.values_mut(), y.values());
        Ok(x)
    }

    fn scale(&self, mut x: Matrix, factor: f32) -> Result<Matrix> {
        x.values_mut().iter_mut().for_each(|value| *value *= factor);
        Ok(x)
    }

    fn columns(&self, x: &Matrix, columns: Range<usize>) -> Result<Matrix> {
        Ok(Matrix::from_rows(columns.len(), x.rows().map(|row| &row[columns.clone()])))
    }

    fn replace_last_queries(
        &self,
        qkv: &mut Matrix,
        queries: &Matrix,
        plan: &Packing,
    ) -> Result<()> {
        let width = qkv.width();
        for (row, own) in plan.last_rows().zip(queries.rows()) {
            qkv.values_mut()[row * width..][..own.len()].copy_from_slice(own);
        }
        Ok(())
    }

    fn remember(
        &self,
        qkv: &Matrix,
        prefixes: &[&KeysValues],
        heads: Heads,
        plan: &Packing,
    ) -> Result<Vec<KeysValues>> {
        let empty = KeysValues::default();
        let joined = plan.sequences.iter().map(|own| {
            own.prefix.map_or(&empty, |at| prefixes[at]).followed_by(qkv, own.rows.clone(), heads)
        });
        Ok(joined.collect())
    }

    fn bytes(&self, past: &KeysValues) -> usize {
        past.bytes()
    }

    fn state_bytes(&self, state: &DeltaState) -> usize {
        state.bytes()
    }

    fn project(&self, x: &Matrix, layer: &Int8Linear) -> Result<Matrix> {
        Ok(layer.forward(x, self.0))
    }

    fn project_onto(&self, mut total: Matrix, x: &Matrix, layer: &Int8Linear) -> Result<Matrix> {
        layer.add_to(&mut total, x, self.0);
        Ok(total)
    }

    fn add_low_rank(
        &self,
        mut total: Matrix,
        x: &Matrix,
        rows: Range<usize>,
        [down, up]: &[Matrix; 2],
    ) -> Result<Matrix> {
        for (total, row) in total.rows_mut().skip(rows.start).zip(rows) {
            for (down, up) in down.rows().zip(up.rows()) {
                kernels::add_scaled(total, up, kernels::dot(down, x.row(row)));
            }
        }
        Ok(total)
    }

    fn rms_norm(&self, x: &Matrix, gain: &Vec<f32>, epsilon: f32) -> Result<Matrix> {
        Ok(kernels::rms_norm(x, gain, epsilon))
    }

    fn rms_norm_heads(&self, mut x: Matrix, norm: &HeadNorm<Vec<f32>>) -> Result<Matrix> {
        kernels::rms_norm_heads(&mut x, &norm.gains, norm.size, norm.epsilon);
        Ok(x)
    }

    fn layer_norm(&self, mut x: Matrix, norm: &LayerNorm<Vec<f32>>) -> Result<Matrix> {
        kernels::layer_norm(&mut x, &norm.weight, &norm.bias, norm.epsilon);
        Ok(x)
    }

    fn delta_rule(
        &self,
        x: &Matrix,
        rule: &DeltaRule<Vec<f32>>,
        prefixes: &[&DeltaState],
        plan: &Packing,
        keeps: bool,
    ) -> Result<(Matrix, Vec<DeltaState>)> {
        Ok(kernels::delta_rule(x, rule, &plan.sequences, prefixes, keeps))
    }

    fn rotate(&self, mut qkv: Matrix, angles: &Matrix, heads: Heads) -> Result<Matrix> {
        kernels::rotate(&mut qkv, angles, heads);
        Ok(qkv)
    }

    fn attend(
        &self,
        qkv: &Matrix,
        prefixes: &[&KeysValues],
        heads: Heads,
        plan: &Packing,
    ) -> Result<Matrix> {
        Ok(kernels::attend(qkv, &plan.sequences, prefixes, heads, plan.causal))
    }
}
