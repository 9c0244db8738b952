//! The language block: trained on the rows that the language model has read, apart from the sentence
//! block. Trained together, it would learn nothing, because that one fits its own rows too well.

use anyhow::Result;
use dyad_kernels::Matrix;
use dyad_model::{to_matrix, to_values};

use super::axes::principal_axes;
use super::block::Block;
use super::loss::{RULED_OUT, Targets};
use super::sentence::SentenceBlock;
use super::{Actions, Task};
use crate::row::Row;

/// Training sees this many principal components. All 2,048 did no better, and took four times as long.
const COMPONENTS: i64 = 384;
/// A constant input, through which each action gets a bias.
const INTERCEPT: f64 = 0.3;
const FEWEST_ROWS: usize = 5;

/// Scores for every action.
pub(crate) struct LanguageScores {
    pub(crate) untrained: Vec<f32>,
    /// From a model that never saw the row. Minus infinity for actions that it has no proof of.
    pub(crate) tuned: Vec<f32>,
}

pub(super) struct LanguageBlock {
    /// One for each touched action.
    pub(super) rows: Matrix,
    pub(super) bias: Vec<f32>,
    /// For each row that was read and can be held out.
    pub(super) scores: Vec<Option<LanguageScores>>,
}

pub(super) fn train(
    task: &Task,
    actions: &Actions,
    sentence: &SentenceBlock,
    fitted: &dyn Fn(),
) -> Result<LanguageBlock> {
    let place = task.place;
    let start =
        place.values(task.start.language.0.clone()).view([actions.columns.len() as i64, -1]);
    let start_bias = place.values(task.start.language_bias.clone());
    let touched = place.indices(actions.touched.iter().copied());
    let (mut rows, mut bias) =
        (start.index_select(0, &touched), start_bias.index_select(0, &touched));
    let mut scores = Vec::from_iter(task.rows.iter().map(|_| None));

    let read = Vec::from_iter((0..task.rows.len()).filter(|&at| task.rows[at].language.is_some()));
    let hidden = read.iter().filter_map(|&at| task.rows[at].language.as_ref());
    let hidden = place.matrix(&Matrix::from_rows(start.size()[1] as usize, hidden));
    let untrained = start_bias.addmm(&hidden, &start.tr());
    let mut tuned = untrained.copy();
    if read.len() >= FEWEST_ROWS {
        let (centre, basis) = principal_axes(place, &hidden, COMPONENTS);
        let own = Vec::from_iter(read.iter().map(|&at| &task.rows[at]));
        let proven = sentence.record.proven();
        let counts = |row: &Row| row.signal.action().is_some_and(|at| proven[at]);
        let mut targets = Targets::new(place, &own, &actions.columns, counts);
        let unproven = Vec::from_iter(actions.touched.iter().map(|&at| f32::from(!proven[at])));
        targets.offsets = untrained.index_select(1, &touched)
            + place.values(unproven) * RULED_OUT
            + &targets.offsets;
        let states = (&hidden - &centre).matmul(&basis).pad([0, 1], "constant", INTERCEPT);
        let (start_weight, none_logit) = (0.0, None);
        let block =
            Block { task, actions, rows: own, states, targets, start_weight, none_logit, fitted };
        let trained = block.train(Some(sentence.criterion))?;

        for (fold, head) in trained.held_out.iter().enumerate() {
            let members = place.indices(block.members(|own| own == Some(fold)));
            let learned =
                block.states.index_select(0, &members).matmul(&block.all_rows(head)?.tr());
            tuned = tuned.index_add(0, &members, &learned);
        }
        // Folded back, so that scoring multiplies the model's own state by one matrix.
        let (learned, components) = (block.touched_rows(&trained.whole)?, basis.size()[1]);
        let change = learned.narrow(1, 0, components).matmul(&basis.tr());
        bias += learned.select(1, components) * INTERCEPT - change.mv(&centre);
        rows += change;
    }

    let (untrained, tuned) = (to_matrix(&untrained), to_matrix(&tuned));
    for ((at, untrained), tuned) in read.into_iter().zip(untrained.rows()).zip(tuned.rows()) {
        scores[at] = task.rows[at].fold.map(|fold| {
            let proven = tuned.iter().zip(&sentence.proven_without[fold]);
            let tuned =
                proven.map(|(&score, &proven)| if proven { score } else { f32::NEG_INFINITY });
            LanguageScores { untrained: untrained.into(), tuned: tuned.collect() }
        });
    }
    Ok(LanguageBlock { rows: to_matrix(&rows), bias: to_values(&bias), scores })
}
