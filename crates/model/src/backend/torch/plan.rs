//! All that a batch needs from the host, in one upload.

use anyhow::{Result, anyhow};
use tch::{Device, Tensor};

use crate::backend::Packing;

/// The tensors hold `i32`s on the device.
pub(crate) struct Plan {
    pub(super) tokens: Tensor,
    pub(super) positions: Tensor,
    pub(super) last_rows: Tensor,
    /// Each sequence's keys in turn, as rows of all the prefixes followed by the batch's own.
    pub(super) sources: Tensor,
    /// For the queries and for `sources`: where each sequence begins, and then the end.
    pub(super) bounds: [Tensor; 2],
    /// Each sequence's number of queries, and of keys.
    pub(super) lengths: [Vec<i64>; 2],
    /// Which of the batch's prefixes comes before each sequence.
    pub(super) prefixes: Vec<Option<usize>>,
    pub(super) causal: bool,
}

fn bounds(lengths: &[usize]) -> Vec<usize> {
    let ends = lengths.iter().scan(0, |end, length| {
        *end += length;
        Some(*end)
    });
    [0].into_iter().chain(ends).collect()
}

impl Plan {
    pub(super) fn new(packing: &Packing, device: Device) -> Result<Self> {
        let cached = bounds(&packing.prefix_lengths);
        let all_cached = cached[packing.prefix_lengths.len()];
        let (mut sources, mut queries, mut keys) = (Vec::new(), Vec::new(), Vec::new());
        for sequence in &packing.sequences {
            let prefix = sequence.prefix.map_or(0..0, |index| cached[index]..cached[index + 1]);
            queries.push(sequence.rows.len());
            keys.push(prefix.len() + sequence.rows.len());
            sources.extend(prefix.chain(sequence.rows.clone().map(|row| all_cached + row)));
        }
        let parts = [
            packing.tokens.iter().map(|&token| token as usize).collect(),
            packing.positions().collect(),
            packing.last_rows().collect(),
            sources,
            bounds(&queries),
            bounds(&keys),
        ];
        let all = parts.iter().flatten().map(|&index| i32::try_from(index));
        let all = Tensor::f_from_slice(&all.collect::<Result<Vec<_>, _>>()?)?;
        let sizes = parts.map(|part| part.len() as i64);
        let parts = dyad_cuda::upload(&all, device)?.f_split_with_sizes(sizes, 0)?;
        let [tokens, positions, last_rows, sources, query_bounds, key_bounds] =
            parts.try_into().map_err(|_| anyhow!("a split has the wrong number of parts"))?;
        Ok(Self {
            tokens,
            positions,
            last_rows,
            sources,
            bounds: [query_bounds, key_bounds],
            lengths: [queries, keys].map(|own| own.into_iter().map(|n| n as i64).collect()),
            prefixes: packing.sequences.iter().map(|sequence| sequence.prefix).collect(),
            causal: packing.causal,
        })
    }
}
