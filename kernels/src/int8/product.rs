//! The blocked matrix product, written once for every route.

#![expect(unsafe_code, reason = "calls vector instructions and skips bounds checks")]

use std::array;
use std::mem::MaybeUninit;

use super::quantise::{Group, QuantisedRows};
use super::routes::Sums;
use super::{Int8Linear, PANEL_PAIR, Quads};
use crate::Activation;
use crate::activation::activate;
use crate::lanes::{Floats, LANES};
use crate::shared::Shared;

/// Rows whose running totals stay in the first-level cache while the weights stream past.
const ROW_BLOCK: usize = 96;

type Pair = [Floats; 2];

/// All rows against one pair of panels. No two tasks of a product have the same pair.
pub(super) struct Task<'a> {
    pub(super) layer: &'a Int8Linear,
    pub(super) rows: &'a QuantisedRows,
    pub(super) pair: usize,
    pub(super) output: &'a Shared<'a, f32>,
    /// To what the output has already.
    pub(super) adds: bool,
}

impl Task<'_> {
    /// Works in tiles of up to `ROWS` by `PANELS`, which should fill the route's registers.
    ///
    /// # Safety
    /// The CPU must have the instructions of `S`.
    #[inline(always)]
    pub(super) unsafe fn run<S: Sums, const ROWS: usize, const PANELS: usize>(&self) {
        let Int8Linear { inputs, group, weights, bias, activation, .. } = self.layer;
        let (height, groups, steps) = (self.rows.range.len(), inputs / group, group / 4);
        let mut space = [const { MaybeUninit::<Pair>::uninit() }; ROW_BLOCK];
        for first in (0..height).step_by(ROW_BLOCK) {
            let totals = &mut space[..ROW_BLOCK.min(height - first)];
            totals.fill(MaybeUninit::new(bias.as_chunks().0[self.pair]));
            // SAFETY: they were filled just now.
            let totals = unsafe { totals.assume_init_mut() };
            // Tiles of one height, because a low one cannot keep the multipliers busy.
            let tiles = totals.len().div_ceil(ROWS);
            let (tile_height, share) = (totals.len().div_ceil(tiles), steps.div_ceil(tiles));
            for panel in (0..2).step_by(PANELS) {
                for index in 0..groups {
                    let rows = self.rows.groups[index * height + first..].chunks(tile_height);
                    for (tile, (totals, rows)) in
                        totals.chunks_mut(tile_height).zip(rows).enumerate()
                    {
                        let slots =
                            array::from_fn(|p| (2 * self.pair + panel + p) * groups + index);
                        // Each tile fetches a share of what comes next, so memory is never idle.
                        let ahead = if index + 1 < groups { 1 } else { 1 + (PANELS - 1) * groups };
                        let ahead = weights.as_ptr().wrapping_add(ahead * steps + tile * share);
                        let tile =
                            Tile::<PANELS> { layer: self.layer, slots, panel, rows, ahead, share };
                        // SAFETY: the caller vouches for the instructions.
                        unsafe { tile.add_any::<S, ROWS>(totals) };
                    }
                }
            }
            activate(*activation, totals);
            self.store(self.rows.range.start + first, totals);
        }
    }

    #[inline(always)]
    fn store(&self, first: usize, totals: &[Pair]) {
        let outputs = self.layer.outputs;
        let width = if self.layer.activation == Activation::Swiglu { LANES } else { PANEL_PAIR };
        let column = self.pair * width;
        for (row, totals) in (first..).zip(totals) {
            let at = row * outputs + column;
            // A constant length makes the copies a few instructions.
            match width.min(outputs - column) {
                PANEL_PAIR => self.store_row(at, totals.as_flattened()),
                LANES => self.store_row(at, &totals[0]),
                length => self.store_row(at, &totals.as_flattened()[..length]),
            }
        }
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

/// One group of some rows against one group of `PANELS` panels.
struct Tile<'a, const PANELS: usize> {
    layer: &'a Int8Linear,
    /// The places of the panels' groups.
    slots: [usize; PANELS],
    /// The first panel's place in its pair.
    panel: usize,
    rows: &'a [Group],
    /// Counted from here, `share` weights of each slot are wanted soon.
    ahead: *const Quads,
    share: usize,
}

impl<const PANELS: usize> Tile<'_, PANELS> {
    #[inline(always)]
    unsafe fn add_any<S: Sums, const MOST: usize>(&self, totals: &mut [Pair]) {
        macro_rules! by_height {
            ($($rows:literal)*) => {
                match totals.len() {
                    // SAFETY: the caller vouches for the instructions.
                    $($rows if $rows <= MOST => unsafe { self.add::<S, $rows>(totals) },)*
                    _ => unreachable!("a tile is too high"),
                }
            };
        }
        by_height!(1 2 3 4 5 6 7 8 9 10 11 12)
    }

    #[inline(always)]
    unsafe fn add<S: Sums, const ROWS: usize>(&self, totals: &mut [Pair]) {
        let (steps, rows) = (self.layer.group / 4, &self.rows[..ROWS]);
        let scales = self.slots.map(|slot| &self.layer.scales[slot]);
        let weights = self.slots.map(|slot| &self.layer.weights[slot * steps..][..steps]);

        // SAFETY: the caller vouches for the instructions, and no group has under `steps` quads.
        unsafe {
            let mut sums = [[S::start(&[0; LANES]); PANELS]; ROWS];
            for row in &mut sums {
                for p in 0..PANELS {
                    row[p] = S::start(&scales[p].offsets);
                }
            }
            // Two loops, because with a branch inside, the compiler spills the sums.
            for step in 0..self.share {
                for slot in self.slots {
                    S::prefetch(self.ahead.wrapping_add(slot * steps + step));
                }
                add_step(&mut sums, rows, &weights, step);
            }
            for step in self.share..steps {
                add_step(&mut sums, rows, &weights, step);
            }
            for r in 0..ROWS {
                for p in 0..PANELS {
                    let total = &mut totals[r][(self.panel + p) % 2];
                    sums[r][p].add_scaled(rows[r].scale, &scales[p].scales, total);
                }
            }
        }
    }
}

/// # Safety
/// The CPU must have the instructions of `S`, and `step` must be within the groups.
#[inline(always)]
unsafe fn add_step<S: Sums, const ROWS: usize, const PANELS: usize>(
    sums: &mut [[S; PANELS]; ROWS],
    rows: &[Group],
    weights: &[&[Quads]; PANELS],
    step: usize,
) {
    for r in 0..ROWS {
        for p in 0..PANELS {
            // SAFETY: by the contract.
            sums[r][p] = unsafe {
                sums[r][p].add_products(
                    *rows[r].quads.get_unchecked(step),
                    weights[p].get_unchecked(step),
                )
            };
        }
    }
}
