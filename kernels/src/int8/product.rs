//! The blocked matrix product, written once for every route.

#![expect(unsafe_code, reason = "calls vector instructions and skips bounds checks")]

use std::array;

use super::quantise::QuantisedRows;
use super::routes::Sums;
use super::{Int8Linear, PANEL_PAIR, Quads};
use crate::Activation;
use crate::activation::activate;
use crate::lanes::{Floats, LANES};
use crate::shared::Shared;

/// A tile's running totals. Across two cache lines, each would cost two loads.
#[repr(align(64))]
struct Totals<const ROWS: usize>([[Floats; 2]; ROWS]);

/// All rows against one pair of panels. No two tasks of a product have the same pair.
pub(super) struct Task<'a> {
    pub(super) layer: &'a Int8Linear,
    pub(super) rows: &'a QuantisedRows,
    pub(super) pair: usize,
    pub(super) output: &'a Shared<'a, f32>,
    /// To what the output has already.
    pub(super) adds: bool,
}

/// Fetches the next pair's weights, spread evenly over this one's steps, so memory is never idle.
struct Ahead {
    next: *const u8,
    bytes_per_step: usize,
}

impl Task<'_> {
    /// Works in tiles of up to `MOST` rows by `PANELS`, which should fill the route's registers.
    ///
    /// # Safety
    /// The CPU must have the instructions of `S`.
    #[inline(always)]
    pub(super) unsafe fn run<S: Sums, const MOST: usize, const PANELS: usize>(&self) {
        // Tiles of one height, because a low one cannot keep the multipliers busy.
        let height = self.rows.range.len();
        let tiles = height.div_ceil(MOST);
        let tile_height = height.div_ceil(tiles);
        let next =
            self.layer.weights.as_ptr().wrapping_add((self.pair + 1) * self.layer.inputs / 2);
        let ahead = &mut Ahead {
            next: next.cast(),
            bytes_per_step: (PANELS * size_of::<Quads>()).div_ceil(tiles),
        };
        for first in (0..height).step_by(tile_height) {
            macro_rules! by_height {
                ($($rows:literal)*) => {
                    match tile_height.min(height - first) {
                        // SAFETY: the caller vouches for the instructions.
                        $($rows if $rows <= MOST => unsafe { self.tile::<S, $rows, PANELS>(first, ahead) },)*
                        _ => unreachable!("a tile is too high"),
                    }
                };
            }
            by_height!(1 2 3 4 5 6 7 8 9 10 11 12)
        }
    }

    #[inline(always)]
    unsafe fn tile<S: Sums, const ROWS: usize, const PANELS: usize>(
        &self,
        first: usize,
        ahead: &mut Ahead,
    ) {
        let Self { layer, rows, pair, .. } = *self;
        let (steps, height) = (layer.group / 4, rows.range.len());
        let groups = layer.inputs >> layer.group.trailing_zeros();
        let mut totals = Totals([layer.bias.as_chunks().0[pair]; ROWS]);
        for panel in (0..2).step_by(PANELS) {
            for group in 0..groups {
                let rows = &rows.groups[group * height + first..][..ROWS];
                let slot = |p: usize| (2 * pair + panel + p) * groups + group;
                let scales: [_; PANELS] = array::from_fn(|p| &layer.scales[slot(p)]);
                let weights: [_; PANELS] =
                    array::from_fn(|p| &layer.weights[slot(p) * steps..][..steps]);

                // SAFETY: the caller vouches for the instructions, and a group has `steps` quads.
                unsafe {
                    let mut sums = [[S::start(&[0; LANES]); PANELS]; ROWS];
                    for row in &mut sums {
                        for p in 0..PANELS {
                            row[p] = S::start(&scales[p].offsets);
                        }
                    }
                    for step in 0..steps {
                        for p in 0..PANELS {
                            S::prefetch(ahead.next.wrapping_add(p * size_of::<Quads>()));
                        }
                        ahead.next = ahead.next.wrapping_add(ahead.bytes_per_step);
                        for r in 0..ROWS {
                            for p in 0..PANELS {
                                let quads = weights[p].get_unchecked(step);
                                sums[r][p] = sums[r][p]
                                    .add_products(*rows[r].quads.get_unchecked(step), quads);
                            }
                        }
                    }
                    for r in 0..ROWS {
                        for p in 0..PANELS {
                            let total = &mut totals.0[r][(panel + p) % 2];
                            sums[r][p].add_scaled(rows[r].scale, &scales[p].scales, total);
                        }
                    }
                }
            }
        }
        if layer.activation != Activation::Identity {
            activate(layer.activation, &mut totals.0);
        }
        self.store(rows.range.start + first, &totals.0);
    }

    #[inline(always)]
    fn store(&self, first: usize, totals: &[[Floats; 2]]) {
        let outputs = self.layer.outputs;
        let width = if self.layer.activation.is_gated() { LANES } else { PANEL_PAIR };
        let column = self.pair * width;
        for (row, totals) in (first..).zip(totals) {
            let at = row * outputs + column;
            // A constant length makes the copies a few instructions.
            match width.min(outputs - column) {
                PANEL_PAIR => self.store_row(at, totals.as_flattened()),
                LANES => self.store_row(at, &totals[0]),
                length => self.store_rest(at, &totals.as_flattened()[..length]),
            }
        }
    }

    #[cold]
    fn store_rest(&self, at: usize, values: &[f32]) {
        self.store_row(at, values);
    }

    #[inline(always)]
    fn store_row(&self, at: usize, values: &[f32]) {
        let sums = &mut [0.0; PANEL_PAIR][..values.len()];
        // SAFETY: these columns belong to this task's pair.
        unsafe {
            if self.adds {
                self.output.read(at, sums);
            }
            sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
            self.output.write(at, sums);
        }
    }
}
