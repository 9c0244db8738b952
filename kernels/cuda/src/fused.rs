//! Each kernel as a function of tensors. Shapes are checked here, because kernels trust them.

#![expect(unsafe_code, reason = "launches kernels")]

use anyhow::{Result, ensure};
use dyad_kernels::Heads;
use tch::{Kind, Tensor};

use crate::launch::THREADS;
use crate::{Kernels, upload};

const PACK: i64 = 8;
const WARPS: u64 = THREADS as u64 / 32;

fn packs(width: i64) -> Result<u64> {
    ensure!(width > 0 && width % PACK == 0, "the CUDA kernels need widths that {PACK} divides");
    Ok((width / PACK) as u64)
}

fn float_kind(tensor: &Tensor) -> Result<Kind> {
    let kind = tensor.f_kind()?;
    ensure!(matches!(kind, Kind::Float | Kind::BFloat16), "no CUDA kernel takes {kind:?}");
    Ok(kind)
}

impl Kernels {
    /// As many prefixes' addresses as fit in a kernel's arguments.
    pub const MOST_PREFIXES: usize = 128;

    fn address(&self, tensor: &Tensor, kind: Kind, shape: &[i64]) -> Result<u64> {
        let address = tensor.data_ptr() as u64;
        ensure!(
            (tensor.device(), tensor.f_kind()?, &tensor.size()[..]) == (self.device, kind, shape)
                && tensor.is_contiguous()
                && !tensor.requires_grad()
                && (kind == Kind::Int || address.is_multiple_of(16)),
            "a CUDA kernel needs a plain {kind:?} tensor of shape {shape:?} on {:?}",
            self.device
        );
        Ok(address)
    }

    fn output(&self, kind: Kind, shape: &[i64]) -> Result<(Tensor, u64)> {
        let out = Tensor::f_empty(shape, (kind, self.device))?;
        let address = out.data_ptr() as u64;
        Ok((out, address))
    }

    /// Layer normalisation of each row, or without `bias`, RMS normalisation.
    pub fn normalise(
        &self,
        x: &Tensor,
        gain: &Tensor,
        bias: Option<&Tensor>,
        epsilon: f64,
    ) -> Result<Tensor> {
        let ((height, width), kind) = (x.size2()?, float_kind(x)?);
        let (out, address) = self.output(kind, &[height, width])?;
        let words = [
            address,
            self.address(x, kind, &[height, width])?,
            self.address(gain, kind, &[width])?,
            bias.map_or(Ok(0), |bias| self.address(bias, kind, &[width]))?,
            packs(width)?,
            epsilon.to_bits(),
        ];
        // SAFETY: there is a block for each row, and every tensor is as wide as the kernel is told.
        unsafe { self.launch(("normalise", kind), height as u64, &words) }.map(|()| out)
    }

    /// `silu(gate) * up`, of the two halves of each row.
    pub fn gate(&self, gate_up: &Tensor) -> Result<Tensor> {
        let ((height, both), kind) = (gate_up.size2()?, float_kind(gate_up)?);
        let (out, address) = self.output(kind, &[height, both / 2])?;
        let input = self.address(gate_up, kind, &[height, both / 2 * 2])?;
        let words = [address, input, height as u64, packs(both / 2)?];
        let blocks = (words[2] * words[3]).div_ceil(THREADS.into());
        // SAFETY: the shapes are checked, and threads past the last row return.
        unsafe { self.launch(("gate", kind), blocks, &words) }.map(|()| out)
    }

    /// Rotates the queries of `qkv` in place, and returns a row of rotated keys and of values for
    /// each of `sources`. Those number the rows of all `prefixes` and then those of `qkv`, and must
    /// name each of the latter once.
    pub fn rotate_and_gather(
        &self,
        qkv: &mut Tensor,
        angles: &Tensor,
        prefixes: &[&Tensor],
        sources: &Tensor,
        heads: Heads,
    ) -> Result<Tensor> {
        ensure!(prefixes.len() <= Self::MOST_PREFIXES, "too many prefixes for one launch");
        let (height, rows, kind) = (qkv.size2()?.0, sources.size1()?, float_kind(qkv)?);
        let [query_width, key_width, size] =
            [heads.query_width(), heads.key_width(), heads.size].map(|width| width as i64);
        let (out, address) = self.output(kind, &[rows, 2 * key_width])?;
        let head = [
            address,
            self.address(qkv, kind, &[height, query_width + 2 * key_width])?,
            self.address(angles, kind, &[height, size / 2 * 2])?,
            self.address(sources, Kind::Int, &[rows])?,
            height as u64,
            packs(query_width)?,
            packs(key_width)?,
            packs(size / 2)?,
            prefixes.len() as u64,
        ];
        let ([mut ends, mut addresses], mut cached) = ([[0; Self::MOST_PREFIXES]; 2], 0);
        for (index, prefix) in prefixes.iter().enumerate() {
            let length = prefix.size2()?.0;
            cached += length as u64;
            ends[index] = cached;
            addresses[index] = self.address(prefix, kind, &[length, 2 * key_width])?;
        }
        let words = [&head[..], &ends, &addresses].concat();
        // SAFETY: the shapes are checked, and the kernel skips a source that is out of range.
        unsafe { self.launch(("rotate_and_gather", kind), rows as u64, &words) }.map(|()| out)
    }

    /// Each `f32` matrix times its vector, end to end, with one upload and one launch.
    pub fn products(&self, pairs: &[(&Tensor, &[f32])]) -> Result<Tensor> {
        let (mut ends, mut segments, mut vectors) = (Vec::new(), Vec::new(), Vec::<f32>::new());
        let mut total = 0;
        for (matrix, vector) in pairs {
            let (height, width) = (matrix.size2()?.0, vector.len());
            let address = self.address(matrix, Kind::Float, &[height, width as i64])?;
            total += height as u64;
            ends.push(total);
            segments.extend([address, width as u64, vectors.len() as u64]);
            vectors.extend(*vector);
        }
        let parts: [&[u8]; 3] = [
            bytemuck::cast_slice(&ends),
            bytemuck::cast_slice(&segments),
            bytemuck::cast_slice(&vectors),
        ];
        let table = upload(&Tensor::f_from_slice(&parts.concat())?, self.device)?;
        let start = |part: usize| {
            table.data_ptr() as u64 + parts[..part].iter().map(|own| own.len() as u64).sum::<u64>()
        };
        let (out, address) = self.output(Kind::Float, &[total as i64])?;
        let words = [address, start(0), start(1), start(2), pairs.len() as u64];
        // SAFETY: the table describes the checked matrices, and warps past its end return.
        unsafe { self.launch(("products", Kind::Float), total.div_ceil(WARPS), &words) }?;
        Ok(out)
    }
}
