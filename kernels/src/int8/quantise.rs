//! Rounds groups of floats to int8, after a Hadamard transform with fixed random signs (the
//! incoherence step of QuIP# and QuaRot).

#![expect(unsafe_code, reason = "threads fill one buffer")]

use std::iter::StepBy;
use std::ops::{Range, RangeFrom};

use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use rayon::prelude::*;

use super::{GroupScales, Quads};
use crate::Matrix;
use crate::lanes::{Floats, LANES, ROUNDER, load, vectorised};
use crate::shared::Shared;
use crate::tasks::rows_per_task;

pub(super) const SMALLEST_GROUP: usize = 2 * LANES;
pub(super) const LARGEST_GROUP: usize = 256;

/// Without these signs, a group of similar values would collapse into one huge coefficient.
const SIGNS: [f32; LARGEST_GROUP] = {
    let mut signs = [1.0; LARGEST_GROUP];
    let (mut index, mut state) = (0, 1u32);
    while index < LARGEST_GROUP {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        if state >> 31 == 1 {
            signs[index] = -1.0;
        }
        index += 1;
    }
    signs
};

/// One group of one row's activations, as unsigned bytes around 128. Its size is the same for
/// every layer, so that a tile reaches all its rows from one address.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(super) struct Group {
    pub(super) quads: [[u8; 4]; LARGEST_GROUP / 4],
    pub(super) scale: f32,
}

pub(super) struct QuantisedRows {
    /// Of the input.
    pub(super) range: Range<usize>,
    /// `[group][row]`
    pub(super) groups: Vec<Group>,
}

impl QuantisedRows {
    pub(super) fn new(x: &Matrix, range: Range<usize>, group: usize) -> Self {
        let fill = |out: &Shared<Group>| {
            let rows = (0..range.len()).into_par_iter().with_min_len(rows_per_task(x.width()));
            rows.for_each(|row| {
                quantise_row(x.row(range.start + row), group, (row..).step_by(range.len()), out)
            });
        };
        // SAFETY: each row writes all its groups.
        let groups = unsafe { Shared::filled(range.len() * x.width() / group, fill) };
        Self { range, groups }
    }
}

type Places = StepBy<RangeFrom<usize>>;

vectorised! {
    fn quantise_row(simd, row: &[f32], group: usize, places: Places, out: &Shared<Group>) {
        // With the size as a constant, a whole group stays in registers.
        match group / LANES {
            16 => quantise_groups::<S, 16>(simd, row, places, out),
            8 => quantise_groups::<S, 8>(simd, row, places, out),
            4 => quantise_groups::<S, 4>(simd, row, places, out),
            _ => quantise_groups::<S, 2>(simd, row, places, out),
        }
    }
}

#[inline(always)]
fn quantise_groups<S: Simd, const VECTORS: usize>(
    simd: S,
    row: &[f32],
    places: Places,
    out: &Shared<Group>,
) {
    for (values, place) in row.chunks_exact(VECTORS * LANES).zip(places) {
        let turned = &mut [[0.0; LANES]; VECTORS];
        turn(simd, values, turned);
        let mut largest = f32x16::splat(simd, 0.0);
        for values in turned.iter() {
            largest = largest.max(load(simd, values).abs());
        }
        let mut group = Group { quads: [[0; 4]; LARGEST_GROUP / 4], scale: step_for(largest) };
        round(turned, group.scale, 128.0, group.quads.as_flattened_mut());
        // SAFETY: only this row has this place.
        unsafe { out.write(place, &[group]) };
    }
}

vectorised! {
    /// Writes one output's weights into its lane of a panel.
    pub(super) fn pack_weights(simd, row: &[f32], lane: usize, panel: &mut [Quads], scales: &mut [GroupScales]) {
        let group = row.len() / scales.len();
        let turned = &mut [[0.0; LANES]; LARGEST_GROUP / LANES][..group / LANES];
        let rounded = &mut [0i8; LARGEST_GROUP][..group];
        for ((values, quads), scales) in row.chunks(group).zip(panel.chunks_mut(group / 4)).zip(scales) {
            turn(simd, values, turned);
            let mut largest = f32x16::splat(simd, 0.0);
            for [first, second] in turned.as_chunks().0 {
                // AVX2 adds neighbouring products in 16 bits. While two neighbours sum to at most
                // 128 that cannot saturate, so AVX2 is exact and agrees with the other routes.
                let (even, odd) = load(simd, first).deinterleave(load(simd, second));
                largest = largest.max(even.abs()).max(odd.abs()).max((even + odd).abs());
            }
            let step = step_for(largest);
            round(turned, step, 0.0, bytemuck::cast_slice_mut(rounded));
            for (quads, quad) in quads.iter_mut().zip(rounded.as_chunks().0) {
                quads.0[lane] = *quad;
            }
            scales.offsets[lane] = -128 * rounded.iter().map(|&weight| i32::from(weight)).sum::<i32>();
            // Each of the two unnormalised transforms grew its side by the root of the group size.
            scales.scales[lane] = step / group as f32;
        }
    }
}

#[inline(always)]
fn step_for<S: Simd>(largest: f32x16<S>) -> f32 {
    (largest.reduce_max() / 127.0).max(f32::MIN_POSITIVE)
}

/// Writes the low byte of each `value / step + zero`, rounded.
#[inline(always)]
fn round(values: &[Floats], step: f32, zero: f32, bytes: &mut [u8]) {
    let inverse = step.recip();
    for (byte, value) in bytes.iter_mut().zip(values.as_flattened()) {
        *byte = value.mul_add(inverse, ROUNDER + zero).to_bits() as u8;
    }
}

/// The unnormalised transform: first within each 32 values, in registers, then between them.
#[inline(always)]
fn turn<S: Simd>(simd: S, values: &[f32], out: &mut [Floats]) {
    let inputs =
        values.as_chunks().0.as_chunks::<2>().0.iter().zip(SIGNS.as_chunks().0.as_chunks::<2>().0);
    for (out, (values, signs)) in out.as_chunks_mut().0.iter_mut().zip(inputs) {
        let mut a = load(simd, &values[0]) * load(simd, &signs[0]);
        let mut b = load(simd, &values[1]) * load(simd, &signs[1]);
        for _ in 0..SMALLEST_GROUP.ilog2() - 1 {
            (a, b) = (a + b).interleave(a - b);
        }
        *out = [(a + b).to_array(), (a - b).to_array()];
    }
    for stage in 1..out.len().ilog2() {
        for block in out.chunks_exact_mut(2 << stage) {
            let (low, high) = block.split_at_mut(1 << stage);
            for (low, high) in low.iter_mut().zip(high) {
                let (a, b) = (load(simd, low), load(simd, high));
                (*low, *high) = ((a + b).to_array(), (a - b).to_array());
            }
        }
    }
}
