use anyhow::{Result, ensure};
use dyad_kernels::Heads;
use tch::Tensor;

use crate::Kernels;
use crate::launch::{LANES, THREADS};
use crate::operands::{float_kind, packs};

impl Kernels {
    /// Layer normalisation of each row, or without `bias`, RMS normalisation.
    pub fn normalise(
        &self,
        x: &Tensor,
        gain: &Tensor,
        bias: Option<&Tensor>,
        epsilon: f64,
    ) -> Result<Tensor> {
        let ((height, width), kind) = (x.size2()?, float_kind(x)?);
        let (out, address) = self.output(kind, &[height, width])?;
        let words = [
            address,
            self.address(x, kind, &[height, width])?,
            self.address(gain, kind, &[width])?,
            bias.map_or(Ok(0), |bias| self.address(bias, kind, &[width]))?,
            packs(width)?,
            epsilon.to_bits(),
        ];
        // SAFETY: there is a block for each row, and every tensor is as wide as the kernel is told.
        unsafe { self.launch(("normalise", kind), height as u64 * THREADS, &words) }.map(|()| out)
    }

    /// In place. See [`dyad_kernels::rms_norm_heads`].
    pub fn normalise_heads(
        &self,
        x: &mut Tensor,
        gains: &Tensor,
        size: i64,
        epsilon: f64,
    ) -> Result<()> {
        let (kind, heads) = (float_kind(x)?, gains.size1()? / size);
        let gains = self.address(gains, kind, &[heads * size])?;
        let (words, tasks) = self.heads(x, gains, [heads, size], epsilon)?;
        // SAFETY: the shapes are checked, and warps past the last row return.
        unsafe { self.launch(("normalise_heads", kind), tasks * LANES, &words) }
    }

    /// In place. See [`dyad_kernels::rotate`].
    pub fn rotate(&self, qkv: &mut Tensor, angles: &Tensor, heads: Heads) -> Result<()> {
        let (kind, size) = (float_kind(qkv)?, heads.size as i64);
        let angles = self.address(angles, kind, &[qkv.size2()?.0, size])?;
        let (words, tasks) =
            self.heads(qkv, angles, [(heads.queries + heads.keys) as i64, size], 0.0)?;
        // SAFETY: the shapes are checked, and threads past the last row return.
        unsafe { self.launch(("rotate", kind), tasks * packs(size / 2)?, &words) }
    }

    /// The source's `Heads`, and how many there are in all the rows.
    fn heads(
        &self,
        x: &Tensor,
        factors: u64,
        [heads, size]: [i64; 2],
        epsilon: f64,
    ) -> Result<([u64; 7], u64)> {
        let (height, width) = x.size2()?;
        ensure!(heads * size <= width, "the heads are wider than their rows");
        let x = self.address(x, float_kind(x)?, &[height, width])?;
        let words = [
            x,
            factors,
            height as u64,
            packs(width)?,
            heads as u64,
            packs(size)?,
            epsilon.to_bits(),
        ];
        Ok((words, (height * heads) as u64))
    }
}
