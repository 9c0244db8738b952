//! The update of the action encoder. What changes starts at zero and is pulled back there, which
//! does the work of a KL penalty.

use std::sync::Arc;

use anyhow::Result;
use dyad_domain::Distribution;
use dyad_kernels::Matrix;
use dyad_model::agent::AgentAdapter;
use dyad_model::{Pooling, minimise_watched, to_matrix, to_values, unit_rows};
use tch::Tensor;

use super::{Move, Played, Training};
use crate::train::axes::principal_axes;
use crate::train::loss::clipped_surrogate;
use crate::train::{Place, front};

/// The projector changes only along this many of the states' principal axes.
const COMPONENTS: i64 = 96;
/// The prior's standard deviations.
const PROJECTOR_FREEDOM: f64 = 0.5;
const GAIN_FREEDOMS: [f32; 3] = [2.0, 2.0, 0.1];
/// Imitation has a whole policy to learn, and not one step from the last.
const LIKENESS_FREEDOM: f64 = 4.0;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Aim {
    /// The action loss of equation 6.
    Reward,
    /// Cross-entropy with the logged probabilities.
    Likeness,
}

/// Steps, with a slot for each action that each permitted.
pub(super) struct Choices {
    /// For each slot.
    step: Tensor,
    logged: Tensor,
    /// For each step.
    slots: Tensor,
    chosen: Tensor,
    advantage: Tensor,
    weight: Tensor,
}

impl Choices {
    /// `scale` multiplies the episodes' weights.
    pub(super) fn new(place: Place, episodes: &[&Played], scale: f64) -> Self {
        let moves = || episodes.iter().flat_map(|episode| &episode.moves);
        let chances = |own: &Move| {
            Vec::from_iter(Distribution::new(&own.logits, None).entries().map(|(_, p)| p as f32))
        };
        let firsts =
            moves().scan(0, |end, own| Some(std::mem::replace(end, *end + own.logits.len())));
        let weights =
            episodes.iter().flat_map(|own| vec![(own.weight() * scale) as f32; own.moves.len()]);
        Self {
            step: place
                .indices(moves().enumerate().flat_map(|(at, own)| vec![at; own.logits.len()])),
            logged: place.values(moves().flat_map(chances)).clamp_min(1e-30),
            slots: place.indices(moves().map(|own| own.logits.len())),
            chosen: place.indices(firsts.zip(moves()).map(|(first, own)| first + own.chosen)),
            advantage: place.values(moves().map(|own| own.advantage as f32)),
            weight: place.values(weights),
        }
    }

    /// Each slot's row of a tensor that has one for each step.
    pub(super) fn spread(&self, by_step: &Tensor) -> Tensor {
        by_step.index_select(0, &self.step)
    }

    pub(super) fn loss(&self, logits: &Tensor, aim: Aim) -> Tensor {
        let nothing = self.weight.zeros_like();
        let highest = Tensor::segment_reduce(
            &logits.detach(),
            "max",
            Some(&self.slots),
            None,
            None,
            0,
            true,
            f64::NEG_INFINITY,
        );
        let logits = logits - self.spread(&highest);
        let logs = &logits - self.spread(&nothing.index_add(0, &self.step, &logits.exp()).log());
        if aim == Aim::Likeness {
            return -logs.dot(&self.logged);
        }
        let ratio = (logs - self.logged.log()).index_select(0, &self.chosen).clamp_max(30).exp();
        clipped_surrogate(&ratio, &self.advantage).dot(&self.weight)
    }
}

/// Returns the incumbent as it has changed, and the loss for a step after each iteration.
pub(super) fn fit(
    training: &Training,
    episodes: &[&Played],
    aim: Aim,
) -> Result<(AgentAdapter, Vec<f64>)> {
    let (task, moves) = (training.task, Vec::from_iter(episodes.iter().flat_map(|own| &own.moves)));
    let (place, incumbent) = (task.place, task.incumbent);
    if moves.len() < 2 {
        return Ok((incumbent.clone(), Vec::new()));
    }
    // The prior is worth so many steps, so their weights have a mean of 1.
    let weights = episodes.iter().map(|own| own.weight() * own.moves.len() as f64);
    let choices = Choices::new(place, episodes, moves.len() as f64 / weights.sum::<f64>());
    let rows = training.rows(incumbent)?;
    let slots = || moves.iter().flat_map(|own| own.permitted.iter().map(move |&at| (own, at)));
    let terms =
        place.matrix(&Matrix::from_rows(3, slots().map(|(own, at)| rows[at].terms(&own.state))));
    let (actions, width) = (place.indices(slots().map(|(_, at)| at)), incumbent.projector.height());
    let starts = place.matrix(&Matrix::from_rows(width, rows.iter().map(|own| &own.start)));
    let sharpness = episodes
        .iter()
        .flat_map(|own| vec![AgentAdapter::sharpness(own.temperature); own.moves.len()]);
    let sharpness = choices.spread(&place.values(sharpness));

    let states = place.matrix(&Matrix::from_rows(
        incumbent.projector.width(),
        moves.iter().map(|own| &own.state),
    ));
    let freedom = if aim == Aim::Reward { 1.0 } else { LIKENESS_FREEDOM };
    let axes = axes(place, &states) * (PROJECTOR_FREEDOM * freedom);
    let (reduced, projector) = (states.matmul(&axes), place.matrix(&incumbent.projector));
    let (projected, gain_freedoms) =
        (states.matmul(&projector.tr()), place.values(GAIN_FREEDOMS) * freedom);
    let own = vec![[axes.size()[1], width as i64], [1, 3]];
    let shapes = [own, front::shapes(width as i64, task.settings.low_rank)].concat();
    let unpack = |parameters: &Tensor| -> (Tensor, Tensor, Pooling<Tensor>) {
        let parts = front::split(parameters, &shapes);
        let gains = place.values(incumbent.gains) + parts[1].view([3]) * &gain_freedoms;
        (
            parts[0].shallow_clone(),
            gains,
            front::pooling(place, &parts[2..], Some(&incumbent.pooling)),
        )
    };
    let loss = |parameters: &Tensor| {
        task.monitor.check()?;
        let (change, gains, pooling) = unpack(parameters);
        let pooled = unit_rows(&(&starts + task.encoder.shifts(&training.tokens, &pooling)?));
        let products =
            choices.spread(&projected.addmm(&reduced, &change)) * pooled.index_select(0, &actions);
        Ok(choices.loss(
            &((terms.mv(&gains) + products.sum_dim_intlist(1, false, None)) * &sharpness),
            aim,
        ))
    };
    let (parameters, losses) = minimise_watched((front::size(&shapes), place.0), loss, |_| Ok(()))?;

    let (change, gains, pooling) = unpack(&parameters);
    let (gains, projector) =
        (to_values(&gains), to_matrix(&(projector + axes.matmul(&change).tr())));
    let (gains, pooling) = (std::array::from_fn(|at| gains[at]), Arc::new(pooling.map(to_matrix)));
    let adapter = AgentAdapter { gains, projector, pooling, update: incumbent.update.clone() };
    Ok((adapter, losses.iter().map(|loss| loss / moves.len() as f64).collect()))
}

/// From a state to its centred principal components, and last to the constant that it ends in.
fn axes(place: Place, states: &Tensor) -> Tensor {
    let (centre, axes) = principal_axes(place, &states.slice(1, 0, -1, 1), COMPONENTS);
    let centring = -centre.unsqueeze(0).matmul(&axes);
    let constant = place.values((1..=states.size()[1]).map(|at| f32::from(at == states.size()[1])));
    Tensor::cat(&[Tensor::cat(&[axes, centring], 0), constant.unsqueeze(1)], 1)
}
