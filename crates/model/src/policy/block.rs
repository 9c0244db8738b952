//! One block of `Z`, in the form that scores it fastest.

use std::sync::Arc;

use anyhow::Result;
use dyad_domain::limits::TRAINED_ACTIONS;
use dyad_kernels::{Int8Linear, Matrix, Route, dot_rows};
use tch::Tensor;

use crate::Torch;
use crate::backend::Frozen;

/// Vectors that are scored in one pass over the rows.
const VECTORS_AT_ONCE: usize = 24;

pub struct Block {
    host: Host,
    /// A copy on libtorch's device, if the networks run there.
    resident: Option<Frozen>,
    height: usize,
}

enum Host {
    Exact(Matrix),
    /// A large block's time goes into reading it, and this is a quarter of the size.
    Rounded(Int8Linear),
}

impl Block {
    /// Whatever can be trained stays exact, so that it decides as its job measured.
    pub fn new(rows: Matrix, torch: Option<Torch>) -> Result<Arc<Self>> {
        let (height, resident) = (rows.height(), torch.map(|torch| torch.keep(&rows)).transpose()?);
        let rounded = (height > TRAINED_ACTIONS).then(|| Int8Linear::of_rows(&rows).ok());
        let host = rounded.flatten().map_or(Host::Exact(rows), Host::Rounded);
        Ok(Arc::new(Self { host, resident, height }))
    }

    pub(super) fn height(&self) -> usize {
        self.height
    }

    pub(super) fn resident(&self) -> Option<&Tensor> {
        self.resident.as_deref()
    }

    pub(super) fn exact(&self) -> Option<&Matrix> {
        let Host::Exact(rows) = &self.host else { return None };
        Some(rows)
    }

    pub(super) fn bytes(&self) -> usize {
        let host = match &self.host {
            Host::Exact(rows) => size_of_val(rows.values()),
            Host::Rounded(rows) => rows.bytes(),
        };
        host + self.resident().map_or(0, |rows| rows.numel() * size_of::<f32>())
    }

    /// One for each row.
    pub(super) fn products(&self, vector: &[f32]) -> Vec<f32> {
        match &self.host {
            Host::Exact(rows) => dot_rows(rows, vector),
            Host::Rounded(rows) => rows
                .forward(&Matrix::new(vector.len(), vector.into()), Route::fastest())
                .into_values(),
        }
    }

    /// For each vector, its highest product with one of the `wanted` rows.
    pub(super) fn best_products(&self, vectors: &[Vec<f32>], wanted: &[usize]) -> Vec<f32> {
        let mut best = vec![f32::MIN; vectors.len()];
        for (best, vectors) in best.chunks_mut(VECTORS_AT_ONCE).zip(vectors.chunks(VECTORS_AT_ONCE))
        {
            let vectors = Matrix::from_rows(vectors[0].len(), vectors);
            match &self.host {
                Host::Exact(rows) => {
                    for products in wanted.iter().map(|&at| dot_rows(&vectors, rows.row(at))) {
                        best.iter_mut().zip(products).for_each(|(best, own)| *best = best.max(own));
                    }
                }
                Host::Rounded(rows) => {
                    for (best, products) in
                        best.iter_mut().zip(rows.forward(&vectors, Route::fastest()).rows())
                    {
                        *best = wanted.iter().map(|&at| products[at]).fold(*best, f32::max);
                    }
                }
            }
        }
        best
    }
}

#[cfg(test)]
mod tests {
    use dyad_kernels::normalise;
    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn a_large_block_is_rounded_and_its_cosines_barely_move() {
        let mut random = StdRng::seed_from_u64(1);
        let mut units = std::iter::repeat_with(|| {
            let mut row = Vec::from_iter((0..384).map(|_| random.random_range(-1.0..1.0)));
            normalise(&mut row);
            row
        });
        let rows = Matrix::from_rows(384, units.by_ref().take(TRAINED_ACTIONS + 1));
        let (vectors, wanted) = (Vec::from_iter(units.take(30)), [3, 77, TRAINED_ACTIONS]);
        let exact =
            Block { host: Host::Exact(rows.clone()), resident: None, height: rows.height() };
        let blocks = [Arc::new(exact), Block::new(rows, None).unwrap()];
        assert!(blocks[1].bytes() * 3 < blocks[0].bytes());
        let [exact, rounded] = blocks.map(|block| {
            [block.products(&vectors[0]), block.best_products(&vectors, &wanted)].concat()
        });
        assert!(
            exact.len() == rounded.len()
                && exact.iter().zip(rounded).all(|(a, b)| (a - b).abs() < 0.003)
        );
    }
}
