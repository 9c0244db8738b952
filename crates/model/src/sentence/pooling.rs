//! The trainable front of the action encoder: low-rank updates, then attention pooling.
//!
//! Training and scoring both run this, on libtorch. It gives the *shift* from an action's frozen
//! vector, which is zero until it is trained.

use anyhow::Result;
use tch::{Device, Kind, Tensor};

use super::SentenceEncoder;
use crate::backend::Torch;
use crate::checkpoint::Checkpoint;
use crate::networks::Bert;
use crate::{to_tensor, unit_rows};

const HEADS: i64 = 8;
/// An action's name and the start of its description are enough to place it.
const POOLED_TOKENS: usize = 64;
const BATCH_WINDOWS: usize = 24;

pub struct Pooling<T> {
    /// One row, cut into heads. At zero it is mean pooling.
    pub query: T,
    /// The two layers of a network that scores each token for all heads alike.
    pub mlp: Option<[T; 2]>,
    /// For each of the backbone's last layers, a factorised update of its queries, keys and values.
    pub low_rank: Vec<[T; 2]>,
}

impl<T> Pooling<T> {
    pub fn map<U>(&self, convert: impl Fn(&T) -> U) -> Pooling<U> {
        let low_rank = self.low_rank.iter().map(|factors| factors.each_ref().map(&convert));
        let mlp = self.mlp.as_ref().map(|layers| layers.each_ref().map(&convert));
        Pooling { query: convert(&self.query), mlp, low_rank: low_rank.collect() }
    }
}

/// Some actions as the frozen backbone read them.
pub struct ActionTokens {
    windows: Vec<Vec<u32>>,
    states: Tensor,
    /// Each token's action.
    owners: Tensor,
    means: Tensor,
}

impl ActionTokens {
    /// `states` has a row for each token of each window.
    pub(crate) fn new(windows: Vec<Vec<u32>>, states: Tensor) -> Self {
        let owners = windows.iter().zip(0i64..).flat_map(|(window, at)| vec![at; window.len()]);
        let owners = Tensor::from_slice(&Vec::from_iter(owners));
        let means = unit_rows(&sum_by(&owners, windows.len(), &states));
        Self { windows, states, owners, means }
    }

    pub fn width(&self) -> i64 {
        self.states.size()[1]
    }

    /// The action encoder runs where its input is.
    pub fn on(self, device: Device) -> Self {
        let [states, owners, means] = [self.states, self.owners, self.means].map(|x| x.to(device));
        Self { windows: self.windows, states, owners, means }
    }
}

/// What the projector adds to the rows of actions with these frozen vectors and shifts.
pub fn project(starts: &Tensor, shifts: &Tensor, projector: &Tensor) -> Tensor {
    unit_rows(&(starts + shifts)).matmul(projector)
}

impl SentenceEncoder {
    /// The input to [`Self::read_actions`] for an action with this summary.
    pub fn pooled_window(&self, summary: &str) -> Result<Vec<u32>> {
        self.first_tokens(summary, POOLED_TOKENS)
    }

    pub fn read_actions(&self, windows: Vec<Vec<u32>>) -> Result<ActionTokens> {
        let mut states = vec![Tensor::zeros([0, self.width() as i64], (Kind::Float, Device::Cpu))];
        for batch in batches(&windows) {
            states.push(to_tensor(&self.encoder.token_states(&batch)?));
        }
        Ok(ActionTokens::new(windows, Tensor::cat(&states, 0)))
    }

    pub fn shifts(&self, tokens: &ActionTokens, pooling: &Pooling<Tensor>) -> Result<Tensor> {
        Ok(self.pooled(tokens, pooling)? - &tokens.means)
    }

    /// A unit row for each action. Gradients reach `pooling`.
    pub fn pooled(&self, tokens: &ActionTokens, pooling: &Pooling<Tensor>) -> Result<Tensor> {
        let ActionTokens { windows, owners, means, .. } = tokens;
        if windows.is_empty() {
            return Ok(means.shallow_clone());
        }
        let states = if pooling.low_rank.is_empty() {
            tokens.states.shallow_clone()
        } else {
            self.updated_states(tokens, &pooling.low_rank)?
        };
        let by_head = states.unflatten(1, [HEADS, -1]);
        let mut scores =
            (&by_head * pooling.query.view([HEADS, -1])).sum_dim_intlist(2, true, None);
        if let Some([first, second]) = &pooling.mlp {
            scores += states.matmul(first).tanh().matmul(second).unsqueeze(2);
        }
        let weights = scores.clamp(-30, 30).exp();
        let sum = |values: &Tensor| sum_by(owners, windows.len(), values);
        Ok(unit_rows(&(sum(&(by_head * &weights)) / sum(&weights)).flatten(1, 2)))
    }

    fn updated_states(&self, tokens: &ActionTokens, low_rank: &[[Tensor; 2]]) -> Result<Tensor> {
        let device = tokens.states.device();
        let differentiable = &self.differentiable[usize::from(device.is_cuda())];
        let network = match differentiable.get() {
            Some(network) => network,
            None => {
                let backend = Torch::new(device, Kind::Float);
                let loaded = Bert::load(backend, &Checkpoint::open(&self.folder)?)?;
                differentiable.get_or_init(|| loaded)
            }
        };
        let states = batches(&tokens.windows).map(|batch| {
            let states =
                network.forward(&network.plan(&batch)?, |layers_above, input, projected| {
                    Ok(match low_rank.iter().rev().nth(layers_above) {
                        Some([down, up]) => (&*projected + input.matmul(down).matmul(up)).into(),
                        None => projected,
                    })
                })?;
            Ok(states.shallow_clone())
        });
        Ok(Tensor::cat(&states.collect::<Result<Vec<_>>>()?, 0))
    }
}

fn batches(windows: &[Vec<u32>]) -> impl Iterator<Item = Vec<&[u32]>> {
    windows.chunks(BATCH_WINDOWS).map(|batch| batch.iter().map(Vec::as_slice).collect())
}

fn sum_by(owners: &Tensor, count: usize, values: &Tensor) -> Tensor {
    let mut shape = values.size();
    shape[0] = count as i64;
    Tensor::zeros(shape, (Kind::Float, values.device())).index_add(0, owners, values)
}
