//! The objectives, as functions of the logits.

use tch::{Kind, Tensor};

use super::Place;
use crate::row::{Row, Signal};

/// Added to a logit to rule its action out. Unlike minus infinity, it leaves gradients finite.
pub(super) const RULED_OUT: f64 = -1e4;
/// Even a right action is sometimes reported as wrong, and the reverse.
pub(super) const SURE_REWARDS: [f64; 2] = [0.02, 0.98];
const CLIP: f64 = 0.2;

/// What rewards are trained by. Labels are always trained by cross-entropy.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Criterion {
    /// The reward that a wrong action earns on average, and the right one.
    Likelihood([f64; 2]),
    Clipped,
}

/// The paper's equation 5, for each decision.
pub(super) fn clipped_surrogate(ratio: &Tensor, advantage: &Tensor) -> Tensor {
    -(ratio * advantage).minimum(&(ratio.clamp(1.0 - CLIP, 1.0 + CLIP) * advantage))
}

/// What some rows say of a matrix of logits, whose columns are some of the actions.
pub(super) struct Targets {
    pub(super) place: Place,
    /// One past the last stands for "none fits".
    column: Tensor,
    /// 1 where the row is a label, and where it is a reward. A row may be neither.
    pub(super) labelled: Tensor,
    rewarded: Tensor,
    reward: Tensor,
    advantage: Tensor,
    propensity: Tensor,
    /// Added to the logits. It has one row if no row rules out anything.
    pub(super) offsets: Tensor,
}

impl Targets {
    /// `columns` has each action's column, if it has one. `counts` picks the signals that count.
    pub(super) fn new(
        place: Place,
        rows: &[&Row],
        columns: &[Option<usize>],
        counts: impl Fn(&Row) -> bool,
    ) -> Self {
        let width = columns.iter().flatten().count();
        let values =
            |value: &dyn Fn(&Row) -> f64| place.values(rows.iter().map(|row| value(row) as f32));
        let column = |row: &&Row| match row.signal {
            _ if !counts(row) => 0,
            Signal::NoneFits => width,
            Signal::Label(action) | Signal::Reward(action, _) => {
                columns[action].unwrap_or_default()
            }
        };
        let mut offsets = place.values(vec![0.0; width]).unsqueeze(0);
        if rows.iter().any(|row| row.allowed.is_some()) {
            let mut table = vec![0.0f32; rows.len() * width];
            for (line, row) in table.chunks_mut(width).zip(rows) {
                let Some(allowed) = row.allowed() else { continue };
                line.fill(RULED_OUT as f32);
                allowed.iter().filter_map(|&action| columns[action]).for_each(|at| line[at] = 0.0);
            }
            offsets = place.values(table).view([-1, width as i64]);
        }
        let rewards = || rows.iter().filter_map(|row| row.signal.reward());
        let usual = dyad_learn::mean(rewards()).unwrap_or_default();
        let variance = dyad_learn::mean(rewards().map(|reward| (reward - usual).powi(2)));
        let reward = values(&|row| row.signal.reward().unwrap_or_default());
        Self {
            place,
            column: place.indices(rows.iter().map(column)).unsqueeze(1),
            labelled: values(&|row| f64::from(counts(row) && row.signal.reward().is_none())),
            rewarded: values(&|row| f64::from(counts(row) && row.signal.reward().is_some())),
            advantage: (&reward - usual) / variance.unwrap_or_default().sqrt().max(1e-3),
            reward,
            // A log that did not explore still has the policy's own probability.
            propensity: values(&|row| {
                let own = row.answer.filter(|(answer, _)| Some(*answer) == row.signal.action());
                let logged = row.draw.map(|(_, propensity, _)| propensity);
                logged.or(own.map(|(_, probability)| probability)).unwrap_or(1.0).max(1e-3)
            }),
            offsets,
        }
    }

    pub(super) fn select(&self, rows: &Tensor) -> Self {
        let pick = |values: &Tensor| values.index_select(0, rows);
        let shared = self.offsets.size()[0] == 1;
        Self {
            place: self.place,
            column: pick(&self.column),
            labelled: pick(&self.labelled),
            rewarded: pick(&self.rewarded),
            reward: pick(&self.reward),
            advantage: pick(&self.advantage),
            propensity: pick(&self.propensity),
            offsets: if shared { self.offsets.shallow_clone() } else { pick(&self.offsets) },
        }
    }

    /// The sum over the rows. `logits` must have the offsets in them.
    pub(super) fn loss(&self, logits: &Tensor, criterion: Criterion) -> Tensor {
        match criterion {
            Criterion::Likelihood(ends) => {
                self.likelihood(logits, ends.map(|end| self.place.number(end)))
            }
            Criterion::Clipped => self.total(logits, |probability| {
                clipped_surrogate(&(probability / &self.propensity), &self.advantage)
            }),
        }
    }

    /// An action that is right with probability `p` is expected to earn `wrong + (right - wrong) p`.
    /// A reward is scored against that by cross-entropy, which suits graded rewards too.
    pub(super) fn likelihood(&self, logits: &Tensor, [wrong, right]: [Tensor; 2]) -> Tensor {
        self.total(logits, |probability| {
            let expected = (probability * (&right - &wrong) + &wrong).clamp(1e-6, 1.0 - 1e-6);
            -(&self.reward * expected.log() + (-&self.reward + 1) * (-expected).log1p())
        })
    }

    /// What the policy would earn, over what those earnings weigh. A label earns its probability,
    /// and a reward is weighted as in a self-normalised importance estimate.
    pub(super) fn earnings(&self, logits: &Tensor) -> [f64; 2] {
        let probability = self.log_probabilities(logits).exp();
        let weight = &probability / &self.propensity * &self.rewarded;
        let earned = probability.dot(&self.labelled) + weight.dot(&self.reward);
        [earned, (weight + &self.labelled).sum(None)].map(|sum| sum.double_value(&[]))
    }

    fn log_probabilities(&self, logits: &Tensor) -> Tensor {
        logits.log_softmax(1, Kind::Float).gather(1, &self.column, false).squeeze_dim(1)
    }

    fn total(&self, logits: &Tensor, of_rewards: impl Fn(Tensor) -> Tensor) -> Tensor {
        let log = self.log_probabilities(logits);
        of_rewards(log.exp()).dot(&self.rewarded) - log.dot(&self.labelled)
    }
}
