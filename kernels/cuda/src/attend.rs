use anyhow::{Result, ensure};
use dyad_kernels::Heads;
use tch::{Kind, Tensor};

use crate::launch::{LANES, THREADS};
use crate::operands::{MOST_SEQUENCES, describe, float_kind, longest, packs};
use crate::{Kernels, Sequence};

/// Of queries, and of keys.
const TILE: u64 = 16;
const WARPS: u64 = THREADS / LANES;

impl Kernels {
    /// Whether [`Self::attend`] takes such rows.
    pub fn attends(kind: Kind, heads: Heads) -> bool {
        kind == Kind::BFloat16 && [32, 64, 128, 256].contains(&heads.size)
    }

    /// See [`dyad_kernels::attend`]. A sequence's `before` begins with a row of keys and values for
    /// each cached token.
    pub fn attend(
        &self,
        qkv: &Tensor,
        sequences: &[Sequence],
        heads: Heads,
        causal: bool,
    ) -> Result<Tensor> {
        let (height, kind, sharing) =
            (qkv.size2()?.0, Kind::BFloat16, (heads.queries / heads.keys) as u64);
        let (out, address) = self.output(kind, &[height, heads.query_width() as i64])?;
        let window = heads.window.and_then(|window| i32::try_from(window).ok()).unwrap_or(i32::MAX);
        let (kernel, window) =
            (format!("attend_{}", heads.size), if causal { window as u64 } else { 0 });
        for some in sequences.chunks(MOST_SEQUENCES) {
            let (count, tiles) = (some.len() as u64, (longest(some) * sharing).div_ceil(TILE));
            let tasks = count * tiles * heads.keys as u64;
            // Warps share a tile's keys only where there are too few tiles to keep the card busy.
            let most_keys =
                some.iter().map(|own| (own.cached + own.rows.len()) as u64).fold(0, u64::max);
            let idle = 2 * WARPS * self.multiprocessors / tasks.max(1);
            let splits = 1 << idle.min(most_keys.div_ceil(TILE)).clamp(1, WARPS).ilog2();
            let (qkv, some) = self.packed(qkv, some, heads, kind)?;
            let words = [address, qkv, count, tiles, splits, heads.keys as u64, sharing, window];
            // SAFETY: the shapes are checked, and a warp stays within its sequence.
            unsafe {
                self.launch((&kernel, kind), tasks * splits * LANES, &[&words, &some[..]].concat())
            }?;
        }
        Ok(out)
    }

    /// Writes each sequence's keys and values in its `after`, past the rows of the cached tokens.
    pub fn append(&self, qkv: &Tensor, sequences: &[Sequence], heads: Heads) -> Result<()> {
        ensure!(sequences.iter().all(|own| own.after.is_some()), "a sequence has nowhere to go");
        let kind = float_kind(qkv)?;
        let [query_width, key_width] =
            [heads.query_width(), heads.key_width()].map(|own| own as i64);
        for some in sequences.chunks(MOST_SEQUENCES) {
            let (rows, count) = (longest(some), some.len() as u64);
            let (qkv, some) = self.packed(qkv, some, heads, kind)?;
            let words = [&[qkv, rows, packs(query_width)?, packs(key_width)?], &some[..]].concat();
            // SAFETY: the shapes are checked, and blocks past a sequence's last row do nothing.
            unsafe { self.launch(("append", kind), count * rows * THREADS, &words) }?;
        }
        Ok(())
    }

    fn packed(
        &self,
        qkv: &Tensor,
        sequences: &[Sequence],
        heads: Heads,
        kind: Kind,
    ) -> Result<(u64, Vec<u64>)> {
        let (height, width) = (qkv.size2()?.0, 2 * heads.key_width() as i64);
        let sequences = describe(sequences, height, |past, tokens| {
            self.address(past, kind, &[past.size2()?.0.max(tokens as i64), width])
        })?;
        Ok((self.address(qkv, kind, &[height, heads.query_width() as i64 + width])?, sequences))
    }
}
