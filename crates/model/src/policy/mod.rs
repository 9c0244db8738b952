//! An environment's `Z`, and the rules that turn its scores into a decision.

mod calibration;
mod newcomers;
mod tuned;

use anyhow::Result;
pub use calibration::Calibration;
use dyad_domain::calls::Untrained;
use dyad_domain::report::PrecisionPoint;
use dyad_domain::{Definition, Distribution, Floats, Kind};
use dyad_kernels::{Matrix, add_scaled, dot, dot_rows, normalise};
pub use newcomers::{NEWCOMER_START_WEIGHT, Standing, newcomer_lifts};
use tuned::Tuned;

use crate::language::Readout;
use crate::{Adapter, Backbone, Prompt};

/// Turns cosines into logits when the sentence block decides alone.
const FAST_WEIGHT: f32 = 18.0;
/// Above this probability from the sentence block, the language block added no accuracy.
const SURE_ENOUGH: f64 = 0.6;
/// The language model can be sure of an action whose name resembles nothing in the state.
const TOO_SURE_TO_ABSTAIN: f64 = 0.9;
/// How sharply a long state's vector leans to the passages that resemble an action.
const RELEVANCE_WEIGHT: f32 = 20.0;
/// The cosine by which quoted history must beat the sender's own words to count as much.
const BACKGROUND_HANDICAP: f32 = 0.3;

pub struct Policy {
    pub kind: Kind,
    may_abstain: bool,
    /// The top probability below which the environment's target precision is missed.
    least_probability: f64,
    /// Each action's untrained unit vector.
    starts: Matrix,
    weights: Weights,
}

enum Weights {
    Untrained(Readout),
    Tuned(Tuned),
}

/// A state in the sentence block.
pub struct SentenceView {
    pub vector: Vec<f32>,
    /// One for each action. Untrained, they are cosines.
    scores: Vec<f32>,
}

fn positions(allowed: Option<&[usize]>, actions: usize) -> impl Iterator<Item = usize> {
    let all = 0..if allowed.is_some() { 0 } else { actions };
    allowed.into_iter().flatten().copied().chain(all)
}

impl Policy {
    /// `starts` has each action's unit vector.
    pub fn untrained(backbone: &Backbone, definition: &Definition, starts: Matrix) -> Result<Self> {
        let weights = Weights::Untrained(backbone.language.readout(definition)?);
        Ok(Self::new(definition, starts, weights))
    }

    /// `shifts` has a row for each of the adapter's [`Adapter::unknown_actions`].
    pub fn tuned(
        adapter: &Adapter,
        definition: &Definition,
        starts: Matrix,
        shifts: &Matrix,
    ) -> Self {
        let weights = Weights::Tuned(Tuned::new(adapter, definition, &starts, shifts));
        Self::new(definition, starts, weights)
    }

    fn new(definition: &Definition, starts: Matrix, weights: Weights) -> Self {
        let least_probability = definition.target_precision.map_or(0.0, |target| match &weights {
            Weights::Tuned(Tuned { calibration: Calibration { precision, .. }, .. })
                if !precision.is_empty() =>
            {
                PrecisionPoint::reaching(precision, target).threshold
            }
            _ => target,
        });
        let may_abstain = definition.abstain && definition.kind == Kind::Choice;
        Self { kind: definition.kind, may_abstain, least_probability, starts, weights }
    }

    /// What training starts from, unless this policy is trained.
    pub fn to_untrained(
        &self,
        backbone: &Backbone,
        quick_reading_tokens: usize,
    ) -> Option<Untrained> {
        let Weights::Untrained(readout) = &self.weights else { return None };
        Some(Untrained {
            features: backbone.features,
            sentence_model: backbone.sentence.digest,
            sentence: Floats(self.starts.values().into()),
            language: Floats(readout.rows.values().into()),
            language_bias: readout.logits(&vec![0.0; readout.rows.width()]),
            sentence_share: readout.sentence_weight / FAST_WEIGHT,
            prompt: [readout.prompt.prefix.clone(), readout.prompt.suffix.clone()],
            language_block: backbone.language_block(&readout.prompt),
            quick_reading_tokens,
        })
    }

    pub fn prompt(&self) -> &Prompt {
        match &self.weights {
            Weights::Untrained(readout) => &readout.prompt,
            Weights::Tuned(tuned) => &tuned.prompt,
        }
    }

    pub fn actions(&self) -> usize {
        self.starts.height()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(self.starts.values())
            + match &self.weights {
                Weights::Untrained(readout) => size_of_val(readout.rows.values()),
                Weights::Tuned(tuned) => tuned.bytes(),
            }
    }

    pub fn is_tuned(&self) -> bool {
        matches!(self.weights, Weights::Tuned(_))
    }

    /// Untrained, only the language model can answer a question or place a state on a scale.
    pub fn needs_language(&self) -> bool {
        self.kind != Kind::Choice && !self.is_tuned()
    }

    pub fn view(&self, vector: Vec<f32>) -> SentenceView {
        let scores = match &self.weights {
            Weights::Untrained(_) => dot_rows(&self.starts, &vector),
            Weights::Tuned(tuned) => tuned.sentence.scores(&vector, self.actions()),
        };
        SentenceView { vector, scores }
    }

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
        // Actions go in the outer loop: there may be far more of them than fit in the CPU's cache.
        let all = Matrix::from_rows(self.starts.width(), passages);
        let mut relevance = vec![-1.0f32; passages.len()];
        for position in positions(allowed, self.actions()) {
            let cosines = dot_rows(&all, self.starts.row(position));
            relevance.iter_mut().zip(cosines).for_each(|(best, cosine)| *best = best.max(cosine));
        }
        let mut pooled = vec![0.0; self.starts.width()];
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

    /// `language` is the language model's last hidden state, if it was run.
    pub fn distribution(
        &self,
        view: &SentenceView,
        language: Option<&[f32]>,
        allowed: Option<&[usize]>,
    ) -> Distribution {
        let (mut logits, sentence_weight) = match (&self.weights, language) {
            (Weights::Untrained(readout), Some(state)) => {
                (readout.logits(state), readout.sentence_weight)
            }
            (Weights::Untrained(_), None) => (vec![0.0; self.actions()], FAST_WEIGHT),
            (Weights::Tuned(tuned), Some(state)) => {
                let language = tuned.language.scores(state, self.actions());
                return tuned.calibration.standard(&view.scores, &language, allowed);
            }
            (Weights::Tuned(tuned), None) => return tuned.calibration.fast(&view.scores, allowed),
        };
        add_scaled(&mut logits, &view.scores, sentence_weight);
        Distribution::new(&logits, allowed)
    }

    /// Whether the sentence block's answer is good enough for `effort: auto`.
    pub fn is_settled(&self, fast: &Distribution) -> bool {
        fast.mode().1
            >= match &self.weights {
                Weights::Untrained(_) => SURE_ENOUGH,
                Weights::Tuned(tuned) => tuned.calibration.settled_from,
            }
    }

    /// Abstains when the answer is less sure than the tenant asked for, or when no allowed action
    /// resembles the state. Probabilities cannot show that, because they always sum to 1.
    pub fn abstains(
        &self,
        view: &SentenceView,
        answer: &Distribution,
        language_was_read: bool,
        allowed: Option<&[usize]>,
    ) -> bool {
        let unsure = answer.mode().1 < self.least_probability;
        if unsure || !self.may_abstain {
            return unsure;
        }
        let by_score = |a: &usize, b: &usize| view.scores[*a].total_cmp(&view.scores[*b]);
        let best = positions(allowed, self.actions()).max_by(by_score).unwrap_or_default();
        let mut cosine = dot(self.starts.row(best), &view.vector);
        if let Weights::Tuned(tuned) = &self.weights
            && let Some(usual) = tuned.centroids.score(&view.vector, best)
        {
            if let Some(least) = tuned.calibration.least_fit {
                return Calibration::fit(view.scores[best], usual) < least;
            }
            cosine = cosine.max(usual);
        }
        let count = allowed.map_or(self.actions(), <[usize]>::len);
        let overruled = count > 1 && language_was_read && answer.mode().1 >= TOO_SURE_TO_ABSTAIN;
        // The more actions there are, the closer one comes by chance.
        cosine < 0.1 + 0.025 * (count as f32).ln() && !overruled
    }
}
