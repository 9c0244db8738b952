//! The trainable front of the action encoder, as parameters that start at zero.

use dyad_kernels::Matrix;
use dyad_model::Pooling;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tch::Tensor;

use super::Place;

/// The prior's standard deviations.
const QUERY_FREEDOM: f64 = 0.1;
const UPDATE_FREEDOM: f64 = 0.02;
const UPDATED_LAYERS: usize = 2;
const RANK: i64 = 4;

/// Of the pooling query, and the factors of the backbone's updates.
pub(super) fn shapes(width: i64, low_rank: bool) -> Vec<[i64; 2]> {
    let layers = if low_rank { UPDATED_LAYERS } else { 0 };
    [vec![[1, width]], [[width, RANK], [RANK, 3 * width]].repeat(layers)].concat()
}

pub(super) fn size(shapes: &[[i64; 2]]) -> i64 {
    shapes.iter().map(|[height, width]| height * width).sum()
}

pub(super) fn split(parameters: &Tensor, shapes: &[[i64; 2]]) -> Vec<Tensor> {
    let sizes = Vec::from_iter(shapes.iter().map(|[height, width]| height * width));
    let parts = parameters.split_with_sizes(sizes, 0);
    parts.iter().zip(shapes).map(|(part, shape)| part.view(*shape)).collect()
}

/// `parts` have the [`shapes`], and say how it differs from `before`.
pub(super) fn pooling(
    place: Place,
    parts: &[Tensor],
    before: Option<&Pooling<Matrix>>,
) -> Pooling<Tensor> {
    let nothing = || Pooling { query: parts[0].zeros_like(), mlp: None, low_rank: Vec::new() };
    let mut pooling = before.map_or_else(nothing, |before| before.map(|own| place.matrix(own)));
    pooling.query = &pooling.query + &parts[0] * QUERY_FREEDOM;
    let mut seeded = StdRng::seed_from_u64(0);
    for (layer, factors) in parts[1..].chunks(2).enumerate() {
        if layer == pooling.low_rank.len() {
            // Were both factors to start at zero, neither would get a gradient.
            let start = (0..factors[0].numel()).map(|_| seeded.random_range(-0.1..0.1f32));
            pooling
                .low_rank
                .push([place.values(start).view_as(&factors[0]), factors[1].zeros_like()]);
        }
        for (factor, change) in pooling.low_rank[layer].iter_mut().zip(factors) {
            *factor = &*factor + change * UPDATE_FREEDOM;
        }
    }
    pooling
}
