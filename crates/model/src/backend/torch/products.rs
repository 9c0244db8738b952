//! Segmented scoring: many vectors, each against a matrix of its own that is on the device.

use anyhow::Result;
use dyad_kernels::Matrix;
use tch::Tensor;

use super::{Frozen, Torch, download};

/// The fused kernel reads a matrix again for each vector. Past this many values, launches cost less.
const MOST_FUSED_VALUES: usize = 1 << 26;

type Pair<'a> = (&'a Tensor, &'a [f32]);

impl Torch {
    /// In `f32` whatever the networks' precision, so that an adapter decides as its job measured.
    pub(crate) fn keep(&self, rows: &Matrix) -> Result<Frozen> {
        let shape = [rows.height() as i64, rows.width() as i64];
        Ok(Frozen(Tensor::f_from_slice(rows.values())?.f_view(shape)?.f_to_device(self.device)?))
    }

    /// Each matrix times its vector, with one upload and one download.
    pub(crate) fn products(&self, pairs: &[Pair]) -> Result<Vec<Vec<f32>>> {
        let mut order = Vec::from_iter(0..pairs.len());
        order.sort_by_key(|&at| pairs[at].0.as_ptr());
        let sorted = Vec::from_iter(order.iter().map(|&at| pairs[at]));
        let read = pairs.iter().map(|(matrix, _)| matrix.numel()).sum::<usize>();
        let values = download(&match self.kernels {
            Some(kernels) if read <= MOST_FUSED_VALUES => kernels.products(&sorted)?,
            _ => self.matrix_by_matrix(&sorted)?,
        })?;
        let (mut products, mut start) = (vec![Vec::new(); pairs.len()], 0);
        for at in order {
            let height = pairs[at].0.size2()?.0 as usize;
            products[at] = values[start..][..height].into();
            start += height;
        }
        Ok(products)
    }

    /// One launch for each run of pairs with the same matrix.
    fn matrix_by_matrix(&self, pairs: &[Pair]) -> Result<Tensor> {
        let vectors = Vec::from_iter(pairs.iter().map(|(_, vector)| *vector)).concat();
        let vectors = dyad_cuda::upload(&Tensor::f_from_slice(&vectors)?, self.device)?;
        let mut start = 0;
        let products = pairs.chunk_by(|a, b| std::ptr::eq(a.0, b.0)).map(|run| {
            let length = run.iter().map(|(_, vector)| vector.len() as i64).sum();
            let own = vectors.f_narrow(0, start, length)?.f_view([run.len() as i64, -1])?;
            start += length;
            own.f_mm(&run[0].0.f_tr()?)?.f_flatten(0, 1)
        });
        Ok(Tensor::f_cat(&products.collect::<Result<Vec<_>, _>>()?, 0)?)
    }
}
