use anyhow::Result;
use dyad_kernels::Activation;
use tch::{Kind, Tensor};

use crate::Kernels;
use crate::launch::THREADS;
use crate::operands::{float_kind, packs};

/// How many a block takes.
const TOKENS: u64 = 32;

pub struct Layer<'a> {
    /// A row to an output.
    pub weight: &'a Tensor,
    pub bias: Option<&'a Tensor>,
    pub activation: Activation,
}

impl Kernels {
    /// Whether [`Self::project`] takes `x`, and is then quicker than cuBLAS.
    pub fn projects(x: &Tensor) -> bool {
        x.kind() == Kind::BFloat16
            && x.size2()
                .is_ok_and(|(height, width)| height as u64 <= 2 * TOKENS && packs(width).is_ok())
    }

    /// The layer's outputs, added to `total` if there is one.
    pub fn project(&self, x: &Tensor, layer: Layer, total: Option<Tensor>) -> Result<Tensor> {
        let ((height, inputs), rows, kind) = (x.size2()?, layer.weight.size2()?.0, Kind::BFloat16);
        let outputs = if layer.activation.is_gated() { rows / 2 } else { rows };
        let adds = total.is_some();
        let out =
            total.map_or_else(|| Tensor::f_empty([height, outputs], (kind, self.device)), Ok)?;
        let words = [
            self.address(&out, kind, &[height, outputs])?,
            self.address(x, kind, &[height, inputs])?,
            self.address(layer.weight, kind, &[rows, inputs])?,
            layer.bias.map_or(Ok(0), |bias| self.address(bias, kind, &[rows]))?,
            height as u64,
            packs(inputs)?,
            outputs as u64,
            adds.into(),
            layer.activation as u64,
        ];
        let (tiles, batches) = ((rows as u64).div_ceil(16), (height as u64).div_ceil(TOKENS));
        // Two tiles to a block read `x` half as often, which pays if no multiprocessor is left idle.
        let (kernel, blocks) = match tiles * batches >= 2 * self.multiprocessors {
            true => ("project_2", tiles.div_ceil(2)),
            false => ("project_1", tiles),
        };
        // SAFETY: the shapes are checked, and a block stays within the rows and the outputs.
        unsafe { self.launch((kernel, kind), blocks * batches * THREADS, &words) }.map(|()| out)
    }

    /// A gated activation of the two halves of each row.
    pub fn gate(&self, gate_up: &Tensor, activation: Activation) -> Result<Tensor> {
        let ((height, both), kind) = (gate_up.size2()?, float_kind(gate_up)?);
        let (out, address) = self.output(kind, &[height, both / 2])?;
        let input = self.address(gate_up, kind, &[height, both / 2 * 2])?;
        let words = [address, input, height as u64, packs(both / 2)?, activation as u64];
        // SAFETY: the shapes are checked, and threads past the last row return.
        unsafe { self.launch(("gate", kind), words[2] * words[3], &words) }.map(|()| out)
    }
}
