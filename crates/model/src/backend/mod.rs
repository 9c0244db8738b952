//! The operations that networks are written in, so that each network is written once.

mod int8;
mod torch;

use std::ops::Range;

use anyhow::Result;
use dyad_kernels::{Activation, DeltaRule, Heads, Matrix, Sequence};
pub(crate) use int8::Int8;
use tch::Tensor;
pub(crate) use torch::Frozen;
pub use torch::Torch;

use crate::checkpoint::Weight;

/// Where the sequences of a packed batch lie, and what each may attend to.
#[derive(Clone)]
pub(crate) struct Packing {
    pub(crate) tokens: Vec<u32>,
    pub(crate) sequences: Vec<Sequence>,
    pub(crate) prefix_lengths: Vec<usize>,
    pub(crate) causal: bool,
}

impl Packing {
    pub(crate) fn new(causal: bool) -> Self {
        Self { tokens: Vec::new(), sequences: Vec::new(), prefix_lengths: Vec::new(), causal }
    }

    pub(crate) fn push(&mut self, tokens: &[u32], prefix: Option<usize>) {
        let start = self.tokens.len();
        self.tokens.extend(tokens);
        self.sequences.push(Sequence { rows: start..self.tokens.len(), prefix });
    }

    pub(crate) fn last_rows(&self) -> impl Iterator<Item = usize> {
        self.sequences.iter().map(|sequence| sequence.rows.end - 1)
    }

    /// How many tokens come before one of the sequences.
    pub(crate) fn cached(&self, sequence: &Sequence) -> usize {
        sequence.prefix.map_or(0, |prefix| self.prefix_lengths[prefix])
    }

    /// Each row's position in its sequence, counting the prefix.
    pub(crate) fn positions(&self) -> impl Iterator<Item = usize> {
        self.sequences.iter().flat_map(|own| (self.cached(own)..).take(own.rows.len()))
    }
}

pub(crate) trait Backend: Send + Sync + 'static {
    /// Activations, a token to a row.
    type Rows: Send + Sync;
    type Vector: Send + Sync;
    /// A row for each token of the vocabulary, or for each position.
    type Table: Send + Sync;
    type Linear: Send + Sync;
    /// One layer's keys and values for a prompt's beginning.
    type Past: Send + Sync;
    /// What a layer of linear attention has in their place.
    type State: Send + Sync;
    /// A [`Packing`] in the form that the operations need. One serves every layer.
    type Plan;

    fn vector(&self, weight: &Weight) -> Result<Self::Vector>;
    fn table(&self, weight: Weight) -> Result<Self::Table>;
    /// One layer that gives the outputs of all `weights` side by side, and then activates them.
    /// `biases` may be empty.
    fn linear(
        &self,
        weights: &[Weight],
        biases: &[Weight],
        activation: Activation,
    ) -> Result<Self::Linear>;
    fn plan(&self, packing: &Packing) -> Result<Self::Plan>;
    fn download(&self, x: Self::Rows) -> Result<Matrix>;
    /// From and to a tensor of `f32`. libtorch keeps its gradient.
    fn import(&self, x: &Tensor) -> Result<Self::Rows>;
    fn export(&self, x: Self::Rows) -> Result<Tensor>;

    fn by_token(&self, table: &Self::Table, plan: &Self::Plan) -> Result<Self::Rows>;
    fn by_position(&self, table: &Self::Table, plan: &Self::Plan) -> Result<Self::Rows>;
    /// These three give a row for each sequence.
    fn first_rows(&self, x: &Self::Rows, plan: &Self::Plan) -> Result<Self::Rows>;
    fn last_rows(&self, x: &Self::Rows, plan: &Self::Plan) -> Result<Self::Rows>;
    fn sum_rows(&self, x: &Self::Rows, plan: &Self::Plan) -> Result<Self::Rows>;
    fn add(&self, x: Self::Rows, y: &Self::Rows) -> Result<Self::Rows>;
    fn multiply(&self, x: Self::Rows, y: &Self::Rows) -> Result<Self::Rows>;
    fn scale(&self, x: Self::Rows, factor: f32) -> Result<Self::Rows>;
    fn columns(&self, x: &Self::Rows, columns: Range<usize>) -> Result<Self::Rows>;
    /// Writes a row of `queries` over those of each sequence's last row.
    fn replace_last_queries(
        &self,
        qkv: &mut Self::Rows,
        queries: &Self::Rows,
        plan: &Self::Plan,
    ) -> Result<()>;
    /// For each sequence, its prefix followed by the keys and values of its rows.
    fn remember(
        &self,
        qkv: &Self::Rows,
        prefixes: &[&Self::Past],
        heads: Heads,
        plan: &Self::Plan,
    ) -> Result<Vec<Self::Past>>;
    fn bytes(&self, past: &Self::Past) -> usize;
    fn state_bytes(&self, state: &Self::State) -> usize;
    fn project(&self, x: &Self::Rows, layer: &Self::Linear) -> Result<Self::Rows>;
    /// `total` plus the projection.
    fn project_onto(
        &self,
        total: Self::Rows,
        x: &Self::Rows,
        layer: &Self::Linear,
    ) -> Result<Self::Rows>;
    /// Adds `x downᵀ up` to some rows of `total`.
    fn add_low_rank(
        &self,
        total: Self::Rows,
        x: &Self::Rows,
        rows: Range<usize>,
        factors: &[Self::Rows; 2],
    ) -> Result<Self::Rows>;
    fn rms_norm(&self, x: &Self::Rows, gain: &Self::Vector, epsilon: f32) -> Result<Self::Rows>;
    /// See [`dyad_kernels::rms_norm_heads`].
    fn rms_norm_heads(&self, x: Self::Rows, norm: &HeadNorm<Self::Vector>) -> Result<Self::Rows>;
    fn layer_norm(&self, x: Self::Rows, norm: &LayerNorm<Self::Vector>) -> Result<Self::Rows>;
    /// See [`dyad_kernels::delta_rule`].
    fn delta_rule(
        &self,
        x: &Self::Rows,
        rule: &DeltaRule<Self::Vector>,
        prefixes: &[&Self::State],
        plan: &Self::Plan,
        keeps: bool,
    ) -> Result<(Self::Rows, Vec<Self::State>)>;
    /// See [`dyad_kernels::rotate`].
    fn rotate(&self, qkv: Self::Rows, angles: &Self::Rows, heads: Heads) -> Result<Self::Rows>;
    /// See [`dyad_kernels::attend`].
    fn attend(
        &self,
        qkv: &Self::Rows,
        prefixes: &[&Self::Past],
        heads: Heads,
        plan: &Self::Plan,
    ) -> Result<Self::Rows>;
}

pub(crate) struct HeadNorm<Vector> {
    pub(crate) gains: Vector,
    pub(crate) size: usize,
    pub(crate) epsilon: f32,
}

pub(crate) struct LayerNorm<Vector> {
    pub(crate) weight: Vector,
    pub(crate) bias: Vector,
    pub(crate) epsilon: f32,
}
