//! A state's vector on its way to being multiplied by a block of `Z`.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::{Block, Policy, Weights};
use crate::Torch;

#[derive(Clone)]
pub struct Query {
    block: Arc<Block>,
    pub(super) vector: Vec<f32>,
    products: Option<Vec<f32>>,
}

impl Policy {
    pub fn sentence_query(&self, vector: Vec<f32>) -> Query {
        match &self.weights {
            Weights::Untrained(_) => Query::new(&self.starts, vector),
            Weights::Tuned(tuned) => Query::new(&tuned.sentence.matrix, vector),
        }
    }

    /// `hidden` is the language model's last hidden state.
    pub fn language_query(&self, hidden: Vec<f32>) -> Query {
        match &self.weights {
            Weights::Untrained(readout) => Query::new(&readout.rows, hidden),
            Weights::Tuned(tuned) => Query::new(&tuned.language.matrix, hidden),
        }
    }
}

impl Query {
    pub fn new(block: &Arc<Block>, vector: Vec<f32>) -> Self {
        Self { block: block.clone(), vector, products: None }
    }

    /// The products of any tenants' queries, in one step on the device that holds their blocks.
    pub fn on_device(torch: Torch, queries: &[Self]) -> Result<Vec<Vec<f32>>> {
        let pairs = queries.iter().map(|Self { block, vector, .. }| {
            Ok((block.resident().context("a block is not on the device")?, &vector[..]))
        });
        torch.products(&pairs.collect::<Result<Vec<_>>>()?)
    }

    pub fn rows(&self) -> usize {
        self.block.height()
    }

    pub fn set_products(&mut self, products: Vec<f32>) {
        self.products = Some(products);
    }

    /// One for each row. Unless they have been set, they are worked out here.
    pub fn take_products(&mut self) -> Vec<f32> {
        self.products.take().unwrap_or_else(|| self.block.products(&self.vector))
    }
}
