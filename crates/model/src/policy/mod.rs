//! An environment's `Z`, and the rules that turn its scores into a decision.

mod block;
mod calibration;
mod newcomers;
mod query;
mod relevance;
mod tuned;
mod untrained;

use std::sync::Arc;

use anyhow::Result;
pub use block::Block;
pub use calibration::Calibration;
use dyad_domain::calls::Untrained;
use dyad_domain::report::PrecisionPoint;
use dyad_domain::{Definition, Distribution, Effort, Floats, Kind};
use dyad_kernels::Matrix;
pub use newcomers::{Standing, lean_on_text, newcomer_lifts, variety};
pub use query::Query;
use tuned::Tuned;
use untrained::Readout;

use crate::{Adapter, Backbone, Layout, Lexicon, Prompt, Stems, Wording};

/// Turn cosines and BM25 into logits when the sentence block decides alone.
const FAST_WEIGHT: f32 = 18.0;
const FAST_LEXICAL_WEIGHT: f32 = 0.25;
/// Above this probability from the sentence block, the language block added no accuracy.
const SURE_ENOUGH: f64 = 0.7;
/// Where it has read the actions, it also catches a negation that the sentence block is sure about.
const SURE_ENOUGH_OF_LISTED: f64 = 1.0;
/// The language model can be sure of an action whose name resembles nothing in the state.
const TOO_SURE_TO_ABSTAIN: f64 = 0.9;
/// Made to pick from a list, it is also sure that random letters are a technical fault. So a state
/// that resembles none of the list gets at most this confidence.
const STRAY_CONFIDENCE: f64 = 0.6;

pub struct Policy {
    pub kind: Kind,
    may_abstain: bool,
    /// The top probability below which the environment's target precision is missed.
    least_probability: f64,
    /// Each action's untrained unit vector.
    starts: Arc<Block>,
    lexicon: Lexicon,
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
    lexical: Vec<f32>,
}

fn positions(allowed: Option<&[usize]>, actions: usize) -> impl Iterator<Item = usize> {
    let all = 0..if allowed.is_some() { 0 } else { actions };
    allowed.into_iter().flatten().copied().chain(all)
}

/// Mixes in as much of an even guess as brings the confidence down to [`STRAY_CONFIDENCE`].
fn doubt(logits: &mut [f32], allowed: Option<&[usize]>) {
    let answer = Distribution::new(logits, allowed);
    let even = 1.0 / allowed.map_or(logits.len(), <[usize]>::len) as f64;
    let kept = STRAY_CONFIDENCE / answer.choice_confidence();
    if kept < 1.0 {
        for (at, probability) in answer.entries() {
            logits[at] = (kept * probability + (1.0 - kept) * even).ln() as f32;
        }
    }
}

impl Policy {
    /// `starts` has each action's unit vector, and `pooled` the aligned encoder's, if that applies.
    pub fn untrained(
        backbone: &Backbone,
        definition: &Definition,
        wording: Wording,
        starts: Matrix,
        pooled: Option<&Matrix>,
    ) -> Result<Self> {
        let readout = Readout::new(backbone, definition, wording, pooled)?;
        let starts = Block::new(starts, backbone.runtime.torch())?;
        Ok(Self::new(definition, starts, Weights::Untrained(readout)))
    }

    /// `shifts` has a row for each of the adapter's [`Adapter::unknown_actions`].
    pub fn tuned(
        backbone: &Backbone,
        adapter: &Adapter,
        definition: &Definition,
        starts: Matrix,
        shifts: &Matrix,
    ) -> Result<Self> {
        let tuned = Tuned::new(adapter, definition, &starts, shifts, backbone.runtime.torch())?;
        Ok(Self::new(definition, Block::new(starts, None)?, Weights::Tuned(tuned)))
    }

    fn new(definition: &Definition, starts: Arc<Block>, weights: Weights) -> Self {
        let least_probability = definition.target_precision.map_or(0.0, |target| match &weights {
            Weights::Tuned(Tuned { calibration: Calibration { precision, .. }, .. })
                if !precision.is_empty() =>
            {
                PrecisionPoint::reaching(precision, target).threshold
            }
            _ => target,
        });
        let may_abstain = definition.abstain && definition.kind == Kind::Choice;
        let lexicon = Lexicon::of(definition);
        Self { kind: definition.kind, may_abstain, least_probability, starts, lexicon, weights }
    }

    /// What training starts from, unless this policy is trained or too large to train.
    pub fn to_untrained(
        &self,
        backbone: &Backbone,
        quick_reading_tokens: usize,
    ) -> Option<Untrained> {
        let Weights::Untrained(readout) = &self.weights else { return None };
        Some(Untrained {
            features: backbone.features,
            sentence_model: backbone.sentence.digest,
            sentence: Floats(self.starts.exact()?.values().into()),
            language: Floats(readout.rows.exact()?.values().into()),
            language_bias: readout.bias(),
            sentence_share: readout.weights.sentence / FAST_WEIGHT,
            prompt: [readout.prompt.prefix.clone(), readout.prompt.suffix.clone()],
            language_block: backbone.language_block(&readout.prompt),
            quick_reading_tokens,
        })
    }

    pub fn prompt(&self) -> &Arc<Prompt> {
        match &self.weights {
            Weights::Untrained(readout) => &readout.prompt,
            Weights::Tuned(tuned) => &tuned.prompt,
        }
    }

    /// Whether the language block has yet to see what the model says of a blank state.
    pub fn lacks_blank(&self) -> bool {
        matches!(&self.weights, Weights::Untrained(readout) if readout.lacks_blank())
    }

    pub fn set_blank(&self, hidden: &[f32]) {
        if let Weights::Untrained(readout) = &self.weights {
            readout.set_blank(hidden);
        }
    }

    pub fn actions(&self) -> usize {
        self.starts.height()
    }

    pub fn bytes(&self) -> usize {
        self.starts.bytes()
            + self.lexicon.bytes()
            + size_of::<u32>() * (self.prompt().prefix.len() + self.prompt().suffix.len())
            + match &self.weights {
                Weights::Untrained(readout) => readout.bytes(),
                Weights::Tuned(tuned) => tuned.bytes(),
            }
    }

    pub fn is_tuned(&self) -> bool {
        matches!(self.weights, Weights::Tuned(_))
    }

    /// Only the language model can answer a question or place a state on a scale, until training
    /// has shown that the sentence block sometimes can.
    pub fn needs_language(&self, effort: Effort) -> bool {
        self.kind != Kind::Choice
            && match &self.weights {
                Weights::Untrained(_) => true,
                Weights::Tuned(tuned) => {
                    effort == Effort::Auto && tuned.calibration.settled_from > 1.0
                }
            }
    }

    pub fn view(&self, mut query: Query, stems: &Stems) -> SentenceView {
        let products = query.take_products();
        let scores = match &self.weights {
            Weights::Untrained(_) => products,
            Weights::Tuned(tuned) => tuned.sentence.best(&products, self.actions()),
        };
        SentenceView { vector: query.vector, scores, lexical: self.lexicon.scores(stems) }
    }

    /// `language` is from [`Self::language_query`], if the language model was run.
    pub fn distribution(
        &self,
        view: &SentenceView,
        language: Option<Query>,
        allowed: Option<&[usize]>,
    ) -> Distribution {
        let logits = match (&self.weights, language.map(|mut query| query.take_products())) {
            (Weights::Untrained(readout), Some(products)) => {
                let mut logits = readout.logits(&view.scores, &view.lexical, &products);
                if readout.forces_strays && self.resembles_nothing(view, false, allowed) {
                    doubt(&mut logits, allowed);
                }
                logits
            }
            (Weights::Untrained(_), None) => (view.scores.iter().zip(&view.lexical))
                .map(|(cosine, lexical)| FAST_WEIGHT * cosine + FAST_LEXICAL_WEIGHT * lexical)
                .collect(),
            (Weights::Tuned(Tuned { calibration, language, .. }), products) => {
                let mut scores = view.scores.clone();
                calibration.add_words(&mut scores, &view.lexical);
                let Some(products) = products else { return calibration.fast(&scores, allowed) };
                let language = language.best(&products, self.actions());
                return calibration.standard(&scores, &language, allowed);
            }
        };
        Distribution::new(&logits, allowed)
    }

    /// Each action's highest probability in any of a state's clauses that resembles an action.
    pub fn chances(
        &self,
        clauses: impl Iterator<Item = SentenceView>,
        allowed: Option<&[usize]>,
    ) -> Vec<f64> {
        let mut chances = vec![0.0f64; self.actions()];
        for view in clauses.filter(|view| !self.resembles_nothing(view, false, allowed)) {
            for (at, probability) in self.distribution(&view, None, allowed).entries() {
                chances[at] = chances[at].max(probability);
            }
        }
        chances
    }

    /// Whether the sentence block's answer is good enough for `effort: auto`.
    pub fn is_settled(&self, fast: &Distribution) -> bool {
        fast.mode().1
            >= match &self.weights {
                Weights::Untrained(readout) if readout.layout == Layout::Keywords => SURE_ENOUGH,
                Weights::Untrained(_) => SURE_ENOUGH_OF_LISTED,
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
        let sure = language_was_read && answer.mode().1 >= TOO_SURE_TO_ABSTAIN;
        answer.mode().1 < self.least_probability
            || self.may_abstain && self.resembles_nothing(view, sure, allowed)
    }

    fn resembles_nothing(
        &self,
        view: &SentenceView,
        language_is_sure: bool,
        allowed: Option<&[usize]>,
    ) -> bool {
        let by_score = |a: &usize, b: &usize| view.scores[*a].total_cmp(&view.scores[*b]);
        let best = positions(allowed, self.actions()).max_by(by_score).unwrap_or_default();
        let mut cosine = view.scores[best];
        if let Weights::Tuned(tuned) = &self.weights {
            let usual = tuned.centroids.score(&view.vector, best);
            if let Some((usual, least)) = usual.zip(tuned.calibration.least_fit) {
                return Calibration::fit(view.scores[best], usual) < least;
            }
            cosine = self.starts.best_products(std::slice::from_ref(&view.vector), &[best])[0];
            cosine = usual.map_or(cosine, |usual| cosine.max(usual));
        }
        let count = allowed.map_or(self.actions(), <[usize]>::len);
        let overruled = count > 1 && language_is_sure;
        // The more actions there are, the closer one comes by chance.
        cosine < 0.1 + 0.025 * (count as f32).ln() && !overruled
    }
}
