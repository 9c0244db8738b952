//! An environment's `Z`, and the rules that turn its scores into a decision.

use anyhow::Result;
use dyad_domain::{Definition, Distribution, Kind};
use dyad_kernels::{Matrix, add_scaled, dot_rows, normalise};

use crate::language::Readout;
use crate::{Backbone, Prompt};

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
    sentence: Matrix,
    readout: Readout,
}

/// The cosine between a state and each action, in the sentence block.
pub struct SentenceView(Vec<f32>);

impl Policy {
    /// `sentence` has each action's unit vector.
    pub fn new(backbone: &Backbone, definition: &Definition, sentence: Matrix) -> Result<Self> {
        let may_abstain = definition.abstain && definition.kind == Kind::Choice;
        Ok(Self {
            kind: definition.kind,
            may_abstain,
            sentence,
            readout: backbone.language.readout(definition)?,
        })
    }

    pub fn prompt(&self) -> &Prompt {
        &self.readout.prompt
    }

    pub fn actions(&self) -> usize {
        self.sentence.height()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(self.sentence.values()) + size_of_val(self.readout.rows.values())
    }

    /// Untrained, only the language model can answer a question or place a state on a scale.
    pub fn needs_language(&self) -> bool {
        self.kind != Kind::Choice
    }

    fn positions(&self, allowed: Option<&[usize]>) -> impl Iterator<Item = usize> {
        let all = 0..if allowed.is_some() { 0 } else { self.actions() };
        allowed.into_iter().flatten().copied().chain(all)
    }

    /// Pools a state's passages and compares the result with the actions.
    pub fn view(
        &self,
        passages: &[Vec<f32>],
        background: &[bool],
        allowed: Option<&[usize]>,
    ) -> SentenceView {
        if let [only] = passages {
            return SentenceView(dot_rows(&self.sentence, only));
        }
        // Actions go in the outer loop: there may be far more of them than fit in the CPU's cache.
        let all = Matrix::from_rows(self.sentence.width(), passages);
        let mut relevance = vec![-1.0f32; passages.len()];
        for position in self.positions(allowed) {
            let cosines = dot_rows(&all, self.sentence.row(position));
            relevance.iter_mut().zip(cosines).for_each(|(best, cosine)| *best = best.max(cosine));
        }
        let mut pooled = vec![0.0; self.sentence.width()];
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
        SentenceView(dot_rows(&self.sentence, &pooled))
    }

    /// `language` is the language model's last hidden state, if it was run.
    pub fn distribution(
        &self,
        view: &SentenceView,
        language: Option<&[f32]>,
        allowed: Option<&[usize]>,
    ) -> Distribution {
        let (mut logits, sentence_weight) = match language {
            Some(state) => (self.readout.logits(state), self.readout.sentence_weight),
            None => (vec![0.0; self.actions()], FAST_WEIGHT),
        };
        add_scaled(&mut logits, &view.0, sentence_weight);
        Distribution::new(&logits, allowed)
    }

    /// Whether the sentence block's answer is good enough for `effort: auto`.
    pub fn is_settled(&self, fast: &Distribution) -> bool {
        fast.mode().1 >= SURE_ENOUGH
    }

    /// Abstains when no allowed action resembles the state. Probabilities cannot show that, because
    /// they sum to 1 whatever the state.
    pub fn abstains(
        &self,
        view: &SentenceView,
        standard: Option<&Distribution>,
        allowed: Option<&[usize]>,
    ) -> bool {
        let count = allowed.map_or(self.actions(), <[usize]>::len);
        let best = self.positions(allowed).map(|position| view.0[position]).fold(-1.0, f32::max);
        // The more actions there are, the closer one comes by chance.
        let threshold = 0.1 + 0.025 * (count as f32).ln();
        let overruled =
            count > 1 && standard.is_some_and(|answer| answer.mode().1 >= TOO_SURE_TO_ABSTAIN);
        self.may_abstain && best < threshold && !overruled
    }
}
