//! A linear layer with int8 weights and int8 activations.
//!
//! Language models have a few huge activations, which would take the whole int8 range and leave
//! none for the rest. So inputs and weights are cut into groups, and each group is turned by the
//! same orthogonal matrix (see `quantise`) before it is rounded. Dot products stay the same, and
//! the outliers are spread evenly.

mod product;
mod quantise;
mod routes;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use crate::Matrix;
use crate::lanes::{Floats, LANES};
use crate::shared_output::SharedOutput;
use quantise::{LARGEST_GROUP, QuantisedRows, SMALLEST_GROUP};
pub use routes::Route;

/// Panels of 16 outputs come in pairs, because the widest route works on two at once.
const PANEL_PAIR: usize = 2 * LANES;
const MULTIPLICATIONS_PER_TASK: usize = 2 * 1024 * 1024;

/// Four consecutive weights for each of 16 outputs: the operand of one dot-product instruction.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Quads([[i8; 4]; LANES]);

/// What turns one group's integer sums into floats, for 16 outputs.
#[derive(Clone, Copy, Default)]
struct GroupScales {
    /// Cancels the 128 that was added to the activations to make them unsigned.
    offsets: [i32; LANES],
    scales: Floats,
}

pub struct Int8Linear {
    inputs: usize,
    outputs: usize,
    group: usize,
    /// `[panel][input / 4]`
    weights: Vec<Quads>,
    /// `[panel][group]`
    scales: Vec<GroupScales>,
    /// `[panel]`
    bias: Vec<Floats>,
}

impl Int8Linear {
    /// Quantises a layer whose weights for one output are written by `read_row`.
    pub fn new(
        inputs: usize,
        outputs: usize,
        bias: Option<&[f32]>,
        read_row: impl Fn(usize, &mut [f32]) + Sync,
    ) -> Result<Self> {
        ensure!(
            inputs > 0 && inputs.is_multiple_of(SMALLEST_GROUP),
            "int8 needs a layer's input width to be a multiple of {SMALLEST_GROUP}, not {inputs}"
        );
        let group = (1 << inputs.trailing_zeros()).min(LARGEST_GROUP);
        let panels = outputs.next_multiple_of(PANEL_PAIR) / LANES;
        let mut weights = vec![Quads([[0; 4]; LANES]); panels * inputs / 4];
        let mut scales = vec![GroupScales::default(); panels * inputs / group];
        (weights.par_chunks_mut(inputs / 4).zip(scales.par_chunks_mut(inputs / group)))
            .enumerate()
            .for_each(|(panel, (weights, scales))| {
                let mut row = vec![0.0; inputs];
                for (lane, output) in (panel * LANES..outputs).take(LANES).enumerate() {
                    read_row(output, &mut row);
                    quantise::pack_weights(&row, lane, weights, scales);
                }
            });
        let mut padded_bias = vec![[0.0; LANES]; panels];
        if let Some(bias) = bias {
            padded_bias.as_flattened_mut()[..outputs].copy_from_slice(bias);
        }
        Ok(Self { inputs, outputs, group, weights, scales, bias: padded_bias })
    }

    /// `x * weights^T + bias`.
    ///
    /// # Panics
    /// If `x` has the wrong width, or this CPU lacks the route's instructions.
    pub fn forward(&self, x: &Matrix, route: Route) -> Matrix {
        assert_eq!(x.width(), self.inputs, "the input has the wrong width");
        let rows = QuantisedRows::new(x, self.group);
        let mut out = Matrix::zeros(x.height(), self.outputs);
        let output = SharedOutput::new(&mut out);
        let pair_cost = PANEL_PAIR * self.inputs * x.height().max(1);
        (0..self.bias.len() / 2)
            .into_par_iter()
            .with_min_len(MULTIPLICATIONS_PER_TASK.div_ceil(pair_cost))
            .for_each(|pair| {
                route.multiply(&product::Task { layer: self, rows: &rows, pair, output: &output });
            });
        out
    }
}
