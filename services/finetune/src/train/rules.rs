//! Fits an adapter's calibration to its held-out scores.

use anyhow::Result;
use dyad_domain::{Distribution, Kind};
use dyad_kernels::Matrix;
use dyad_learn::calibration::{NEVER, least_fit, precision_curve, settled_from};
use dyad_learn::mean;
use dyad_model::Calibration;

use super::Task;
use super::calibrate::{Weights, calibrate};
use super::language::LanguageScores;
use super::loss::{RULED_OUT, Targets};
use crate::row::{Row, Signal};

/// A few numbers need no more scores than this.
const CALIBRATION_SCORES: usize = 3_000_000;
/// With fewer read rows, `auto` keeps the untrained rule.
const ROWS_FOR_AUTO: usize = 30;
const UNTRAINED_SETTLED_FROM: f64 = 0.6;
const LEAST_SENTENCE_SHARE: f32 = 0.2;
/// About what BM25 counts for before training, beside the scores that training starts from.
const USUAL_LEXICAL: f64 = 0.15;
const BYTES_PER_TOKEN: usize = 4;

/// Another block's scores for the rows that have them, and the weight that it is expected to need.
type Beside<'a, 'scores> = (&'a dyn Fn(usize) -> Option<&'scores [f32]>, f64);

/// Each row's scores from models that never saw it.
pub(crate) struct HeldOut {
    pub(crate) sentence: Matrix,
    pub(crate) language: Vec<Option<LanguageScores>>,
    /// `auto` gives no longer state to the language model.
    pub(super) longest_read: usize,
    pub(crate) language_share: f64,
}

impl HeldOut {
    pub(super) fn new(
        task: &Task,
        sentence: Matrix,
        language: Vec<Option<LanguageScores>>,
    ) -> Self {
        let longest_read = match task.definition.kind {
            Kind::Choice => task.start.quick_reading_tokens.saturating_mul(BYTES_PER_TOKEN),
            _ => usize::MAX,
        };
        Self { sentence, language, longest_read, language_share: 0.0 }
    }

    fn wants_language(&self, rules: &Calibration, row: &Row, fast: &Distribution) -> bool {
        fast.mode().1 < rules.settled_from && row.state_bytes <= self.longest_read
    }

    /// The answer at `effort: auto`, and whether it had all the readings that it wanted.
    pub(super) fn auto(
        &self,
        rules: &Calibration,
        index: usize,
        row: &Row,
    ) -> (Distribution, bool) {
        let sentence = self.sentence.row(index);
        let fast = rules.fast(sentence, row.allowed());
        match &self.language[index] {
            _ if !self.wants_language(rules, row, &fast) => (fast, true),
            Some(language) => (rules.standard(sentence, &language.tuned, row.allowed()), true),
            None => (fast, false),
        }
    }

    /// Returns the rules, and what wrong and right actions earn.
    pub(super) fn fit_rules(
        &mut self,
        task: &Task,
        fits: &[f32],
    ) -> Result<(Calibration, [f64; 2])> {
        let held_out = || task.rows.iter().enumerate().filter(|(_, row)| row.fold.is_some());
        let mut rules = Calibration { lexical: self.weigh_words(task)?, ..Default::default() };
        for (scores, row) in self.sentence.rows_mut().zip(task.rows) {
            rules.add_words(scores, &row.lexical);
        }
        let Weights { scales, ends, .. } = self.weigh(task, 1.0, None)?;
        let share = task.start.sentence_share.max(LEAST_SENTENCE_SHARE);
        let language = |index: usize| Some(&self.language[index].as_ref()?.tuned[..]);
        let blend = self.weigh(task, f64::from(share * scales[0]), Some((&language, 1.0)))?.scales;
        (rules.sharpness, rules.blend) = (scales[0], [blend[0], blend[1]]);
        rules.settled_from = self.settled_from(task, &rules);
        let fast = |index: usize, row: &Row| rules.fast(self.sentence.row(index), row.allowed());
        let asks =
            held_out().map(|(at, row)| f64::from(self.wants_language(&rules, row, &fast(at, row))));
        self.language_share = mean(asks).unwrap_or_default();

        let fits_of = |strange: bool| {
            let rows = held_out().filter(|(_, row)| (row.signal == Signal::NoneFits) == strange);
            rows.map(|(index, _)| fits[index]).collect()
        };
        let may_abstain = task.definition.kind == Kind::Choice;
        rules.least_fit = least_fit(fits_of(false), fits_of(true)).filter(|_| may_abstain);

        // Where many rows lack a reading that they would get, only the sample is typical.
        let typical = if self.language_share > 0.25 { sample(task.rows).len() } else { usize::MAX };
        let typical = || held_out().take_while(|(index, _)| *index < typical);
        let answers = typical().filter(|(index, _)| Some(fits[*index]) >= rules.least_fit);
        let answers = answers.map(|(index, row)| {
            let (answer, probability) = self.auto(&rules, index, row).0.mode();
            let right = row.signal.earned_by(answer).filter(|_| row.signal.reward().is_none());
            [probability, right.unwrap_or(probability)]
        });
        rules.precision = precision_curve(answers.collect(), typical().count());
        Ok((rules, ends))
    }

    /// Nothing, if no row has words to judge them by.
    fn weigh_words(&self, task: &Task) -> Result<f32> {
        let lexical =
            |index: usize| Some(&task.rows[index].lexical[..]).filter(|own| !own.is_empty());
        if (0..task.rows.len()).all(|index| lexical(index).is_none()) {
            return Ok(0.0);
        }
        let scales = self.weigh(task, 1.0, Some((&lexical, USUAL_LEXICAL)))?.scales;
        Ok(scales[1] / scales[0])
    }

    /// Calibrates the sentence block, which is expected to need `weight`, and any block beside it.
    fn weigh(&self, task: &Task, weight: f64, beside: Option<Beside>) -> Result<Weights> {
        let actions = self.sentence.width();
        let usable = |&index: &usize| {
            let known = |action: usize| {
                beside.is_none_or(|(of, _)| of(index).is_some_and(|own| own[action].is_finite()))
            };
            task.rows[index].fold.is_some() && task.rows[index].signal.action().is_some_and(known)
        };
        let members =
            Vec::from_iter((0..task.rows.len()).filter(usable).take(CALIBRATION_SCORES / actions));
        let rows = Vec::from_iter(members.iter().map(|&index| &task.rows[index]));
        let targets =
            Targets::new(task.place, &rows, &Vec::from_iter((0..actions).map(Some)), |_| true);
        let sentence = Matrix::from_rows(actions, members.iter().map(|&at| self.sentence.row(at)));
        let mut blocks = vec![(task.place.matrix(&sentence) + &targets.offsets, weight)];
        if let Some((of, weight)) = beside {
            let scores = Matrix::from_rows(actions, members.iter().filter_map(|&at| of(at)));
            blocks.push((task.place.matrix(&scores).clamp_min(RULED_OUT), weight));
        }
        calibrate(&blocks, &targets)
    }

    fn settled_from(&self, task: &Task, rules: &Calibration) -> f64 {
        let states = sample(task.rows).iter().enumerate().filter_map(|(index, row)| {
            let (sentence, language) = (self.sentence.row(index), self.language[index].as_ref()?);
            let (quick, sure) = rules.fast(sentence, row.allowed()).mode();
            let standard = rules.standard(sentence, &language.tuned, row.allowed());
            // Calibrated probabilities tell the loss with far less noise than the labels would.
            Some([sure, standard.mode().1 - standard.probability(quick)])
        });
        match Vec::from_iter(states) {
            _ if !task.settings.language => 0.0,
            states if states.len() >= ROWS_FOR_AUTO => settled_from(states),
            _ if task.definition.kind == Kind::Choice => UNTRAINED_SETTLED_FROM,
            _ => NEVER,
        }
    }
}

/// The first rows, as far as all have been read. Later ones were read for being hard.
fn sample(rows: &[Row]) -> &[Row] {
    &rows[..rows.iter().take_while(|row| row.language.is_some()).count()]
}
