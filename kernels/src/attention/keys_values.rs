//! Keys and values in bf16, laid out as attention reads them.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, u32x16};
use rayon::prelude::*;

use super::Heads;
use crate::Matrix;
use crate::lanes::{LANES, vectorised};
use crate::tasks::rows_per_task;

/// The values in one [`Packed`].
pub(super) const SPAN: usize = 2 * LANES;
const HIGH: u32 = 0xffff_0000;

/// Two vectors: the first in the low halves, and the second in the high.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct Packed([u32; LANES]);

/// One layer's, for a prompt's beginning. A longer prompt shares them.
#[derive(Clone, Default)]
pub struct KeysValues(Vec<Arc<Run>>);

struct Run {
    tokens: usize,
    heads: Vec<Vec<Packed>>,
}

/// One head of consecutive tokens.
#[derive(Clone, Copy)]
pub(super) struct PackedHead<'a> {
    pub(super) tokens: usize,
    /// `[span of tokens][dimension]`
    pub(super) keys: &'a [Packed],
    /// `[span of dimensions][token]`
    pub(super) values: &'a [Packed],
}

impl<'a> PackedHead<'a> {
    pub(super) fn new(packed: &'a [Packed], tokens: usize, size: usize) -> Self {
        let (keys, values) = packed.split_at(tokens.div_ceil(SPAN) * size);
        Self { tokens, keys, values }
    }

    /// What [`pack`] would have made of both heads' tokens, which must fit in one span.
    fn sharing_a_span_with(self, next: Self) -> Vec<Packed> {
        let mut out =
            Vec::<Packed>::with_capacity(self.keys.len() + self.values.len() + next.values.len());
        out.extend(self.keys);
        for (from, to) in (0..next.tokens).zip(self.tokens..) {
            for (out, keys) in out.iter_mut().zip(next.keys) {
                let key = keys.0[from % LANES] >> (from / LANES * 16) & !HIGH;
                out.0[to % LANES] |= key << (to / LANES * 16);
            }
        }
        for (own, next) in self.values.chunks(self.tokens).zip(next.values.chunks(next.tokens)) {
            out.extend(own.iter().chain(next));
        }
        out
    }
}

impl KeysValues {
    /// These, followed by the keys and values of some rows of `qkv`.
    pub fn followed_by(&self, qkv: &Matrix, rows: Range<usize>, heads: Heads) -> Self {
        // A run's keys take whole spans, so the tokens of generation have to share theirs.
        let (earlier, last) = match self.0.split_last() {
            Some((last, earlier)) if last.tokens + rows.len() <= SPAN => (earlier, Some(last)),
            _ => (&self.0[..], None),
        };
        let packed = (0..heads.keys)
            .into_par_iter()
            .with_min_len(rows_per_task(rows.len() * heads.size))
            .map(|head| {
                let mut packed = Vec::new();
                pack(qkv, rows.clone(), heads, head, &mut packed);
                let Some(last) = last else { return packed };
                PackedHead::new(&last.heads[head], last.tokens, heads.size)
                    .sharing_a_span_with(PackedHead::new(&packed, rows.len(), heads.size))
            });
        let tokens = last.map_or(0, |last| last.tokens) + rows.len();
        let run = Arc::new(Run { tokens, heads: packed.collect() });
        Self(earlier.iter().cloned().chain([run]).collect())
    }

    /// One after another. Nothing is copied.
    pub fn joined<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        Self(parts.into_iter().flat_map(|part| &part.0).cloned().collect())
    }

    pub fn tokens(&self) -> usize {
        self.0.iter().map(|run| run.tokens).sum()
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().flat_map(|run| &run.heads).map(|head| size_of_val(&head[..])).sum()
    }

    pub(super) fn head(
        &self,
        index: usize,
        size: usize,
    ) -> impl Iterator<Item = PackedHead<'_>> + Clone {
        self.0.iter().map(move |run| PackedHead::new(&run.heads[index], run.tokens, size))
    }
}

#[inline(always)]
pub(super) fn unpack<S: Simd>(simd: S, packed: &Packed) -> [f32x16<S>; 2] {
    let bits = u32x16::load_array_ref(simd, &packed.0);
    [f32x16::from_bits(bits << 16), f32x16::from_bits(bits & HIGH)]
}

/// The nearest bf16 of the first 16 values, in the high halves.
#[inline(always)]
fn rounded<S: Simd>(simd: S, values: &[f32]) -> u32x16<S> {
    (f32x16::from_slice(simd, &values[..LANES]).to_bits() + 0x8000) & HIGH
}

vectorised! {
    /// Makes `out` what [`PackedHead::new`] takes.
    pub(super) fn pack(simd, qkv: &Matrix, rows: Range<usize>, heads: Heads, head: usize, out: &mut Vec<Packed>) {
        let keys = heads.query_width() + head * heads.size;
        let values = keys + heads.key_width();
        out.clear();
        out.reserve_exact((rows.len().next_multiple_of(SPAN) + rows.len()) * heads.size / SPAN);
        for first in rows.clone().step_by(SPAN) {
            for column in (keys..keys + heads.size).step_by(LANES) {
                let mut square = [u32x16::splat(simd, 0); LANES];
                for (row, line) in (first..rows.end).zip(&mut square) {
                    *line = rounded(simd, &qkv.row(row)[column..]) >> 16;
                }
                for (row, line) in (first + LANES..rows.end).zip(&mut square) {
                    *line |= rounded(simd, &qkv.row(row)[column..]);
                }
                // Four perfect shuffles transpose it.
                for _ in 0..LANES.ilog2() {
                    let before = square;
                    for line in 0..LANES / 2 {
                        (square[2 * line], square[2 * line + 1]) = before[line].interleave(before[line + LANES / 2]);
                    }
                }
                for line in square {
                    out.push(Packed(line.to_array()));
                }
            }
        }
        for column in (values..values + heads.size).step_by(SPAN) {
            for row in rows.clone() {
                let span = &qkv.row(row)[column..];
                out.push(Packed((rounded(simd, span) >> 16 | rounded(simd, &span[LANES..])).to_array()));
            }
        }
    }
}
