//! Fits the few numbers that turn held-out scores into honest probabilities.

use anyhow::Result;
use dyad_model::{minimise_watched, to_values};
use tch::Tensor;

use super::loss::Targets;

/// Rewards are first believed to be about 0 and 1. In logits, this far from even, and this surely.
const END_PRIOR: f64 = 4.0;
const END_FREEDOM: f64 = 2.0;

pub(super) struct Weights {
    /// One for each matrix of scores.
    pub(super) scales: Vec<f32>,
    /// What a wrong action earns on average, and the right one.
    pub(super) ends: [f64; 2],
    pub(super) loss: f64,
}

/// Each matrix of scores comes with the weight that it is expected to need. Actions that are ruled
/// out must be so in the scores.
pub(super) fn calibrate(blocks: &[(Tensor, f64)], targets: &Targets) -> Result<Weights> {
    let ends = |parameters: &Tensor| {
        let wrong = (parameters.get(0) * END_FREEDOM - END_PRIOR).sigmoid();
        let rise = (parameters.get(1) * END_FREEDOM + END_PRIOR).sigmoid();
        [wrong.shallow_clone(), &wrong + (-&wrong + 1) * rise]
    };
    let expected = targets.place.values(blocks.iter().map(|block| block.1 as f32));
    let scales =
        |parameters: &Tensor| parameters.narrow(0, 2, blocks.len() as i64).exp() * &expected;
    let zero = targets.place.values([0.0]).squeeze();
    let loss = |parameters: &Tensor| {
        let weighted = blocks.iter().zip(scales(parameters).unbind(0));
        let logits =
            weighted.fold(zero.shallow_clone(), |sum, ((scores, _), scale)| sum + scores * scale);
        Ok(targets.likelihood(&logits, ends(parameters)))
    };
    let size = (2 + blocks.len() as i64, targets.place.0);
    let (parameters, losses) = minimise_watched(size, loss, |_| Ok(()))?;
    Ok(Weights {
        scales: to_values(&scales(&parameters)),
        ends: ends(&parameters).map(|end| end.double_value(&[])),
        loss: losses[losses.len() - 1],
    })
}
