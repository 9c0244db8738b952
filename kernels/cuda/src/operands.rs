//! Tensors as kernels take them.

use std::ops::Range;

use anyhow::{Result, ensure};
use tch::{Kind, Tensor};

use crate::Kernels;

const PACK: i64 = 8;
/// As many as a launch's arguments hold.
pub(crate) const MOST_SEQUENCES: usize = 64;

/// Some rows of a batch, with what a layer kept of the tokens before them and is to keep after them.
pub struct Sequence<'a> {
    pub rows: Range<usize>,
    /// How many tokens come before.
    pub cached: usize,
    pub before: Option<&'a Tensor>,
    /// A kernel writes to this.
    pub after: Option<&'a Tensor>,
}

pub(crate) fn longest(sequences: &[Sequence]) -> u64 {
    sequences.iter().map(|own| own.rows.len() as u64).fold(0, u64::max)
}

/// The words for up to [`MOST_SEQUENCES`] in a batch of `height` rows. `address` checks a tensor
/// that has to hold so many tokens.
pub(crate) fn describe(
    sequences: &[Sequence],
    height: i64,
    address: impl Fn(&Tensor, usize) -> Result<u64>,
) -> Result<Vec<u64>> {
    let mut words = Vec::with_capacity(4 * MOST_SEQUENCES);
    for Sequence { rows, cached, before, after } in sequences {
        ensure!(rows.end <= height as usize, "a sequence is outside its batch");
        ensure!(*cached == 0 || before.is_some(), "a sequence lacks its prefix");
        words.extend([
            rows.start as u64 | (rows.len() as u64) << 32,
            *cached as u64,
            before.map_or(Ok(0), |before| address(before, *cached))?,
            after.map_or(Ok(0), |after| address(after, cached + rows.len()))?,
        ]);
    }
    words.resize(4 * MOST_SEQUENCES, 0);
    Ok(words)
}

pub(crate) fn packs(width: i64) -> Result<u64> {
    ensure!(width > 0 && width % PACK == 0, "the CUDA kernels need widths that {PACK} divides");
    Ok((width / PACK) as u64)
}

pub(crate) fn float_kind(tensor: &Tensor) -> Result<Kind> {
    let kind = tensor.f_kind()?;
    ensure!(matches!(kind, Kind::Float | Kind::BFloat16), "no CUDA kernel takes {kind:?}");
    Ok(kind)
}

impl Kernels {
    pub(crate) fn address(&self, tensor: &Tensor, kind: Kind, shape: &[i64]) -> Result<u64> {
        let address = tensor.data_ptr() as u64;
        ensure!(
            (tensor.device(), tensor.f_kind()?, &tensor.size()[..]) == (self.device, kind, shape)
                && tensor.is_contiguous()
                && !tensor.requires_grad()
                && address.is_multiple_of(16),
            "a CUDA kernel needs a plain {kind:?} tensor of shape {shape:?} on {:?}",
            self.device
        );
        Ok(address)
    }

    pub(crate) fn output(&self, kind: Kind, shape: &[i64]) -> Result<(Tensor, u64)> {
        let out = Tensor::f_empty(shape, (kind, self.device))?;
        let address = out.data_ptr() as u64;
        Ok((out, address))
    }
}
