//! The frozen transformers. They hold no request state, so any thread may run them.

mod bert;
mod transformer;

use std::any::Any;
use std::sync::Arc;

use anyhow::{Result, ensure};
pub(crate) use bert::{Bert, SharedOut};
use dyad_kernels::{Heads, Matrix};
use tch::Tensor;
pub(crate) use transformer::Transformer;

/// What a decoder keeps of a prompt's beginning, on its device: keys and values, and the state of
/// any linear attention.
pub struct Prefix {
    layers: Box<dyn Any + Send + Sync>,
    /// All that follows it is read with this too.
    update: Option<Update>,
    pub tokens: usize,
    pub bytes: usize,
}

/// A tenant's low-rank changes to a decoder's last layers, on its device. They apply only to the
/// sequences that begin with [`Prefix::updated`], whatever else is in the batch.
#[derive(Clone)]
pub struct Update(Arc<dyn Any + Send + Sync>);

impl Prefix {
    /// Nothing, for a sequence that begins its prompt.
    pub fn empty() -> Self {
        Self::updated(None)
    }

    pub fn updated(update: Option<Update>) -> Self {
        Self { layers: Box::new(()), update, tokens: 0, bytes: 0 }
    }
}

/// Tokens that follow a prefix.
pub struct Continuation<'a> {
    pub prefix: &'a Prefix,
    pub tokens: &'a [u32],
}

/// Asked before each layer. A pass that nobody waits for any more ends with an error.
pub type Wanted<'a> = &'a dyn Fn() -> bool;

/// A causal language model.
pub trait Decoder: Send + Sync {
    /// The most tokens that a prefix and its continuation may have together.
    fn context(&self) -> usize;

    fn width(&self) -> usize;

    fn vocabulary(&self) -> usize;

    /// The row of the LM head that scores `token`.
    fn head_row(&self, token: u32) -> Vec<f32>;

    /// `before`, followed by `tokens`.
    fn prefill(&self, before: Option<&Prefix>, tokens: &[u32], wanted: Wanted) -> Result<Prefix>;

    /// The final hidden state at the end of each continuation.
    fn last_states(&self, batch: &[Continuation], wanted: Wanted) -> Result<Matrix>;

    /// The same, with each continuation joined to its prefix.
    fn extend(&self, batch: &[Continuation], wanted: Wanted) -> Result<(Vec<Prefix>, Matrix)>;

    /// Each continuation joined to its prefix, and the logits of the token that would come next.
    fn advance(&self, batch: &[Continuation], wanted: Wanted) -> Result<(Vec<Prefix>, Matrix)>;

    /// The hidden state of every token, sequence after sequence, after the last layer that has keys
    /// of its own. On libtorch, gradients reach the factors of an update.
    fn token_states(&self, batch: &[Continuation]) -> Result<Tensor>;

    /// The bound that the model's logits are squashed into, with `tanh`. It keeps their order, so
    /// [`Self::advance`] leaves it to those who draw from them.
    fn logit_cap(&self) -> Option<f32>;

    /// The logits after each of those states, with the cap.
    fn logits(&self, states: &Tensor) -> Result<Tensor>;

    /// The inputs and outputs of what an update changes: each layer's last projection. `None` if
    /// [`Self::token_states`] are not the final ones, so that no update can be trained.
    fn update_shape(&self) -> Option<[usize; 2]>;

    /// From a pair of factors for each layer, the last layer first. Each has a row for each rank.
    fn update(&self, factors: &[[Tensor; 2]]) -> Result<Update>;
}

#[derive(Clone, Copy)]
pub enum Pool {
    FirstToken,
    Sum,
}

/// A bidirectional text encoder.
pub trait Encoder: Send + Sync {
    fn context(&self) -> usize;

    fn width(&self) -> usize;

    /// The final hidden state of every token, sequence after sequence.
    fn token_states(&self, batch: &[&[u32]]) -> Result<Matrix>;

    /// A row for each sequence. It is made on the device, so that little comes back.
    fn pooled(&self, batch: &[&[u32]], pool: Pool) -> Result<Matrix>;
}

fn checked_heads(queries: usize, keys: usize, size: usize) -> Result<Heads> {
    let step = Heads::SIZE_STEP;
    ensure!(
        size > 0 && size.is_multiple_of(step),
        "the head size, {size}, is not a multiple of {step}"
    );
    ensure!(
        keys > 0 && queries.is_multiple_of(keys),
        "{queries} heads cannot share {keys} key heads"
    );
    Ok(Heads { queries, keys, size, window: None })
}

fn check_tokens(tokens: &[u32], room: usize, vocabulary: usize) -> Result<()> {
    ensure!(
        (1..=room).contains(&tokens.len()),
        "{} tokens is not between 1 and {room}",
        tokens.len()
    );
    ensure!(
        tokens.iter().all(|&token| (token as usize) < vocabulary),
        "the tokenizer gave a token that the model does not have"
    );
    Ok(())
}
