//! Attention over packed sequences, each of which may continue a cached prefix.

#![expect(unsafe_code, reason = "each task writes its own head's columns")]

use std::ops::Range;

use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use crate::Matrix;
use crate::lanes::{Floats, LANES, exp, load, max_of, sum_of, vectorised};
use crate::shared_output::SharedOutput;

/// Queries that share one pass over the keys and values.
const QUERY_BLOCK: usize = 4;
const MULTIPLICATIONS_PER_TASK: usize = 256 * 1024;

/// How a row divides into query heads, then key heads, then value heads.
#[derive(Clone, Copy, Debug)]
pub struct Heads {
    pub queries: usize,
    /// Key heads, and as many value heads. Each serves an equal run of query heads.
    pub keys: usize,
    pub size: usize,
}

impl Heads {
    /// Head sizes must be a multiple of this.
    pub const SIZE_STEP: usize = LANES;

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

/// Attends within each sequence. A row of a prefix holds a token's keys and then its values.
///
/// # Panics
/// If the sequences overlap or are out of order, or the head size is unsupported.
pub fn attend(
    qkv: &Matrix,
    sequences: &[Sequence],
    prefixes: &[&Matrix],
    heads: Heads,
    causal: bool,
) -> Matrix {
    assert!(heads.size.is_multiple_of(Heads::SIZE_STEP), "unsupported head size");
    assert!(
        sequences.is_sorted_by(|a, b| a.rows.start <= a.rows.end && a.rows.end <= b.rows.start)
    );
    let mut out = Matrix::zeros(qkv.height(), heads.query_width());
    let output = SharedOutput::new(&mut out);
    let prefix_of = |sequence: &Sequence| sequence.prefix.map(|index| prefixes[index]);
    let cost =
        |s: &Sequence| s.rows.len() * (s.rows.len() + prefix_of(s).map_or(0, Matrix::height));
    let largest_task = sequences.iter().map(cost).max().unwrap_or(0) * 2 * heads.size;
    (0..sequences.len() * heads.queries)
        .into_par_iter()
        .with_min_len(MULTIPLICATIONS_PER_TASK.div_ceil(largest_task.max(1)))
        .for_each_init(Scratch::default, |scratch, task| {
            let (sequence, index) = (&sequences[task / heads.queries], task % heads.queries);
            let (rows, prefix) = (sequence.rows.clone(), prefix_of(sequence));
            attend_head(&Head { qkv, rows, prefix, heads, index, causal }, scratch, &output);
        });
    out
}

struct Head<'a> {
    qkv: &'a Matrix,
    rows: Range<usize>,
    prefix: Option<&'a Matrix>,
    heads: Heads,
    index: usize,
    causal: bool,
}

#[derive(Default)]
struct Scratch {
    /// `[block of keys][dimension]`, a key to a lane.
    keys: Vec<Floats>,
    /// `[block of dimensions][key]`, a dimension to a lane.
    values: Vec<Floats>,
    weights: [Vec<Floats>; QUERY_BLOCK],
}

impl Scratch {
    /// Lays one head's keys and values out for streaming, and returns how many there are.
    #[inline(always)]
    fn gather(&mut self, head: &Head) -> usize {
        let Heads { queries, keys, size } = head.heads;
        let key_start = head.index / (queries / keys) * size;
        let value_start = key_start + head.heads.key_width();
        let count = head.prefix.map_or(0, Matrix::height) + head.rows.len();
        self.keys.resize(count.div_ceil(LANES) * size, [0.0; LANES]);
        self.values.resize(size / LANES * count, [0.0; LANES]);
        self.weights.iter_mut().for_each(|row| row.resize(count.div_ceil(LANES), [0.0; LANES]));

        let own = head.rows.clone().map(|row| &head.qkv.row(row)[head.heads.query_width()..]);
        for (token, row) in head.prefix.into_iter().flat_map(Matrix::rows).chain(own).enumerate() {
            let block = &mut self.keys[token / LANES * size..][..size];
            for (lanes, &key) in block.iter_mut().zip(&row[key_start..]) {
                lanes[token % LANES] = key;
            }
            for (part, values) in row[value_start..][..size].as_chunks().0.iter().enumerate() {
                self.values[part * count + token] = *values;
            }
        }
        count
    }
}

vectorised! {
    fn attend_head(simd, head: &Head, scratch: &mut Scratch, output: &SharedOutput) {
        let size = head.heads.size;
        let count = scratch.gather(head);
        let visible = |row: usize| if head.causal { count - (head.rows.end - 1 - row) } else { count };
        let scale = (size as f32).sqrt().recip();

        for first in head.rows.clone().step_by(QUERY_BLOCK) {
            // A short last block repeats its last query.
            let rows: [usize; QUERY_BLOCK] = std::array::from_fn(|i| (first + i).min(head.rows.end - 1));
            let queries = rows.map(|row| &head.qkv.row(row)[head.index * size..][..size]);
            let seen = visible(rows[QUERY_BLOCK - 1]);

            for (block, keys) in scratch.keys.chunks_exact(size).take(seen.div_ceil(LANES)).enumerate() {
                for (weights, scores) in scratch.weights.iter_mut().zip(combine(simd, queries, keys)) {
                    weights[block] = scores;
                }
            }
            for (weights, row) in scratch.weights.iter_mut().zip(rows) {
                let (shown, hidden) = weights.as_flattened_mut()[..seen].split_at_mut(visible(row));
                softmax(simd, shown, scale);
                hidden.fill(0.0);
            }
            let weights = scratch.weights.each_ref().map(|row| &row.as_flattened()[..seen]);
            for (part, values) in scratch.values.chunks_exact(count).enumerate() {
                for (row, mixed) in rows.into_iter().zip(combine(simd, weights, &values[..seen])) {
                    // SAFETY: sequences do not overlap, and only this task has this head of this one.
                    unsafe { output.write(row, head.index * size + part * LANES, &mixed) };
                }
            }
        }
    }
}

/// For each list of factors, the sum of `vectors` weighted by it.
#[inline(always)]
fn combine<S: Simd>(
    simd: S,
    factors: [&[f32]; QUERY_BLOCK],
    vectors: &[Floats],
) -> [Floats; QUERY_BLOCK] {
    assert!(factors.iter().all(|list| list.len() == vectors.len()));
    let mut sums = [f32x16::splat(simd, 0.0); QUERY_BLOCK];
    for (index, vector) in vectors.iter().enumerate() {
        for (sum, list) in sums.iter_mut().zip(&factors) {
            *sum = load(simd, vector).mul_add_precise(list[index], *sum);
        }
    }
    sums.map(f32x16::to_array)
}

#[inline(always)]
fn softmax<S: Simd>(simd: S, scores: &mut [f32], scale: f32) {
    let top = max_of(simd, scores);
    for score in scores.iter_mut() {
        *score = exp((*score - top) * scale);
    }
    let share = sum_of(simd, scores).recip();
    scores.iter_mut().for_each(|weight| *weight *= share);
}
