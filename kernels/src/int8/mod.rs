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

use crate::lanes::{Floats, LANES};
use crate::shared::Shared;
use crate::tasks::items_per_task;
use crate::{Activation, Matrix};
use quantise::{LARGEST_GROUP, QuantisedRows, SMALLEST_GROUP};
pub use routes::Route;

/// Panels of 16 outputs come in pairs, because the widest route works on two at once.
const PANEL_PAIR: usize = 2 * LANES;
/// Every task reads all of these, so they have to stay in the cache.
const ROWS_AT_ONCE: usize = 288;

/// Four consecutive weights for each of 16 outputs: the operand of one dot-product instruction.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Quads([[i8; 4]; LANES]);

/// What turns one group's integer sums into floats, for 16 outputs.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct GroupScales {
    /// Cancels the 128 that was added to the activations to make them unsigned.
    offsets: [i32; LANES],
    scales: Floats,
}

pub struct Int8Linear {
    inputs: usize,
    /// After the activation.
    outputs: usize,
    activation: Activation,
    group: usize,
    /// `[panel][input / 4]`
    weights: Vec<Quads>,
    /// `[panel][group]`
    scales: Vec<GroupScales>,
    /// `[panel]`
    bias: Vec<Floats>,
}

impl Int8Linear {
    /// Quantises a layer whose `height` rows of weights are written by `read_row`.
    pub fn new(
        [height, inputs]: [usize; 2],
        bias: Option<&[f32]>,
        activation: Activation,
        read_row: impl Fn(usize, &mut [f32]) + Sync,
    ) -> Result<Self> {
        ensure!(
            inputs > 0 && inputs.is_multiple_of(SMALLEST_GROUP),
            "int8 needs a layer's input width to be a multiple of {SMALLEST_GROUP}, not {inputs}"
        );
        let group = (1 << inputs.trailing_zeros()).min(LARGEST_GROUP);
        let gated = activation.is_gated();
        let outputs = if gated { height / 2 } else { height };
        let panels = 2 * outputs.div_ceil(if gated { LANES } else { PANEL_PAIR });
        // A pair has the gates and the ups of the same outputs.
        let rows_of = |panel: usize| {
            let (first, offset) =
                if gated { (panel / 2 * LANES, panel % 2 * outputs) } else { (panel * LANES, 0) };
            (first..outputs).take(LANES).map(move |output| output + offset).enumerate()
        };
        let mut weights = vec![Quads([[0; 4]; LANES]); panels * inputs / 4];
        let mut scales = vec![GroupScales::default(); panels * inputs / group];
        let mut padded_bias = vec![[0.0; LANES]; panels];
        (
            weights.par_chunks_mut(inputs / 4),
            scales.par_chunks_mut(inputs / group),
            &mut padded_bias,
        )
            .into_par_iter()
            .enumerate()
            .for_each(|(panel, (weights, scales, padded_bias))| {
                let mut row = vec![0.0; inputs];
                for (lane, index) in rows_of(panel) {
                    read_row(index, &mut row);
                    quantise::pack_weights(&row, lane, weights, scales);
                    padded_bias[lane] = bias.map_or(0.0, |bias| bias[index]);
                }
            });
        Ok(Self { inputs, outputs, activation, group, weights, scales, bias: padded_bias })
    }

    /// A layer that gives the products with the rows of `matrix`.
    pub fn of_rows(matrix: &Matrix) -> Result<Self> {
        let read_row = |index, row: &mut [f32]| row.copy_from_slice(matrix.row(index));
        Self::new([matrix.height(), matrix.width()], None, Activation::Identity, read_row)
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.weights[..]) + size_of_val(&self.scales[..])
    }

    /// `activation(x * weights^T + bias)`.
    ///
    /// # Panics
    /// If `x` has the wrong width, or this CPU lacks the route's instructions.
    pub fn forward(&self, x: &Matrix, route: Route) -> Matrix {
        let fill = |output: &Shared<f32>| self.multiply(x, route, output, false);
        #[expect(unsafe_code, reason = "leaves the output unzeroed")]
        // SAFETY: the pairs' columns are all of them, and a task that does not add reads nothing.
        Matrix::new(self.outputs, unsafe { Shared::filled(x.height() * self.outputs, fill) })
    }

    /// Adds the result of [`Self::forward`] to `total`.
    pub fn add_to(&self, total: &mut Matrix, x: &Matrix, route: Route) {
        assert_eq!([total.height(), total.width()], [x.height(), self.outputs]);
        self.multiply(x, route, &Shared::new(total.values_mut()), true);
    }

    fn multiply(&self, x: &Matrix, route: Route, output: &Shared<f32>, adds: bool) {
        assert_eq!(x.width(), self.inputs, "the input has the wrong width");
        let (height, passes) = (x.height(), x.height().div_ceil(ROWS_AT_ONCE));
        for pass in 0..passes {
            let range = pass * height / passes..(pass + 1) * height / passes;
            let least = items_per_task(PANEL_PAIR * self.inputs * range.len());
            let rows = &QuantisedRows::new(x, range, self.group);
            (0..self.bias.len() / 2).into_par_iter().with_min_len(least).for_each(|pair| {
                route.multiply(&product::Task { layer: self, rows, pair, output, adds });
            });
        }
    }
}
