//! Trains the projector: from an action's pooled description into the language block.

use anyhow::Result;
use clap::ValueEnum;
use dyad_model::{
    ActionEncoder, ActionTokens, Backbone, Descriptions, Matrix, Pooling, SentenceEncoder,
    minimise, to_tensor,
};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tch::{Device, Kind, Tensor};

use crate::reading::Read;
use crate::weights::{Figures, loss};

/// The prior's standard deviations, tried in turn while the validation loss falls.
const FREEDOMS: [f64; 4] = [0.4, 0.8, 1.4, 2.2];
const QUERY_FREEDOM: f64 = 0.1;
const MLP_FREEDOM: f64 = 0.1;
const MLP_WIDTH: i64 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(crate) enum PoolingKind {
    Attention,
    Mlp,
    Mean,
}

pub(crate) struct Projection {
    pub(crate) pooling: Pooling<Tensor>,
    /// Into the hidden state less its centre.
    pub(crate) projector: Tensor,
}

pub(crate) struct Training<'a> {
    encoder: &'a SentenceEncoder,
    tasks: &'a [&'a Read],
    kind: PoolingKind,
    /// Of all the tasks' actions, one task after another.
    actions: ActionTokens,
    /// All rows' hidden states less the centre, over `spread`. A row's length is about 1.
    states: Tensor,
    spread: Tensor,
}

impl<'a> Training<'a> {
    pub(crate) fn new(
        (backbone, network): (&'a Backbone, ActionEncoder),
        tasks: &'a [&'a Read],
        centre: &Tensor,
        (kind, descriptions): (PoolingKind, Descriptions),
    ) -> Result<Self> {
        let windows = tasks.iter().flat_map(|Read { definition, .. }| {
            definition.actions.iter().map(|action| {
                backbone.action_window(network, &definition.description, &descriptions.of(action))
            })
        });
        let actions = backbone.read_actions(network, windows.collect::<Result<_>>()?)?;
        let encoder = &backbone.sentence;
        let centred =
            Tensor::cat(&Vec::from_iter(tasks.iter().map(|task| &task.hidden)), 0) - centre;
        let spread = (centred.square().mean_dim(0, true, None) * centred.size()[1]).sqrt() + 1e-3;
        Ok(Self { encoder, tasks, kind, actions, states: centred / &spread, spread })
    }

    /// What the projection adds to each task's logits.
    pub(crate) fn logits(&self, projection: &Projection) -> Result<Vec<Tensor>> {
        let sizes = |size: fn(&Read) -> usize| {
            Vec::from_iter(self.tasks.iter().map(|task| size(task) as i64))
        };
        let pooled = self.encoder.pooled(&self.actions, &projection.pooling)?;
        let states = self.states.matmul(&(&projection.projector * &self.spread).tr());
        let states = states.split_with_sizes(sizes(|task| task.labels.numel()), 0);
        let pooled = pooled.split_with_sizes(sizes(|task| task.definition.actions.len()), 0);
        Ok(states.iter().zip(pooled).map(|(states, pooled)| states.matmul(&pooled.tr())).collect())
    }

    /// `before` has each task's logits without the projector. With a freedom of 0 it adds nothing.
    pub(crate) fn train(&self, before: &[Tensor]) -> Result<Projection> {
        let total = |projection: &Projection| {
            anyhow::Ok(Vec::from_iter(
                self.logits(projection)?.iter().zip(before).map(|(own, rest)| own + rest),
            ))
        };
        let size = self.shapes().iter().map(|[height, width]| height * width).sum();
        let nothing = self.unpack(&Tensor::zeros([size], (Kind::Float, Device::Cpu)), 0.0);
        let mut best = (Figures::of(self.tasks, total(&nothing)?), nothing);
        for freedom in FREEDOMS {
            let (parameters, _) = minimise(size, |parameters| {
                let tasks = self.tasks.iter().zip(total(&self.unpack(parameters, freedom))?);
                let losses =
                    tasks.filter(|(task, _)| !task.validates).map(|(task, own)| loss(task, &own));
                Ok(losses.fold(Tensor::from(0f32), |sum, loss| sum + loss))
            })?;
            let projection = self.unpack(&parameters, freedom);
            let figures = Figures::of(self.tasks, total(&projection)?);
            if figures.loss >= best.0.loss {
                break;
            }
            best = (figures, projection);
        }
        Ok(best.1)
    }

    fn shapes(&self) -> [[i64; 2]; 4] {
        let (inner, outer) = (self.actions.width(), self.states.size()[1]);
        [[inner, outer], [1, inner], [inner, MLP_WIDTH], [MLP_WIDTH, 1]]
    }

    fn unpack(&self, parameters: &Tensor, freedom: f64) -> Projection {
        let shapes = self.shapes();
        let parts = parameters.split_with_sizes(shapes.map(|[height, width]| height * width), 0);
        let [projector, query, first, second] =
            std::array::from_fn(|at| parts[at].view(shapes[at]));
        let mlp = (self.kind == PoolingKind::Mlp).then(|| {
            // Were both layers to start at zero, neither would get a gradient.
            let mut seeded = StdRng::seed_from_u64(0);
            let start = (0..first.numel()).map(|_| seeded.random_range(-0.1..0.1f32));
            let start = to_tensor(&Matrix::new(MLP_WIDTH as usize, start.collect()));
            [start + first * MLP_FREEDOM, second * MLP_FREEDOM]
        });
        let query = query * if self.kind == PoolingKind::Attention { QUERY_FREEDOM } else { 0.0 };
        let pooling = Pooling { query, mlp, low_rank: Vec::new() };
        Projection { pooling, projector: projector * freedom / &self.spread }
    }
}
