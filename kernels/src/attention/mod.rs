//! Attention over packed sequences, each of which may continue a cached prefix.

#![expect(unsafe_code, reason = "each task writes its own head's columns")]

mod keys_values;

use std::ops::Range;

use fearless_simd::f32x16;
use fearless_simd::prelude::*;
pub use keys_values::KeysValues;
use keys_values::{Packed, PackedHead, SPAN, pack, unpack};
use rayon::prelude::*;

use crate::Matrix;
use crate::lanes::{LANES, exp, load, sum_lanes, vectorised};
use crate::shared::Shared;
use crate::tasks::items_per_task;

/// How a row divides into query heads, then key heads, then value heads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Heads {
    pub queries: usize,
    /// Key heads, and as many value heads. Each serves an equal run of query heads.
    pub keys: usize,
    pub size: usize,
    /// The most keys that a causal query sees, counting back from its own.
    pub window: Option<usize>,
}

impl Heads {
    /// Head sizes must be a multiple of this.
    pub const SIZE_STEP: usize = SPAN;

    pub fn query_width(self) -> usize {
        self.queries * self.size
    }

    pub fn key_width(self) -> usize {
        self.keys * self.size
    }
}

/// One sequence of a packed batch.
#[derive(Clone, Debug)]
pub struct Sequence {
    pub rows: Range<usize>,
    /// Which of the batch's prefixes comes before it.
    pub prefix: Option<usize>,
}

/// Attends within each sequence, with keys and values rounded to bf16.
///
/// # Panics
/// If the sequences are not all the rows in order, or the head size is unsupported.
pub fn attend(
    qkv: &Matrix,
    sequences: &[Sequence],
    prefixes: &[&KeysValues],
    heads: Heads,
    causal: bool,
) -> Matrix {
    attend_within(qkv, sequences, prefixes, heads, if causal { Own::Earlier } else { Own::All })
}

/// Attends from the rows of `qkv` to `all`, which has their own keys and values among others'.
pub fn attend_to(qkv: &Matrix, all: &KeysValues, heads: Heads) -> Matrix {
    let whole = Sequence { rows: 0..qkv.height(), prefix: Some(0) };
    attend_within(qkv, &[whole], &[all], heads, Own::None)
}

/// Which of its own sequence's rows a query sees, after the prefix.
#[derive(Clone, Copy, PartialEq)]
enum Own {
    None,
    Earlier,
    All,
}

fn attend_within(
    qkv: &Matrix,
    sequences: &[Sequence],
    prefixes: &[&KeysValues],
    heads: Heads,
    own: Own,
) -> Matrix {
    assert!(heads.size.is_multiple_of(Heads::SIZE_STEP), "unsupported head size");
    let follow = |end, Sequence { rows, .. }: &Sequence| {
        (rows.start == end && !rows.is_empty()).then_some(rows.end)
    };
    assert_eq!(sequences.iter().try_fold(0, follow), Some(qkv.height()));
    let nothing = KeysValues::default();
    let prefix_of = |sequence: &Sequence| sequence.prefix.map_or(&nothing, |index| prefixes[index]);
    let cost = |s: &Sequence| s.rows.len() * (s.rows.len() + prefix_of(s).tokens());
    let largest_task = sequences.iter().map(cost).max().unwrap_or(1) * 2 * heads.size;
    let fill = |output: &Shared<f32>| {
        (0..sequences.len() * heads.queries)
            .into_par_iter()
            .with_min_len(items_per_task(8 * largest_task))
            .for_each_init(Scratch::default, |scratch, task| {
                let (sequence, index) = (&sequences[task / heads.queries], task % heads.queries);
                let (rows, prefix) = (sequence.rows.clone(), prefix_of(sequence));
                attend_head(&Head { qkv, rows, prefix, heads, index, own, output }, scratch);
            });
    };
    // SAFETY: every head of every row has a task, by the assertion.
    Matrix::new(heads.query_width(), unsafe {
        Shared::filled(qkv.height() * heads.query_width(), fill)
    })
}

struct Head<'a> {
    qkv: &'a Matrix,
    rows: Range<usize>,
    prefix: &'a KeysValues,
    heads: Heads,
    index: usize,
    own: Own,
    output: &'a Shared<'a, f32>,
}

#[derive(Default)]
struct Scratch {
    own: Vec<Packed>,
    /// A row for each query of a block.
    weights: Vec<f32>,
}

vectorised! {
    fn attend_head(simd, head: &Head, scratch: &mut Scratch) {
        // As many queries share one pass over the keys as have room in the registers.
        if size_of::<S::f32s>() >= size_of::<Packed>() && head.rows.len() > 2 {
            attend_blocks::<S, 8>(simd, head, scratch);
        } else {
            attend_blocks::<S, 2>(simd, head, scratch);
        }
    }
}

#[inline(always)]
fn attend_blocks<S: Simd, const QUERIES: usize>(simd: S, head: &Head, scratch: &mut Scratch) {
    let (Head { qkv, rows, heads, .. }, size) = (head, head.heads.size);
    let key_head = head.index / (heads.queries / heads.keys);
    let own = if head.own == Own::None { 0..0 } else { rows.clone() };
    pack(qkv, own.clone(), *heads, key_head, &mut scratch.own);
    let runs =
        head.prefix.head(key_head, size).chain([PackedHead::new(&scratch.own, own.len(), size)]);
    let count = head.prefix.tokens() + own.len();
    let visible =
        |row: usize| if head.own == Own::Earlier { count - (rows.end - 1 - row) } else { count };
    // A run's last span may reach past the last token.
    let stride = count.next_multiple_of(SPAN) + SPAN + LANES;
    scratch.weights.resize(QUERIES * stride, 0.0);

    for first in rows.clone().step_by(QUERIES) {
        // A short last block repeats its last query.
        let block: [usize; QUERIES] = std::array::from_fn(|i| (first + i).min(rows.end - 1));
        let queries = block.map(|row| &qkv.row(row)[head.index * size..][..size]);
        let seen = visible(block[QUERIES - 1]);
        let passed =
            block.map(|row| heads.window.map_or(0, |most| visible(row).saturating_sub(most)));

        let mut start = 0;
        for run in runs.clone() {
            for (at, keys) in (start..seen).step_by(SPAN).zip(run.keys.chunks_exact(size)) {
                if at + SPAN <= passed[0] {
                    continue;
                }
                let scores = combine(simd, [[f32x16::splat(simd, 0.0); 2]; QUERIES], queries, keys);
                for (query, [low, high]) in scores.into_iter().enumerate() {
                    let target = &mut scratch.weights[query * stride + at..][..SPAN];
                    target.copy_from_slice([low.to_array(), high.to_array()].as_flattened());
                }
            }
            start += run.tokens;
        }
        let scale = (size as f32).sqrt().recip();
        // Keys that have left a query's window count neither as its top score nor in its sum.
        let hide = |weights: &mut [f32], value| {
            for (query, &passed) in passed.iter().enumerate().filter(|(_, passed)| **passed > 0) {
                weights[query * stride..][..passed].fill(value);
            }
        };
        hide(&mut scratch.weights, f32::MIN);
        let shares = exponentiate(simd, &mut scratch.weights, block.map(visible), scale);
        hide(&mut scratch.weights, 0.0);
        for part in 0..size / SPAN {
            let (mut sums, mut start) = ([[f32x16::splat(simd, 0.0); 2]; QUERIES], 0);
            for run in runs.clone() {
                let values = &run.values[part * run.tokens..][..run.tokens.min(seen - start)];
                let skipped = passed[0].saturating_sub(start).min(values.len());
                let values = &values[skipped..];
                let weights = std::array::from_fn(|query| {
                    &scratch.weights[query * stride + start + skipped..][..values.len()]
                });
                sums = combine(simd, sums, weights, values);
                start += run.tokens;
            }
            for ((row, [low, high]), share) in (first..rows.end).zip(sums).zip(shares) {
                let at = row * heads.query_width() + head.index * size + part * SPAN;
                let mixed = [(low * share).to_array(), (high * share).to_array()];
                // SAFETY: only this task has this head of this sequence.
                unsafe { head.output.write(at, mixed.as_flattened()) };
            }
        }
    }
}

/// For each list of factors, adds `vectors` weighted by it.
#[inline(always)]
fn combine<S: Simd, const QUERIES: usize>(
    simd: S,
    mut sums: [[f32x16<S>; 2]; QUERIES],
    factors: [&[f32]; QUERIES],
    vectors: &[Packed],
) -> [[f32x16<S>; 2]; QUERIES] {
    assert!(factors.iter().all(|list| list.len() == vectors.len()));
    for (index, vector) in vectors.iter().enumerate() {
        let [low, high] = unpack(simd, vector);
        for query in 0..QUERIES {
            // SAFETY: the list is as long as `vectors`, by the assertion.
            let factor = f32x16::splat(simd, unsafe { *factors[query].get_unchecked(index) });
            let [a, b] = sums[query];
            sums[query] = [low.mul_add_precise(factor, a), high.mul_add_precise(factor, b)];
        }
    }
    sums
}

/// Turns each query's first `shown` scores into weights, and those that only later queries see
/// into zeros. Returns what the weights must be multiplied by to sum to 1.
#[inline(always)]
fn exponentiate<S: Simd, const QUERIES: usize>(
    simd: S,
    scores: &mut [f32],
    shown: [usize; QUERIES],
    scale: f32,
) -> [f32; QUERIES] {
    let (scores, chunks) = (scores.as_chunks_mut().0, shown[QUERIES - 1].div_ceil(LANES));
    let stride = scores.len() / QUERIES;
    let lanes = f32x16::from_fn(simd, |lane| lane as f32);
    let [lowest, zero] = [f32x16::splat(simd, f32::MIN), f32x16::splat(simd, 0.0)];
    let (mut tops, mut totals) = ([lowest; QUERIES], [zero; QUERIES]);
    // Queries go in the inner loops, so that their long chains of steps overlap.
    for chunk in 0..chunks {
        for query in 0..QUERIES {
            let is_shown = (lanes + (chunk * LANES) as f32).simd_lt(shown[query] as f32);
            let own = load(simd, &scores[query * stride + chunk]);
            tops[query] = tops[query].max(is_shown.select(own, lowest));
        }
    }
    for top in &mut tops {
        *top = f32x16::splat(simd, top.reduce_max());
    }
    for chunk in 0..chunks {
        for query in 0..QUERIES {
            let is_shown = (lanes + (chunk * LANES) as f32).simd_lt(shown[query] as f32);
            let own = &mut scores[query * stride + chunk];
            let weights = is_shown.select(exp(simd, (load(simd, own) - tops[query]) * scale), zero);
            totals[query] += weights;
            *own = weights.to_array();
        }
    }
    let mut shares = [0.0; QUERIES];
    for (share, total) in shares.iter_mut().zip(totals) {
        *share = sum_lanes(total).recip();
    }
    shares
}
