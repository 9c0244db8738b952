//! What the rows say about each action.
//!
//! An action is *touched* if some row names it. Only those take part in training, so an action that
//! nobody has labelled is not trained to be wrong everywhere.

use anyhow::Result;
use chrono::{DateTime, Utc};
use dyad_domain::{Action, Kind};
use dyad_kernels::{Matrix, add_scaled, normalise};
use dyad_model::{ActionTokens, Standing, summary};
use tch::Tensor;

use super::loss::RULED_OUT;
use super::{Place, Task};
use crate::row::Row;

/// An action that was tried this often is no newcomer, even if it was never right.
const FAIR_TRIES: usize = 20;

pub(super) struct Actions {
    /// Every action's untrained sentence vector.
    pub(super) starts: Matrix,
    pub(super) touched: Vec<usize>,
    /// Each action's place among the touched.
    pub(super) columns: Vec<Option<usize>>,
    /// The touched actions and the others, as the action encoder takes them.
    pub(super) read: [(Tensor, ActionTokens); 2],
    /// Where each action is when those two are joined.
    pub(super) order: Tensor,
    /// Every action is touched and proven, as the answers to a question and the levels of a scale are.
    closed: bool,
    /// When each action was first defined.
    births: Vec<DateTime<Utc>>,
}

/// What some of the rows show of each action.
pub(super) struct Record {
    pub(super) standings: Vec<Standing>,
    /// The chance that a state belongs to no proven action, as Good and Turing would estimate it.
    pub(super) idle_share: f32,
    pub(super) centroids: Matrix,
}

/// The action that a row shows to be right. A reward does from `good` on.
pub(super) fn right_action(row: &Row, good: f64) -> Option<usize> {
    row.signal.action().filter(|_| row.signal.reward().is_none_or(|reward| reward >= good))
}

impl Actions {
    pub(super) fn new(task: &Task) -> Result<Self> {
        let (actions, encoder) = (&task.definition.actions, task.encoder);
        let starts = Matrix::new(encoder.width(), task.start.sentence.0.clone());
        let mut named = vec![false; actions.len()];
        task.rows.iter().filter_map(|row| row.signal.action()).for_each(|at| named[at] = true);
        // A poor reward for the only action that was ever taken speaks for all the others.
        let lone = named.iter().filter(|named| **named).count() == 1
            && task.rows.iter().any(|row| row.signal.reward().is_some());
        let closed = task.definition.kind != Kind::Choice || lone;
        let (touched, others): (Vec<_>, Vec<_>) =
            (0..actions.len()).partition(|&at| closed || named[at]);
        let read = |positions: &[usize]| {
            let windows = positions.iter().map(|&at| encoder.pooled_window(&summary(&actions[at])));
            let rows =
                Matrix::from_rows(starts.width(), positions.iter().map(|&at| starts.row(at)));
            let tokens = encoder.read_actions(windows.collect::<Result<_>>()?)?;
            anyhow::Ok((task.place.matrix(&rows), tokens.on(task.place.0)))
        };
        let birth = |action: &Action| action.ids().map(|id| id.time()).min().unwrap_or_default();
        Ok(Self {
            read: [read(&touched)?, read(&others)?],
            order: task.place.indices(touched.iter().chain(&others).copied()).argsort(0, false),
            columns: (0..actions.len()).map(|at| touched.binary_search(&at).ok()).collect(),
            births: actions.iter().map(birth).collect(),
            touched,
            starts,
            closed,
        })
    }

    /// Offsets for the logits while training on `rows`. They rule out actions that none of them
    /// names, and make up for an action's having few rows only because it is young.
    pub(super) fn balance<'a>(&self, place: Place, rows: impl Iterator<Item = &'a Row>) -> Tensor {
        let (mut counts, mut times) = (vec![0usize; self.touched.len()], Vec::new());
        for row in rows {
            row.signal.action().and_then(|at| self.columns[at]).inspect(|&at| counts[at] += 1);
            times.push(row.created_at);
        }
        times.sort_unstable();
        let offsets = counts.iter().zip(&self.touched).map(|(&count, &at)| {
            let since = times.len() - times.partition_point(|time| *time < self.births[at]);
            let shortfall = times.len() as f64 / since.max(count * counts.len()).max(1) as f64;
            (if count == 0 && !self.closed { RULED_OUT } else { -shortfall.max(1.0).ln() }) as f32
        });
        place.values(offsets)
    }

    pub(super) fn record<'a>(&self, rows: impl Iterator<Item = &'a Row>, good: f64) -> Record {
        let mut sums = Vec::from_iter(self.starts.rows().map(Vec::from));
        let (mut tries, mut labels) = (vec![0; sums.len()], vec![0; sums.len()]);
        let (mut times, mut failures) = (Vec::new(), 0);
        for row in rows {
            times.push(row.created_at);
            row.signal.action().inspect(|&at| tries[at] += 1);
            row.signal.label().inspect(|&at| labels[at] += 1);
            failures += usize::from(row.signal.reward().is_some_and(|reward| reward < good));
            if let Some(at) = right_action(row, good) {
                add_scaled(&mut sums[at], &row.sentence, 1.0);
                tries[at] += FAIR_TRIES;
            }
        }
        sums.iter_mut().for_each(|sum| normalise(sum));
        times.sort_unstable();
        let middle = times.get(times.len() / 2);
        let standing = |(&tries, birth): (&usize, _)| match Some(birth) <= middle {
            _ if self.closed || tries >= FAIR_TRIES => Standing::Proven,
            true => Standing::Idle,
            false => Standing::New,
        };
        let seen_once = labels.iter().filter(|count| **count == 1).count();
        Record {
            standings: tries.iter().zip(&self.births).map(standing).collect(),
            idle_share: (seen_once + failures + 1) as f32 / (times.len() + 1) as f32,
            centroids: Matrix::from_rows(self.starts.width(), sums),
        }
    }
}

impl Record {
    pub(super) fn proven(&self) -> Vec<bool> {
        self.standings.iter().map(|standing| *standing == Standing::Proven).collect()
    }
}
