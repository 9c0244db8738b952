//! All that a batch needs from the host.

use std::cell::OnceCell;

use anyhow::{Result, anyhow};
use dyad_cuda::Sequence;
use tch::{Device, Tensor};

use crate::backend::Packing;

/// The tensors hold `i32`s on the device, and go up in one copy.
pub(crate) struct Plan {
    pub(super) packing: Packing,
    pub(super) tokens: Tensor,
    pub(super) positions: Tensor,
    pub(super) last_rows: Tensor,
    /// For the queries and for the keys: where each sequence begins, and then the end.
    pub(super) bounds: [Tensor; 2],
    /// Each sequence's number of queries, and of keys.
    pub(super) lengths: [Vec<i64>; 2],
    sources: OnceCell<Tensor>,
}

fn bounds(lengths: &[usize]) -> Vec<usize> {
    let ends = lengths.iter().scan(0, |end, length| {
        *end += length;
        Some(*end)
    });
    [0].into_iter().chain(ends).collect()
}

fn upload(indices: impl Iterator<Item = usize>, device: Device) -> Result<Tensor> {
    let indices = indices.map(i32::try_from).collect::<Result<Vec<_>, _>>()?;
    Ok(dyad_cuda::upload(&Tensor::f_from_slice(&indices)?, device)?)
}

impl Plan {
    pub(super) fn new(packing: &Packing, device: Device) -> Result<Self> {
        let lengths = packing
            .sequences
            .iter()
            .map(|own| (own.rows.len(), packing.cached(own) + own.rows.len()));
        let (queries, keys): (Vec<_>, Vec<_>) = lengths.unzip();
        let parts = [
            packing.tokens.iter().map(|&token| token as usize).collect(),
            packing.positions().collect(),
            packing.last_rows().collect(),
            bounds(&queries),
            bounds(&keys),
        ];
        let all = upload(parts.iter().flatten().copied(), device)?;
        let parts = all.f_split_with_sizes(parts.map(|part| part.len() as i64), 0)?;
        let [tokens, positions, last_rows, query_bounds, key_bounds] =
            parts.try_into().map_err(|_| anyhow!("a split has the wrong number of parts"))?;
        Ok(Self {
            packing: packing.clone(),
            tokens,
            positions,
            last_rows,
            bounds: [query_bounds, key_bounds],
            lengths: [queries, keys].map(|own| own.into_iter().map(|n| n as i64).collect()),
            sources: OnceCell::new(),
        })
    }

    /// Each sequence's keys in turn, as rows of all the prefixes followed by the batch's own.
    pub(super) fn sources(&self) -> Result<&Tensor> {
        if let Some(sources) = self.sources.get() {
            return Ok(sources);
        }
        let cached = bounds(&self.packing.prefix_lengths);
        let sources = self.packing.sequences.iter().flat_map(|own| {
            let prefix = own.prefix.map_or(0..0, |index| cached[index]..cached[index + 1]);
            prefix.chain(own.rows.clone().map(|row| cached[cached.len() - 1] + row))
        });
        let sources = upload(sources, self.tokens.device())?;
        Ok(self.sources.get_or_init(|| sources))
    }

    /// As the kernels take them. `before` gives a layer's memory of one of the batch's prefixes.
    pub(super) fn sequences<'a>(
        &self,
        before: impl Fn(usize) -> &'a Tensor,
    ) -> impl Iterator<Item = Sequence<'a>> {
        self.packing.sequences.iter().map(move |own| Sequence {
            rows: own.rows.clone(),
            cached: self.packing.cached(own),
            before: own.prefix.map(&before),
            after: None,
        })
    }
}
