use anyhow::{Result, ensure};
use dyad_kernels::{DeltaHeads, DeltaRule};
use tch::{Kind, Tensor};

use crate::launch::LANES;
use crate::operands::{MOST_SEQUENCES, describe, float_kind, longest};
use crate::{Kernels, Sequence};

const LARGEST_KEY: usize = 128;
/// The threads that `scan` gives each column of a memory.
const THREADS_TO_A_COLUMN: u64 = 4;

impl Kernels {
    /// Whether [`Self::delta_rule`] takes such heads.
    pub fn scans(heads: DeltaHeads) -> bool {
        let sizes = [heads.key_size, heads.value_size];
        heads.key_size <= LARGEST_KEY
            && sizes.iter().all(|size| size.is_multiple_of(DeltaHeads::SIZE_STEP))
    }

    /// See [`dyad_kernels::delta_rule`]. A state is a vector of `f32`, as `csrc/delta.cu` lays it out.
    pub fn delta_rule(
        &self,
        x: &Tensor,
        rule: DeltaRule<&Tensor>,
        sequences: &[Sequence],
    ) -> Result<Tensor> {
        let heads @ DeltaHeads { keys, values, key_size, value_size, taps } = rule.heads;
        ensure!(Self::scans(heads), "no CUDA kernel takes {heads:?}");
        let (height, kind, width) = (x.size2()?.0, float_kind(x)?, heads.channels() + 2 * values);
        // So that every row is aligned.
        let stride = width.next_multiple_of(4);
        let (_mixed, mixed) = self.output(Kind::Float, &[height, stride as i64])?;
        let (out, address) = self.output(kind, &[height, heads.value_width() as i64])?;
        let addresses = [
            address,
            mixed,
            self.address(x, kind, &[height, width as i64])?,
            self.address(rule.conv1d, kind, &[(taps * heads.channels()) as i64])?,
            self.address(rule.a_log, kind, &[values as i64])?,
            self.address(rule.dt_bias, kind, &[values as i64])?,
        ];
        let sizes = [keys, values, key_size, value_size, taps, stride].map(|size| size as u64);
        let state = [heads.state_size() as i64];
        for some in sequences.chunks(MOST_SEQUENCES) {
            let (count, rows) = (some.len() as u64, longest(some));
            let some = describe(some, height, |own, _| self.address(own, Kind::Float, &state))?;
            let epsilon = f64::from(DeltaHeads::EPSILON).to_bits();
            let words = [&addresses[..], &[count, rows], &sizes, &[epsilon], &some].concat();
            let runs = count * rows * width.div_ceil(key_size) as u64;
            let columns = count * heads.value_width() as u64;
            // SAFETY: the shapes are checked, and threads past a sequence's end or the last one return.
            unsafe {
                self.launch(("convolve", kind), runs * LANES, &words)?;
                self.launch(("scan", kind), columns * THREADS_TO_A_COLUMN, &words)?;
            }
        }
        Ok(out)
    }
}
