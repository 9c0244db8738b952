//! Fits how much each term counts in one layout.

use anyhow::Result;
use dyad_model::{Layout, Terms, minimise, to_values};
use tch::{Kind, Reduction, Tensor};

use crate::reading::Read;

/// The prior's standard deviation for each weight, around the usual one.
///
/// The written tasks avoid their actions' words on purpose, so they undervalue resemblance and would
/// even count a shared word against an action. Those weights stay as public training rows chose them.
fn freedom(layout: Layout) -> Terms<f32> {
    Terms::from_array(match layout {
        Layout::YesNo => [0.0, 0.0, 0.5, 0.0, 0.0, 0.0, 1.0, 0.0],
        Layout::Labels => [5.0, 0.0, 0.3, 0.3, 0.3, 0.3, 0.0, 0.0],
        Layout::Levels => [2.0, 0.0, 0.3, 0.3, 0.3, 0.3, 0.1, 0.1],
        Layout::Keywords => [0.0; 8],
    })
}

pub(crate) fn as_tensor(weights: Terms<f32>) -> Tensor {
    Tensor::from_slice(&weights.to_array())
}

/// The negative log-likelihood of a task's labels, summed over its rows.
pub(crate) fn loss(task: &Read, logits: &Tensor) -> Tensor {
    logits.cross_entropy_loss::<Tensor>(&task.labels, None, Reduction::Sum, -100, 0.0)
}

pub(crate) fn fit(layout: Layout, tasks: &[&Read]) -> Result<Terms<f32>> {
    let (usual, freedom) = (as_tensor(layout.usual_weights()), as_tensor(freedom(layout)));
    let (change, _) = minimise(usual.size()[0], |change| {
        let weights = change * &freedom + &usual;
        let losses = tasks.iter().map(|task| loss(task, &task.terms.matmul(&weights)));
        Ok(losses.fold(Tensor::from(0f32), |sum, loss| sum + loss))
    })?;
    let fitted = to_values(&(change * freedom + usual));
    Ok(Terms::from_array(std::array::from_fn(|term| fitted[term])))
}

/// Over all rows of some tasks.
#[derive(Clone, Copy)]
pub(crate) struct Figures {
    pub(crate) accuracy: f64,
    pub(crate) loss: f64,
}

impl Figures {
    /// Of the tasks that validate. `logits` has a matrix for each task.
    pub(crate) fn of(tasks: &[&Read], logits: impl IntoIterator<Item = Tensor>) -> Self {
        let (mut rows, mut right, mut total) = (0.0, 0.0, 0.0);
        for (task, logits) in tasks.iter().zip(logits).filter(|(task, _)| task.validates) {
            rows += task.labels.size()[0] as f64;
            right +=
                logits.argmax(1, false).eq_tensor(&task.labels).sum(Kind::Float).double_value(&[]);
            total += loss(task, &logits).double_value(&[]);
        }
        Self { accuracy: right / rows, loss: total / rows }
    }
}
