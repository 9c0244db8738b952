//! The blocked matrix product, written once for every route.

#![expect(unsafe_code, reason = "calls vector instructions and skips bounds checks")]

use std::array;

use super::quantise::QuantisedRows;
use super::routes::Sums;
use super::{Int8Linear, Quads};
use crate::lanes::{Floats, LANES};
use crate::shared_output::SharedOutput;

/// Rows whose running totals stay in the first-level cache while the weights stream past.
const ROW_BLOCK: usize = 96;

/// All rows against one pair of panels. No two tasks of a product have the same pair.
pub(super) struct Task<'a> {
    pub(super) layer: &'a Int8Linear,
    pub(super) rows: &'a QuantisedRows,
    pub(super) pair: usize,
    pub(super) output: &'a SharedOutput<'a>,
}

impl Task<'_> {
    /// Works in tiles of `ROWS` by `PANELS`, which should fill the route's registers.
    ///
    /// # Safety
    /// The CPU must have the instructions of `S`.
    #[inline(always)]
    pub(super) unsafe fn run<S: Sums, const ROWS: usize, const PANELS: usize>(&self) {
        let Int8Linear { inputs, outputs, group, weights, bias, .. } = self.layer;
        for panel in (2 * self.pair..2 * self.pair + 2).step_by(PANELS) {
            for first in (0..self.rows.height).step_by(ROW_BLOCK) {
                let mut totals = [array::from_fn::<_, PANELS, _>(|p| bias[panel + p]); ROW_BLOCK];
                let totals = &mut totals[..ROW_BLOCK.min(self.rows.height - first)];
                let share = (group / 4).div_ceil(totals.len().div_ceil(ROWS));
                for index in 0..inputs / group {
                    for (tile, totals) in totals.chunks_mut(ROWS).enumerate() {
                        // Each tile fetches a share of the next group, so memory is never idle.
                        for p in panel..panel + PANELS {
                            let next = (p * inputs + (index + 1) * group) / 4 + tile * share;
                            weights.iter().skip(next).take(share).for_each(S::prefetch);
                        }
                        let at = Position { row: first + tile * ROWS, panel, group: index };
                        // SAFETY: the caller vouches for the instructions.
                        unsafe { self.add_rows::<S, ROWS, PANELS>(at, totals) };
                    }
                }
                for (row, totals) in (first..).zip(totals) {
                    let column = (panel * LANES).min(*outputs);
                    let values = &totals.as_flattened()[..(outputs - column).min(PANELS * LANES)];
                    // SAFETY: these columns belong to this task's pair.
                    unsafe { self.output.write(row, column, values) };
                }
            }
        }
    }

    /// Adds one group to at most `ROWS` rows, with smaller tiles for a short remainder.
    #[inline(always)]
    unsafe fn add_rows<S: Sums, const ROWS: usize, const PANELS: usize>(
        &self,
        mut at: Position,
        mut totals: &mut [[Floats; PANELS]],
    ) {
        while !totals.is_empty() {
            // SAFETY: the caller vouches for the instructions.
            let done = unsafe {
                match totals.len() {
                    left if left >= ROWS => self.add_tile::<S, ROWS, PANELS>(at, totals),
                    4.. => self.add_tile::<S, 4, PANELS>(at, totals),
                    2.. => self.add_tile::<S, 2, PANELS>(at, totals),
                    _ => self.add_tile::<S, 1, PANELS>(at, totals),
                }
            };
            at.row += done;
            totals = &mut totals[done..];
        }
    }

    #[inline(always)]
    unsafe fn add_tile<S: Sums, const ROWS: usize, const PANELS: usize>(
        &self,
        at: Position,
        totals: &mut [[Floats; PANELS]],
    ) -> usize {
        let (layer, rows) = (self.layer, self.rows);
        let (steps, groups) = (layer.group / 4, layer.inputs / layer.group);
        let slot = |line: usize| line * groups + at.group;
        let scales: [_; PANELS] = array::from_fn(|p| &layer.scales[slot(at.panel + p)]);
        let weights: [&[Quads]; PANELS] =
            array::from_fn(|p| &layer.weights[slot(at.panel + p) * steps..][..steps]);
        let bytes: [&[[u8; 4]]; ROWS] =
            array::from_fn(|r| &rows.bytes[slot(at.row + r) * steps..][..steps]);

        // SAFETY: the caller vouches for the instructions, and each slice above is `steps` long.
        unsafe {
            let mut sums = [[S::start(&[0; LANES]); PANELS]; ROWS];
            for row in &mut sums {
                for p in 0..PANELS {
                    row[p] = S::start(&scales[p].offsets);
                }
            }
            for step in 0..steps {
                for r in 0..ROWS {
                    for p in 0..PANELS {
                        let quads = weights[p].get_unchecked(step);
                        sums[r][p] = sums[r][p].add_products(*bytes[r].get_unchecked(step), quads);
                    }
                }
            }
            for r in 0..ROWS {
                let row_scale = rows.scales[slot(at.row + r)];
                for p in 0..PANELS {
                    sums[r][p].add_scaled(row_scale, &scales[p].scales, &mut totals[r][p]);
                }
            }
        }
        ROWS
    }
}

#[derive(Clone, Copy)]
struct Position {
    row: usize,
    panel: usize,
    group: usize,
}
