//! Weighs a long state's passages by how much they resemble an action.

use dyad_kernels::{add_scaled, normalise};

use super::{Policy, positions};

/// How sharply a long state's vector leans to the passages that resemble an action.
const RELEVANCE_WEIGHT: f32 = 20.0;
/// The cosine by which quoted history must beat the sender's own words to count as much.
const BACKGROUND_HANDICAP: f32 = 0.3;

impl Policy {
    /// A state's vector, from those of its passages. No adapter changes it.
    pub fn pool(
        &self,
        passages: &[Vec<f32>],
        background: &[bool],
        allowed: Option<&[usize]>,
    ) -> Vec<f32> {
        if let [only] = passages {
            return only.clone();
        }
        let wanted = Vec::from_iter(positions(allowed, self.actions()));
        let relevance = self.starts.best_products(passages, &wanted);
        let mut pooled = vec![0.0; passages[0].len()];
        // Each side weighs as much as its best passage, so a long history cannot win by length.
        for (side, handicap) in [(false, 0.0), (true, BACKGROUND_HANDICAP)] {
            let members = || (0..passages.len()).filter(|&index| background[index] == side);
            let weight = |index: usize| (RELEVANCE_WEIGHT * (relevance[index] - handicap)).exp();
            let scale =
                members().map(weight).fold(0.0, f32::max) / members().map(weight).sum::<f32>();
            members()
                .for_each(|index| add_scaled(&mut pooled, &passages[index], scale * weight(index)));
        }
        normalise(&mut pooled);
        pooled
    }
}
