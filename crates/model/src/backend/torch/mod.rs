//! The libtorch back end: bf16 or fp32, on CUDA or the CPU.

mod attention;
mod delta;
mod frozen;
mod linear;
mod operations;
mod past;
mod plan;
mod products;
#[cfg(test)]
mod tests;

use anyhow::Result;
use dyad_cuda::Kernels;
pub(crate) use frozen::Frozen;
use safetensors::Dtype;
use tch::{Device, Kind, Tensor};

use crate::checkpoint::Weight;

#[derive(Clone, Copy, Debug)]
pub struct Torch {
    pub device: Device,
    pub(crate) kind: Kind,
    /// What linear layers multiply in. Their inputs and outputs are rounded to `kind` either way.
    product_kind: Kind,
    /// Whether flash attention has shown that it works here.
    pub flash: bool,
    pub(crate) kernels: Option<&'static Kernels>,
}

impl Torch {
    pub(crate) fn new(device: Device, kind: Kind) -> Self {
        // Without bf16 instructions, libtorch multiplies in bf16 six times slower than in fp32.
        #[cfg(target_arch = "x86_64")]
        let widen = !device.is_cuda() && !is_x86_feature_detected!("avx512bf16");
        #[cfg(not(target_arch = "x86_64"))]
        let widen = false;
        let product_kind = if widen { Kind::Float } else { kind };
        let plain = Self { device, kind, product_kind, flash: false, kernels: None };
        // Older cards and some builds lack it, and libtorch does not promise to keep it as it is.
        let flash = device.is_cuda() && kind == Kind::BFloat16 && {
            let warn = |error: &_| tracing::warn!("there is no flash attention: {error}");
            Self { flash: true, ..plain }.try_attention().inspect_err(warn).is_ok()
        };
        Self { flash, ..plain }
    }

    pub(crate) fn with_kernels(self) -> Result<Self> {
        let kernels = Some(&*Box::leak(Box::new(Kernels::load(self.device)?)));
        let fused = Self { kernels, product_kind: self.kind, ..self };
        fused.try_attention().map(|()| fused)
    }

    fn place(&self, tensor: &Tensor) -> Result<Tensor> {
        Ok(tensor.f_to_device(self.device)?.f_to_kind(self.kind)?)
    }

    /// The rows of all `weights`, one after another.
    fn stack(&self, weights: &[Weight]) -> Result<Tensor> {
        let parts = weights.iter().map(|weight| {
            let kind = match weight.dtype() {
                Dtype::BF16 => Kind::BFloat16,
                Dtype::F16 => Kind::Half,
                _ => Kind::Float,
            };
            let shape = [weight.height() as i64, weight.width() as i64];
            Tensor::f_from_data_size(weight.bytes(), &shape, kind)
        });
        self.place(&Tensor::f_cat(&parts.collect::<Result<Vec<_>, _>>()?, 0)?)
    }
}

/// The one point of a batch at which the host waits for the device.
fn download(x: &Tensor) -> Result<Vec<f32>> {
    let mut values = vec![0.0; x.numel()];
    x.f_to_kind(Kind::Float)?.f_to_device(Device::Cpu)?.f_copy_data(&mut values, x.numel())?;
    Ok(values)
}
