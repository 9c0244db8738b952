//! The rules that turn an adapter's scores into decisions. Training fits and judges them with the
//! same functions that scoring uses.

use dyad_domain::Distribution;
use dyad_domain::report::PrecisionPoint;
use dyad_kernels::add_scaled;
use serde::{Deserialize, Serialize};

use super::positions;

/// What a cosine with the action's usual states counts for, beside its score.
const CENTROID_WEIGHT: f32 = 8.0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Calibration {
    /// What BM25 counts for, beside the sentence block's scores.
    #[serde(default)]
    pub lexical: f32,
    /// Turns the sentence block's scores into logits, when it decides alone.
    pub sharpness: f32,
    /// The weights of the sentence and language blocks' scores, when both decide.
    pub blend: [f32; 2],
    /// From this top probability on, `auto` does not ask the language model.
    pub settled_from: f64,
    /// Below this [`Self::fit`], a decision abstains. `None` if there were too few rows to say.
    pub least_fit: Option<f32>,
    pub precision: Vec<PrecisionPoint>,
}

impl Calibration {
    /// Gives the scores that [`Self::fast`] and [`Self::standard`] take.
    pub fn add_words(&self, sentence: &mut [f32], lexical: &[f32]) {
        if !lexical.is_empty() {
            add_scaled(sentence, lexical, self.lexical);
        }
    }

    pub fn fast(&self, sentence: &[f32], allowed: Option<&[usize]>) -> Distribution {
        let logits: Vec<_> = sentence.iter().map(|score| score * self.sharpness).collect();
        Distribution::new(&logits, allowed)
    }

    /// The language block knows only proven actions, and scores the others as minus infinity.
    /// Those keep the lead or the lag that the sentence block gave them.
    pub fn standard(
        &self,
        sentence: &[f32],
        language: &[f32],
        allowed: Option<&[usize]>,
    ) -> Distribution {
        let fast = |at: usize| self.sharpness * sentence[at];
        let both = |at: usize| self.blend[0] * sentence[at] + self.blend[1] * language[at];
        let best = |logit: &dyn Fn(usize) -> f32| {
            let known = positions(allowed, sentence.len()).filter(|&at| language[at].is_finite());
            known.map(logit).fold(f32::MIN, f32::max)
        };
        let offset = best(&fast) - best(&both);
        let logit = |at: usize| if language[at].is_finite() { both(at) + offset } else { fast(at) };
        Distribution::new(&Vec::from_iter((0..sentence.len()).map(logit)), allowed)
    }

    /// How well the best action fits a state. Unlike a probability, it is low for a strange state.
    pub fn fit(score: f32, centroid_cosine: f32) -> f32 {
        score + CENTROID_WEIGHT * centroid_cosine
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_language_block_leaves_a_newcomer_its_lead() {
        let calibration = Calibration { sharpness: 1.5, blend: [0.5, 2.0], ..Default::default() };
        let (sentence, language) = ([1.0, 0.5, 0.8, 3.0], [40.0, 42.0, f32::NEG_INFINITY, 50.0]);
        for allowed in [None, Some(&[0, 1, 2][..]), Some(&[2][..])] {
            let standard = calibration.standard(&sentence, &language, allowed);
            let fast = calibration.fast(&sentence, allowed);
            let [standard, fast] = [standard, fast].map(|own| own.probability(2) / own.mode().1);
            assert!((standard - fast).abs() < 1e-5);
        }
        assert_eq!(calibration.standard(&sentence, &language, Some(&[0, 1])).mode().0, 1);
    }
}
