//! The sentence block: trained on every row.

use anyhow::Result;
use dyad_domain::{Distribution, Kind};
use dyad_kernels::{Matrix, dot};
use dyad_model::{Calibration, Pooling, lean_on_text, newcomer_lifts, to_matrix, variety};

use super::actions::{Record, right_action};
use super::block::Block;
use super::loss::{Criterion, Targets};
use super::{Actions, Task};
use crate::row::Row;

/// The weight of the untrained vectors. Rewards say less than labels, and lean on them more.
const START_WITH_LABELS: f64 = 8.0;
const START_WITH_REWARDS: f64 = 14.0;
const NONE_LOGIT: f64 = 4.0;
const PROBES: usize = 1_000;

pub(super) struct SentenceBlock {
    pub(super) criterion: Criterion,
    pub(super) curves: super::block::Curves,
    pub(super) start_weight: f32,
    /// One for each touched action.
    pub(super) rows: Matrix,
    pub(super) pooling: Pooling<Matrix>,
    pub(super) projector: Matrix,
    pub(super) record: Record,
    /// For each fold, which actions the other folds prove.
    pub(super) proven_without: Vec<Vec<bool>>,
    /// Each row's scores for all actions, and its best one's fit, from a model that never saw it.
    pub(super) scores: Matrix,
    pub(super) fits: Vec<f32>,
    /// Rows that were held out and decided rightly, with their winning scores.
    pub(super) probes: Vec<(usize, f32)>,
}

pub(super) fn train(task: &Task, actions: &Actions, fitted: &dyn Fn()) -> Result<SentenceBlock> {
    let (rows, width) = (Vec::from_iter(task.rows), task.encoder.width());
    let rewards =
        rows.iter().filter_map(|row| row.signal.reward()).count() as f64 / rows.len() as f64;
    let block = Block {
        task,
        actions,
        states: task.place.matrix(&Matrix::from_rows(width, rows.iter().map(|row| &row.sentence))),
        targets: Targets::new(task.place, &rows, &actions.columns, |_| true),
        start_weight: START_WITH_LABELS + (START_WITH_REWARDS - START_WITH_LABELS) * rewards,
        none_logit: (task.definition.kind == Kind::Choice).then_some(NONE_LOGIT),
        rows,
        fitted,
    };
    let trained = block.train(None)?;
    let good = match trained.recipe.criterion {
        Criterion::Likelihood([wrong, right]) => f64::midpoint(wrong, right),
        Criterion::Clipped => 0.5,
    };

    let mut scores = vec![vec![0.0; actions.columns.len()]; task.rows.len()];
    let (mut fits, mut probes, mut proven_without) = (vec![0.0; task.rows.len()], vec![], vec![]);
    let variety = variety(task.rows.iter().map(|row| &row.sentence[..]));
    for (fold, head) in trained.held_out.iter().enumerate() {
        let others = task.rows.iter().filter(|row| row.fold != Some(fold));
        let record = actions.record(others, good);
        let (proven, members) = (record.proven(), block.members(|own| own == Some(fold)));
        let mut rows = to_matrix(&block.all_rows(head)?);
        for (at, row) in rows.rows_mut().enumerate().filter(|(at, _)| !proven[*at]) {
            lean_on_text(row, actions.starts.row(at));
        }
        let states = block.states.index_select(0, &task.place.indices(members.iter().copied()));
        let held_out = to_matrix(&states.matmul(&task.place.matrix(&rows).tr()));

        let won = members.iter().zip(held_out.rows()).filter_map(|(&index, scores)| {
            let winning = winning_score(&task.rows[index], scores, &proven, good)?;
            probes.push((index, winning));
            Some((winning, scores))
        });
        let lifts = newcomer_lifts(&record.standings, record.idle_share, variety, won);
        for (&index, unlifted) in members.iter().zip(held_out.rows()) {
            let row = &task.rows[index];
            scores[index] = unlifted.iter().zip(&lifts).map(|(score, lift)| score + lift).collect();
            let (best, _) = Distribution::new(&scores[index], row.allowed()).mode();
            let usual = dot(record.centroids.row(best), &row.sentence);
            fits[index] = Calibration::fit(scores[index][best], usual);
        }
        proven_without.push(proven);
    }
    probes.sort_by_key(|(index, _)| *index);
    probes.truncate(PROBES);
    Ok(SentenceBlock {
        criterion: trained.recipe.criterion,
        start_weight: block.start_weight as f32,
        rows: to_matrix(&block.touched_rows(&trained.whole)?),
        pooling: trained.whole.pooling.map(to_matrix),
        projector: to_matrix(&trained.whole.projector),
        curves: trained.curves,
        record: actions.record(task.rows.iter(), good),
        proven_without,
        scores: Matrix::from_rows(actions.columns.len(), scores),
        fits,
        probes,
    })
}

/// The right action's score, if it beats the other proven ones.
fn winning_score(row: &Row, scores: &[f32], proven: &[bool], good: f64) -> Option<f32> {
    let right = scores[right_action(row, good).filter(|&right| proven[right])?];
    scores.iter().zip(proven).all(|(score, proven)| !proven || *score <= right).then_some(right)
}
