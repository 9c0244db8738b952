//! One layer's keys and values for a prompt's beginning, which can grow without being copied.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use dyad_cuda::Sequence;
use dyad_kernels::Heads;
use tch::Tensor;

use super::attention::keys_values;
use super::plan::Plan;
use super::{Frozen, Torch};

/// Left after a sequence that grows a token at a time.
const SPARE_ROWS: usize = 64;

/// The first rows of a store. A row holds a token's keys and then its values.
pub(crate) struct Past {
    store: Arc<Store>,
    length: usize,
}

struct Store {
    rows: Frozen,
    capacity: usize,
    /// Each row is written once, by whoever moved this past it, and is read only after that.
    claimed: AtomicUsize,
}

impl Past {
    /// Its own rows, and any later ones.
    pub(super) fn store(&self) -> &Tensor {
        &self.store.rows
    }

    pub(super) fn rows(&self) -> Result<Tensor> {
        Ok(self.store().f_narrow(0, 0, self.length as i64)?)
    }

    /// `None` if there is no room, or another sequence has gone on from here.
    fn claim(&self, length: usize) -> Option<Self> {
        let Store { capacity, claimed, .. } = &*self.store;
        let take =
            || claimed.compare_exchange(self.length, length, Ordering::Relaxed, Ordering::Relaxed);
        (length <= *capacity && take().is_ok()).then(|| Self { store: self.store.clone(), length })
    }
}

impl Torch {
    pub(super) fn lengthen(
        &self,
        qkv: &Tensor,
        prefixes: &[&Past],
        heads: Heads,
        plan: &Plan,
    ) -> Result<Vec<Past>> {
        let longer =
            plan.packing.sequences.iter().map(|own| {
                self.make_room(own.prefix.map(|at| prefixes[at]), own.rows.len(), heads)
            });
        let longer = longer.collect::<Result<Vec<_>>>()?;
        let sequences = plan.sequences(|at| prefixes[at].store()).zip(&longer);
        let sequences = sequences.map(|(own, past)| Sequence { after: Some(past.store()), ..own });
        if let Some(kernels) = self.kernels {
            return kernels.append(qkv, &Vec::from_iter(sequences), heads).map(|()| longer);
        }
        let fresh = keys_values(qkv, heads)?;
        for (own, past) in sequences.zip(&longer) {
            let (start, count) = (own.rows.start as i64, own.rows.len() as i64);
            let mut room = past.store().f_narrow(0, own.cached as i64, count)?;
            room.f_copy_(&fresh.f_narrow(0, start, count)?)?;
        }
        Ok(longer)
    }

    /// `earlier`, and then so many rows that are yet to be written.
    fn make_room(&self, earlier: Option<&Past>, rows: usize, heads: Heads) -> Result<Past> {
        let length = earlier.map_or(0, |earlier| earlier.length) + rows;
        if let Some(past) = earlier.and_then(|earlier| earlier.claim(length)) {
            return Ok(past);
        }
        let capacity = length + if rows == 1 { SPARE_ROWS } else { 0 };
        let shape = [capacity as i64, 2 * heads.key_width() as i64];
        let rows = Frozen(Tensor::f_empty(shape, (self.kind, self.device))?);
        if let Some(earlier) = earlier {
            rows.f_narrow(0, 0, earlier.length as i64)?.f_copy_(&earlier.rows()?)?;
        }
        Ok(Past { store: Arc::new(Store { rows, capacity, claimed: length.into() }), length })
    }
}
