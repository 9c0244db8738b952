//! What the layers of one forward pass share.

use std::collections::HashMap;
use std::ops::Range;

use anyhow::{Context, Result};

use crate::backend::{Backend, Packing};
use crate::networks::Update;

/// Some rows, and the two factors that change one layer for them.
pub(super) type Updated<'a, B> = (Range<usize>, &'a [<B as Backend>::Rows; 2]);

/// Which of each sequence's rows a layer has.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rows {
    All,
    Last,
}

/// What one layer keeps of a prompt's beginning.
pub(super) enum Memory<B: Backend> {
    KeysValues(B::Past),
    State(B::State),
}

impl<B: Backend> Memory<B> {
    pub(super) fn keys_values(&self) -> Option<&B::Past> {
        if let Self::KeysValues(past) = self { Some(past) } else { None }
    }

    pub(super) fn state(&self) -> Option<&B::State> {
        if let Self::State(state) = self { Some(state) } else { None }
    }

    pub(super) fn bytes(&self, backend: &B) -> usize {
        match self {
            Self::KeysValues(past) => backend.bytes(past),
            Self::State(state) => backend.state_bytes(state),
        }
    }
}

pub(super) struct Pass<'a, B: Backend> {
    pub(super) backend: &'a B,
    pub(super) packing: Packing,
    pub(super) plan: B::Plan,
    /// For each of the packing's prefixes, each layer's memory.
    pub(super) prefixes: Vec<&'a [Memory<B>]>,
    /// Each row's, for each of the model's rotations.
    pub(super) angles: Vec<B::Rows>,
    /// For each sequence, the layers' memories of it and its prefix, if they are wanted.
    pub(super) kept: Option<Vec<Vec<Memory<B>>>>,
    /// The rotated queries, keys and values of the layers that later ones borrow from.
    pub(super) lent: HashMap<usize, B::Rows>,
    /// One for each sequence.
    pub(super) updates: Vec<Option<&'a Update>>,
}

impl<'a, B: Backend> Pass<'a, B> {
    /// Those of the layer that is `depth` below the last.
    pub(super) fn updates(&self, depth: usize, rows: Rows) -> Result<Vec<Updated<'a, B>>> {
        let mut found = Vec::new();
        for (at, (update, own)) in self.updates.iter().zip(&self.packing.sequences).enumerate() {
            let Some(Update(layers)) = update else { continue };
            let layers = layers.downcast_ref::<Vec<[B::Rows; 2]>>();
            let rows = if rows == Rows::All { own.rows.clone() } else { at..at + 1 };
            let factors = layers.context("another decoder's update")?.get(depth);
            found.extend(factors.map(|factors| (rows, factors)));
        }
        Ok(found)
    }

    /// One layer's memory of each prefix.
    pub(super) fn before<T>(
        &self,
        layer: usize,
        kind: fn(&Memory<B>) -> Option<&T>,
    ) -> Result<Vec<&'a T>> {
        let memories = self.prefixes.iter().map(|&layers| kind(layers.get(layer)?));
        memories.collect::<Option<_>>().context("another decoder's prefix")
    }
}
