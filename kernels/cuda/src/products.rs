use anyhow::Result;
use tch::{Kind, Tensor};

use crate::launch::LANES;
use crate::{Kernels, upload};

impl Kernels {
    /// Each `f32` matrix times its vector, end to end, with one upload and one launch.
    pub fn products(&self, pairs: &[(&Tensor, &[f32])]) -> Result<Tensor> {
        let (mut ends, mut segments, mut vectors) = (Vec::new(), Vec::new(), Vec::<f32>::new());
        let mut total = 0;
        for (matrix, vector) in pairs {
            let (height, width) = (matrix.size2()?.0, vector.len());
            let address = self.address(matrix, Kind::Float, &[height, width as i64])?;
            total += height as u64;
            ends.push(total);
            segments.extend([address, width as u64, vectors.len() as u64]);
            vectors.extend(*vector);
        }
        let parts: [&[u8]; 3] = [
            bytemuck::cast_slice(&ends),
            bytemuck::cast_slice(&segments),
            bytemuck::cast_slice(&vectors),
        ];
        let table = upload(&Tensor::f_from_slice(&parts.concat())?, self.device)?;
        let start = |part: usize| {
            table.data_ptr() as u64 + parts[..part].iter().map(|own| own.len() as u64).sum::<u64>()
        };
        let (out, address) = self.output(Kind::Float, &[total as i64])?;
        let words = [address, start(0), start(1), start(2), pairs.len() as u64];
        // SAFETY: the table describes the checked matrices, and warps past its end return.
        unsafe { self.launch(("products", Kind::Float), total * LANES, &words) }?;
        Ok(out)
    }
}
