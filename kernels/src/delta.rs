//! Linear attention by the gated delta rule (Yang, Kautz and Hatamizadeh 2024).
//!
//! In place of keys and values, each head has a matrix `S`. A token with unit key `k`, value `v`,
//! decay `a` and strength `b` makes it `a S + b k (v - a S^T k)^T`, and its query reads `S^T q`.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use crate::lanes::{Floats, LANES, dot_of, exp, load, vectorised};
use crate::rowwise::update_rows;
use crate::tasks::items_per_task;
use crate::{Matrix, Sequence};

/// Sums that are kept apart, so that their steps overlap.
const CHAINS: usize = 4;

/// How a row divides: queries, keys and values, which are convolved, and then a strength and a
/// decay for each value head.
#[derive(Clone, Copy, Debug)]
pub struct DeltaHeads {
    /// Key heads, and as many query heads. Each serves an equal run of value heads.
    pub keys: usize,
    pub values: usize,
    pub key_size: usize,
    pub value_size: usize,
    /// How many tokens the convolution reads.
    pub taps: usize,
}

impl DeltaHeads {
    /// Both sizes must be a multiple of this.
    pub const SIZE_STEP: usize = LANES;
    /// Added to the squared length of a query or a key.
    pub const EPSILON: f32 = 1e-6;

    pub fn key_width(self) -> usize {
        self.keys * self.key_size
    }

    pub fn value_width(self) -> usize {
        self.values * self.value_size
    }

    pub fn channels(self) -> usize {
        2 * self.key_width() + self.value_width()
    }

    /// How many numbers the heads' memories and the convolution's last inputs have together.
    pub fn state_size(self) -> usize {
        self.key_size * self.value_width() + (self.taps - 1) * self.channels()
    }
}

pub struct DeltaRule<Vector> {
    pub heads: DeltaHeads,
    /// `[tap][channel]`, the oldest token's tap first.
    pub conv1d: Vector,
    /// A head's decay is `exp(-exp(a_log) softplus(input + dt_bias))`.
    pub a_log: Vector,
    pub dt_bias: Vector,
}

/// All that one layer keeps of a prompt's beginning, however long that is.
pub struct DeltaState {
    /// The convolution's last inputs.
    recent: Matrix,
    /// `[value head][16 dimensions of the value][dimension of the key]`
    memories: Vec<Vec<Floats>>,
}

impl DeltaState {
    pub fn bytes(&self) -> usize {
        let memories = self.memories.iter().map(|memory| size_of_val(&memory[..]));
        size_of_val(self.recent.values()) + memories.sum::<usize>()
    }
}

/// What each row's queries read. With `keeps`, also the state at the end of each sequence.
///
/// # Panics
/// If the sequences are not all the rows in order, or a head size is unsupported.
pub fn delta_rule(
    x: &Matrix,
    rule: &DeltaRule<Vec<f32>>,
    sequences: &[Sequence],
    prefixes: &[&DeltaState],
    keeps: bool,
) -> (Matrix, Vec<DeltaState>) {
    let heads @ DeltaHeads { key_size, value_size, taps, .. } = rule.heads;
    assert!([key_size, value_size].iter().all(|size| size.is_multiple_of(LANES)));
    let (channels, zeros) = (heads.channels(), vec![0.0; heads.channels()]);
    let prefix_of = |sequence: &Sequence| sequence.prefix.map(|index| prefixes[index]);
    // The input of the token that is `back` places before `row`.
    let input = |sequence: &Sequence, row: usize, back: usize| match row - sequence.rows.start {
        own if own >= back => &x.row(row - back)[..channels],
        own => prefix_of(sequence).map_or(&zeros[..], |at| at.recent.row(taps - 1 + own - back)),
    };

    let mut mixed = Matrix::zeros(x.height(), channels);
    update_rows(&mut mixed, |row, out| {
        let sequence = &sequences[sequences.partition_point(|own| own.rows.end <= row)];
        let inputs = Vec::from_iter((0..taps).rev().map(|back| input(sequence, row, back)));
        convolve(out, &inputs, rule);
    });

    let longest = sequences.iter().map(|own| own.rows.len()).max().unwrap_or(1);
    let scanned = (0..sequences.len() * heads.values)
        .into_par_iter()
        .with_min_len(items_per_task(32 * longest * key_size * value_size))
        .map(|task| {
            let (sequence, head) = (&sequences[task / heads.values], task % heads.values);
            let empty = || vec![[0.0; LANES]; key_size * value_size / LANES];
            let mut memory = prefix_of(sequence).map_or_else(empty, |at| at.memories[head].clone());
            let tokens =
                sequence.rows.clone().map(|row| rule.token(x.row(row), mixed.row(row), head));
            let read = scan(&mut memory, &Vec::from_iter(tokens));
            (read, if keeps { memory } else { Vec::new() })
        });
    let (reads, memories): (Vec<_>, Vec<_>) = scanned.unzip();

    let mut output = Vec::with_capacity(x.height() * heads.value_width());
    for (sequence, reads) in sequences.iter().zip(reads.chunks(heads.values)) {
        for row in 0..sequence.rows.len() {
            reads.iter().for_each(|read| output.extend_from_slice(read.row(row)));
        }
    }
    let mut memories = memories.into_iter();
    let states = sequences.iter().filter(|_| keeps).map(|sequence| {
        let recent = (0..taps - 1).rev().map(|back| input(sequence, sequence.rows.end - 1, back));
        let memories = memories.by_ref().take(heads.values).collect();
        DeltaState { recent: Matrix::from_rows(channels, recent), memories }
    });
    (Matrix::new(heads.value_width(), output), states.collect())
}

/// One head's share of a row.
struct Token<'a> {
    query: &'a [f32],
    key: &'a [f32],
    value: &'a [Floats],
    strength: f32,
    decay: f32,
}

impl DeltaRule<Vec<f32>> {
    fn token<'a>(&self, input: &[f32], mixed: &'a [f32], head: usize) -> Token<'a> {
        let heads @ DeltaHeads { key_size, value_size, .. } = self.heads;
        let (shared, gates) = (head / (heads.values / heads.keys), &input[heads.channels()..]);
        let step = gates[heads.values + head] + self.dt_bias[head];
        let softplus = step.max(0.0) + (-step.abs()).exp().ln_1p();
        Token {
            query: &mixed[shared * key_size..][..key_size],
            key: &mixed[(heads.keys + shared) * key_size..][..key_size],
            value: mixed[2 * heads.key_width() + head * value_size..][..value_size].as_chunks().0,
            strength: (1.0 + (-gates[head]).exp()).recip(),
            decay: (-self.a_log[head].exp() * softplus).exp(),
        }
    }
}

vectorised! {
    /// Then applies SiLU, and scales the queries and keys.
    fn convolve(simd, out: &mut [f32], inputs: &[&[f32]], rule: &DeltaRule<Vec<f32>>) {
        let heads = rule.heads;
        for (input, weights) in inputs.iter().zip(rule.conv1d.chunks_exact(out.len())) {
            for ((out, input), weight) in out.iter_mut().zip(*input).zip(weights) {
                *out = input.mul_add(*weight, *out);
            }
        }
        for values in out.as_chunks_mut().0 {
            let x = load(simd, values);
            *values = (x / (exp(simd, -x) + 1.0)).to_array();
        }
        for (index, head) in out.chunks_exact_mut(heads.key_size).take(2 * heads.keys).enumerate() {
            let shrink = if index < heads.keys { heads.key_size as f32 } else { 1.0 };
            let scale = ((dot_of(simd, head, head) + DeltaHeads::EPSILON) * shrink).sqrt().recip();
            head.iter_mut().for_each(|value| *value *= scale);
        }
    }
}

vectorised! {
    /// Takes a strip of the memory through all the tokens while it is in the first-level cache.
    fn scan(simd, memory: &mut [Floats], tokens: &[Token]) -> Matrix {
        let (key_size, strips) = (tokens[0].key.len(), tokens[0].value.len());
        let mut read = vec![[0.0; LANES]; tokens.len() * strips];
        for (strip, lines) in memory.chunks_exact_mut(key_size).enumerate() {
            let lines = lines.as_chunks_mut::<CHAINS>().0;
            for (row, token) in tokens.iter().enumerate() {
                let [keys, queries] = [token.key, token.query].map(|own| own.as_chunks::<CHAINS>().0);
                let mut sums = [f32x16::splat(simd, 0.0); CHAINS];
                for (lines, keys) in lines.iter().zip(keys) {
                    for chain in 0..CHAINS {
                        sums[chain] = load(simd, &lines[chain]).mul_add_precise(keys[chain], sums[chain]);
                    }
                }
                let recalled = ((sums[0] + sums[1]) + (sums[2] + sums[3])) * token.decay;
                let change = (load(simd, &token.value[strip]) - recalled) * token.strength;
                sums = [f32x16::splat(simd, 0.0); CHAINS];
                for ((lines, keys), queries) in lines.iter_mut().zip(keys).zip(queries) {
                    for chain in 0..CHAINS {
                        let line = change.mul_add_precise(keys[chain], load(simd, &lines[chain]) * token.decay);
                        sums[chain] = line.mul_add_precise(queries[chain], sums[chain]);
                        lines[chain] = line.to_array();
                    }
                }
                read[row * strips + strip] = ((sums[0] + sums[1]) + (sums[2] + sums[3])).to_array();
            }
        }
        Matrix::new(strips * LANES, read.into_flattened())
    }
}
