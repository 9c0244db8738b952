//! Trains the action encoder for one block of `q`.
//!
//! An action's row is its untrained row, plus the projector's output, plus a residual of its own.
//! All that is learned starts at zero and is pulled back to it. How hard is chosen on held-out rows.

use anyhow::Result;
use dyad_domain::Objective;
use dyad_learn::mean;
use dyad_model::{ActionTokens, Pooling, minimise_watched, project};
use tch::Tensor;

use super::calibrate::{Weights, calibrate};
use super::loss::{Criterion, RULED_OUT, SURE_REWARDS, Targets};
use super::{Actions, Task, front};
use crate::row::{FOLDS, Row};

/// The prior's standard deviations for a residual, tried in turn while they improve.
const FREEDOMS: [f64; 5] = [9.0, 4.5, 2.0, 0.8, 0.3];
/// The projector's, beside that. More helps new actions until it drowns their names.
const PROJECTOR_SHARE: f64 = 0.7;
/// Settings are compared on as many folds as it takes to hold out this many rows.
const CHOOSING_ROWS: usize = 1_500;
/// The scores of this many rows and actions stay in the CPU's cache.
const CHUNK_SCORES: usize = 200_000;
/// On a card, launches cost more than memory does.
const CUDA_CHUNK_SCORES: usize = 50_000_000;

#[derive(Clone, Copy)]
pub(super) struct Recipe {
    freedom: f64,
    pub(super) criterion: Criterion,
}

/// A trained action encoder.
pub(super) struct Head {
    pub(super) pooling: Pooling<Tensor>,
    pub(super) projector: Tensor,
    residuals: Tensor,
}

pub(super) struct Block<'a> {
    pub(super) task: &'a Task<'a>,
    pub(super) actions: &'a Actions,
    pub(super) rows: Vec<&'a Row>,
    pub(super) states: Tensor,
    /// With a column for each touched action.
    pub(super) targets: Targets,
    /// The weight of the untrained sentence vectors. For the language block, the untrained scores
    /// are among the offsets.
    pub(super) start_weight: f64,
    /// The fixed logit of "none fits". It keeps a score meaningful on its own, for abstention.
    pub(super) none_logit: Option<f64>,
    /// Called after each fit.
    pub(super) fitted: &'a dyn Fn(),
}

pub(super) struct Trained {
    pub(super) recipe: Recipe,
    /// For each fold, the encoder that never saw it.
    pub(super) held_out: Vec<Head>,
    pub(super) whole: Head,
    pub(super) curves: Curves,
}

/// A fit, step by step.
#[derive(Default)]
pub(crate) struct Curves {
    pub(crate) losses: Vec<f64>,
    /// Only of the fit on all rows.
    pub(crate) rewards: Vec<f64>,
}

/// A recipe on the first folds.
struct Trial {
    recipe: Recipe,
    heads: Vec<Head>,
    weights: Weights,
}

impl Block<'_> {
    /// With `criterion`, only the freedom is chosen.
    pub(super) fn train(&self, criterion: Option<Criterion>) -> Result<Trained> {
        let objective = self.task.settings.objective;
        let first = criterion.unwrap_or(match objective {
            Some(Objective::Clipped) => Criterion::Clipped,
            _ => Criterion::Likelihood(SURE_REWARDS),
        });
        let mut best = self.try_out(Recipe { freedom: FREEDOMS[0], criterion: first })?;
        if criterion.is_none()
            && matches!(objective, None | Some(Objective::Graded))
            && let Some(ends) = self.graded_ends(best.weights.ends)
        {
            let graded =
                self.try_out(Recipe { criterion: Criterion::Likelihood(ends), ..best.recipe })?;
            if objective.is_some() || graded.weights.loss < best.weights.loss {
                best = graded;
            }
        }
        for freedom in FREEDOMS.into_iter().skip(1) {
            let stricter = self.try_out(Recipe { freedom, ..best.recipe })?;
            if stricter.weights.loss >= best.weights.loss {
                break;
            }
            best = stricter;
        }
        let Trial { recipe, heads: mut held_out, .. } = best;
        for fold in held_out.len()..FOLDS {
            held_out.push(self.fit(recipe, Some(fold))?.0);
        }
        let (whole, curves) = self.fit(recipe, None)?;
        Ok(Trained { recipe, held_out, whole, curves })
    }

    /// What wrong and right actions seem to earn, unless that is about 0 and 1.
    fn graded_ends(&self, [wrong, right]: [f64; 2]) -> Option<[f64; 2]> {
        let usual = mean(self.rows.iter().filter_map(|row| row.signal.reward()))?;
        // A model that knows nothing yet finds the two alike, and could then learn nothing.
        let gap = usual.min(1.0 - usual) / 2.0;
        let forced = self.task.settings.objective.is_some();
        (forced || wrong > 0.06 || right < 0.94)
            .then_some([wrong.min(usual - gap), right.max(usual + gap)])
    }

    pub(super) fn members(&self, belongs: impl Fn(Option<usize>) -> bool) -> Vec<usize> {
        (0..self.rows.len()).filter(|&index| belongs(self.rows[index].fold)).collect()
    }

    fn try_out(&self, recipe: Recipe) -> Result<Trial> {
        let (mut heads, mut members, mut scores) = (Vec::new(), Vec::new(), Vec::new());
        while heads.len() < FOLDS && members.len() < CHOOSING_ROWS {
            let (head, _) = self.fit(recipe, Some(heads.len()))?;
            let mut fold = self.members(|fold| fold == Some(heads.len()));
            fold.retain(|&index| self.rows[index].signal.action().is_some());
            fold.truncate(4 * CHOOSING_ROWS);
            let states =
                self.states.index_select(0, &self.task.place.indices(fold.iter().copied()));
            scores.push(states.matmul(&self.touched_rows(&head)?.tr()));
            members.extend(fold);
            heads.push(head);
        }
        let targets = self.targets.select(&self.task.place.indices(members));
        let scores = Tensor::cat(&scores, 0) + &targets.offsets;
        Ok(Trial { recipe, heads, weights: calibrate(&[(scores, 1.0)], &targets)? })
    }

    fn fit(&self, recipe: Recipe, without: Option<usize>) -> Result<(Head, Curves)> {
        let members = self.members(|fold| without.is_none() || fold != without);
        let place = self.task.place;
        let chunk_scores = if place.0.is_cuda() { CUDA_CHUNK_SCORES } else { CHUNK_SCORES };
        let balance = self.actions.balance(place, members.iter().map(|&index| self.rows[index]));
        let chunks = members.chunks((chunk_scores / self.actions.touched.len()).max(256));
        let chunks = Vec::from_iter(chunks.map(|chunk| {
            let chunk = place.indices(chunk.iter().copied());
            let mut targets = self.targets.select(&chunk);
            targets.offsets = &targets.offsets + &balance;
            let none = self
                .none_logit
                .map(|logit| (&targets.labelled * (logit - RULED_OUT) + RULED_OUT).unsqueeze(1));
            (self.states.index_select(0, &chunk), targets, none)
        }));
        let shapes = self.shapes();
        let size = front::size(&shapes);
        let logits = |parameters: &Tensor| {
            self.task.monitor.check()?;
            let rows = self.touched_rows(&self.unpack(parameters, &shapes, recipe))?.tr();
            anyhow::Ok(chunks.iter().map(move |(states, targets, none)| {
                let logits = targets.offsets.addmm(states, &rows);
                (targets, none.iter().fold(logits, |logits, none| Tensor::cat(&[&logits, none], 1)))
            }))
        };
        let zero = place.values([0.0]).squeeze();
        let loss = |parameters: &Tensor| {
            let losses =
                logits(parameters)?.map(|(targets, own)| targets.loss(&own, recipe.criterion));
            Ok(losses.fold(zero.shallow_clone(), |sum, loss| sum + loss))
        };
        let mut curves = Curves::default();
        let (parameters, losses) = minimise_watched((size, place.0), loss, |parameters| {
            if without.is_none() {
                let earnings = logits(parameters)?.map(|(targets, own)| targets.earnings(&own));
                let [earned, weight] = earnings.fold([0.0; 2], |[a, b], [c, d]| [a + c, b + d]);
                curves.rewards.push(earned / weight.max(f64::MIN_POSITIVE));
            }
            Ok(())
        })?;
        (self.fitted)();
        curves.losses = losses.iter().map(|loss| loss / members.len().max(1) as f64).collect();
        Ok((self.unpack(&parameters, &shapes, recipe), curves))
    }

    /// Of the projector, the residuals and the front.
    fn shapes(&self) -> Vec<[i64; 2]> {
        let (inner, outer) = (self.task.encoder.width() as i64, self.states.size()[1]);
        let own = vec![[inner, outer], [self.actions.touched.len() as i64, outer]];
        [own, front::shapes(inner, self.task.settings.low_rank)].concat()
    }

    fn unpack(&self, parameters: &Tensor, shapes: &[[i64; 2]], recipe: Recipe) -> Head {
        let parts = front::split(parameters, shapes);
        Head {
            pooling: front::pooling(self.task.place, &parts[2..], None),
            projector: &parts[0] * (PROJECTOR_SHARE * recipe.freedom),
            residuals: &parts[1] * recipe.freedom,
        }
    }

    fn encode(&self, head: &Head, (starts, tokens): &(Tensor, ActionTokens)) -> Result<Tensor> {
        let shifts = self.task.encoder.shifts(tokens, &head.pooling)?;
        let projected = project(starts, &shifts, &head.projector);
        Ok(if self.start_weight == 0.0 {
            projected
        } else {
            projected + starts * self.start_weight
        })
    }

    pub(super) fn touched_rows(&self, head: &Head) -> Result<Tensor> {
        Ok(self.encode(head, &self.actions.read[0])? + &head.residuals)
    }

    /// A row for every action, in the definition's order.
    pub(super) fn all_rows(&self, head: &Head) -> Result<Tensor> {
        let rows = [self.touched_rows(head)?, self.encode(head, &self.actions.read[1])?];
        Ok(Tensor::cat(&rows, 0).index_select(0, &self.actions.order))
    }
}
