//! An environment's `Z` before its tenant has trained it: the weighted sum of an action's [`Terms`].

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use dyad_domain::Definition;
use dyad_kernels::{Matrix, add_scaled, dot_rows};

use super::block::Block;
use crate::action_text::spoken;
use crate::lexicon::words;
use crate::{Backbone, Layout, Prompt, Terms, Wording, to_matrix, to_tensor};

/// The projector's output is made for this many actions at a time.
const PROJECTED_AT_ONCE: usize = 1_024;
/// An action with one of these in its name is where stray states belong.
const CATCH_ALL_WORDS: [&str; 9] =
    ["other", "others", "none", "neither", "nothing", "unknown", "unclear", "unrelated", "else"];

pub(super) struct Readout {
    pub(super) layout: Layout,
    pub(super) prompt: Arc<Prompt>,
    pub(super) weights: Terms<f32>,
    /// The prompt lists the actions, and none of them is for states that fit no other.
    pub(super) forces_strays: bool,
    /// What each action's cosine is multiplied by.
    sentence_weights: Vec<f32>,
    /// The language block, already weighted.
    pub(super) rows: Arc<Block>,
    bias: Vec<f32>,
    /// What the blank state is multiplied by, and the product once that state has been read.
    blank: Option<(Matrix, OnceLock<Vec<f32>>)>,
}

impl Readout {
    /// `pooled` has the aligned encoder's row for each action, where the alignment applies.
    pub(super) fn new(
        backbone: &Backbone,
        definition: &Definition,
        wording: Wording,
        pooled: Option<&Matrix>,
    ) -> Result<Self> {
        let (alignment, count) = (backbone.alignment.as_ref(), definition.actions.len());
        let weights = alignment.map_or(wording.layout.usual_weights(), |own| {
            own.settings.weights[wording.layout as usize]
        });
        let sentence_weights =
            (0..count).map(|at| weights.sentence * f32::from(wording.has_text(at)));
        let sentence_weights = sentence_weights.collect();
        let Wording { layout, prompt, names, words: mut rows, ends } = wording;
        let mix = |words: &mut Matrix, [of_name, of_words]: [f32; 2]| {
            words.values_mut().iter_mut().for_each(|value| *value *= of_words);
            names.iter().for_each(|names| add_scaled(words.values_mut(), names.values(), of_name));
        };
        let blank = matches!(layout, Layout::Labels | Layout::Levels).then(|| {
            let mut blank = rows.clone();
            mix(&mut blank, [weights.blank_name, weights.blank_words]);
            (blank, OnceLock::new())
        });
        mix(&mut rows, [weights.name, weights.words]);

        let mut bias = vec![0.0; count];
        if let Some((alignment, pooled)) = alignment.zip(pooled) {
            let (projector, width) = (to_tensor(&alignment.projector), rows.width());
            let targets = rows.values_mut().chunks_mut(PROJECTED_AT_ONCE * width);
            for (target, pooled) in
                targets.zip(to_tensor(pooled).split(PROJECTED_AT_ONCE as i64, 0))
            {
                add_scaled(target, to_matrix(&pooled.matmul(&projector)).values(), 1.0);
            }
            add_scaled(&mut bias, &dot_rows(&rows, alignment.centre.row(0)), -1.0);
        }
        for (end, weight) in ends.into_iter().zip(weights.ends) {
            end.inspect(|&at| bias[at] += weight);
        }
        let has_catch_all = definition.actions.iter().any(|action| {
            words(&spoken(&action.name).to_lowercase()).any(|word| CATCH_ALL_WORDS.contains(&word))
        });
        let forces_strays = layout == Layout::Labels && !has_catch_all;
        Ok(Self {
            layout,
            prompt: Arc::new(prompt),
            weights,
            forces_strays,
            sentence_weights,
            rows: Block::new(rows, backbone.runtime.torch())?,
            bias,
            blank,
        })
    }

    pub(super) fn lacks_blank(&self) -> bool {
        self.blank.as_ref().is_some_and(|(_, product)| product.get().is_none())
    }

    pub(super) fn set_blank(&self, hidden: &[f32]) {
        self.blank.iter().for_each(|(rows, product)| _ = product.set(dot_rows(rows, hidden)));
    }

    /// What the language block adds to each logit whatever the state is.
    pub(super) fn bias(&self) -> Vec<f32> {
        let mut bias = self.bias.clone();
        let blank = self.blank.as_ref().and_then(|(_, product)| product.get());
        blank.inspect(|blank| add_scaled(&mut bias, blank, 1.0));
        bias
    }

    pub(super) fn logits(&self, cosines: &[f32], lexical: &[f32], language: &[f32]) -> Vec<f32> {
        let mut logits = self.bias();
        add_scaled(&mut logits, language, 1.0);
        add_scaled(&mut logits, lexical, self.weights.lexical);
        let weighted =
            cosines.iter().zip(&self.sentence_weights).map(|(cosine, weight)| cosine * weight);
        logits.iter_mut().zip(weighted).for_each(|(logit, sentence)| *logit += sentence);
        logits
    }

    pub(super) fn bytes(&self) -> usize {
        let blank = self.blank.as_ref().map_or(0, |(rows, _)| size_of_val(rows.values()));
        self.rows.bytes() + blank
    }
}
