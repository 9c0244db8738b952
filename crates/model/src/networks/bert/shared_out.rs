//! The encoder on the CPU. Its layers are too small to share out one by one, so each thread takes
//! some of the tokens through all of them. The bits are the same however they are shared.

use anyhow::Result;
use dyad_kernels::{KeysValues, Matrix, alone, attend_to};
use rayon::prelude::*;

use super::Bert;
use crate::backend::{Backend, Int8, Packing};
use crate::networks::{Encoder, Pool};

/// A share's activations stay in the second-level cache.
const SHARE_TOKENS: usize = 72;
/// With fewer, a thread would do little but read the weights.
const LEAST_TOKENS: usize = 4;

pub(crate) struct SharedOut(pub(crate) Bert<Int8>);

/// Some tokens of a sequence, between two layers' attention.
struct Part {
    x: Matrix,
    qkv: Matrix,
    own: KeysValues,
}

fn stacked<'a>(width: usize, parts: impl IntoIterator<Item = &'a Matrix>) -> Matrix {
    Matrix::new(width, Vec::from_iter(parts.into_iter().map(Matrix::values)).concat())
}

/// Runs of about the same number of tokens, as many for each thread.
fn shares<'a, 'b>(batch: &'a [&'b [u32]], threads: usize) -> Vec<&'a [&'b [u32]]> {
    let total: usize = batch.iter().map(|tokens| tokens.len()).sum();
    let (count, mut before) = (total.div_ceil(SHARE_TOKENS).next_multiple_of(threads), 0);
    // A sequence belongs to the share that its middle falls in.
    let share = |start: usize, tokens: &[u32]| (start + tokens.len() / 2) * count / total.max(1);
    let runs = batch.chunk_by(|first, second| {
        before += first.len();
        share(before - first.len(), first) == share(before, second)
    });
    Vec::from_iter(runs)
}

impl SharedOut {
    /// `finish` gets each share's final states, and its results are stacked.
    fn run(
        &self,
        batch: &[&[u32]],
        finish: impl Fn(Matrix, &Packing) -> Result<Matrix> + Sync,
    ) -> Result<Matrix> {
        let (bert, threads) = (&self.0, rayon::current_num_threads());
        if let [tokens] = batch {
            let plan = bert.plan(batch)?;
            return finish(
                self.in_parts(&plan, threads.min(tokens.len().div_ceil(LEAST_TOKENS)))?,
                &plan,
            );
        }
        let finished = shares(batch, threads).into_par_iter().with_max_len(1).map(|share| {
            let plan = bert.plan(share)?;
            alone(|| finish(bert.forward(&plan, |_, _, projected| Ok(projected))?, &plan))
        });
        Ok(stacked(self.width(), &finished.collect::<Result<Vec<_>>>()?))
    }

    /// One sequence. The threads meet once in each layer, to pass on their keys and values.
    fn in_parts(&self, plan: &Packing, count: usize) -> Result<Matrix> {
        let (bert @ Bert { backend, heads, layers, .. }, width) = (&self.0, self.width());
        let embedded = alone(|| bert.embed(plan))?;
        let parts =
            embedded.values().chunks(embedded.height().div_ceil(count) * width).map(|rows| Part {
                x: Matrix::new(width, rows.into()),
                qkv: Matrix::zeros(0, width),
                own: KeysValues::default(),
            });
        let mut parts = Vec::from_iter(parts);
        for next in 0..=layers.len() {
            let all = KeysValues::joined(parts.iter().map(|part| &part.own));
            let step = |Part { mut x, mut qkv, mut own }| {
                if let Some(layer) = layers[..next].last() {
                    x = bert.after_attention(layer, x, &attend_to(&qkv, &all, *heads))?;
                }
                if let Some(layer) = layers.get(next) {
                    qkv = backend.project(&x, &layer.query_key_value)?;
                    own = KeysValues::default().followed_by(&qkv, 0..qkv.height(), *heads);
                }
                Ok(Part { x, qkv, own })
            };
            parts =
                parts.into_par_iter().map(|part| alone(|| step(part))).collect::<Result<_>>()?;
        }
        Ok(stacked(width, parts.iter().map(|part| &part.x)))
    }
}

impl Encoder for SharedOut {
    fn context(&self) -> usize {
        self.0.context()
    }

    fn width(&self) -> usize {
        self.0.width()
    }

    fn token_states(&self, batch: &[&[u32]]) -> Result<Matrix> {
        self.run(batch, |states, _| Ok(states))
    }

    fn pooled(&self, batch: &[&[u32]], pool: Pool) -> Result<Matrix> {
        self.run(batch, |states, plan| self.0.pool(&states, plan, pool))
    }
}
