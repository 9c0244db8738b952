//! Dyad's fused CUDA kernels, and the parts of libtorch that tch lacks.
//!
//! Nothing here links CUDA. On a card, NVRTC compiles `csrc/kernels.cu` at start-up. The same source
//! is also built for the host, where it runs slowly, so that it can be tested without a card.

mod bridge;
mod fused;
mod launch;

pub use bridge::{flash_attention, synchronisations};
pub use launch::{Kernels, compile};
use tch::{Device, TchError, Tensor};

/// Copies a tensor from the host without waiting for the device's earlier work, as `to_device`
/// would. The driver has staged the bytes by the time that this returns.
pub fn upload(tensor: &Tensor, device: Device) -> Result<Tensor, TchError> {
    tensor.f_to_device_(device, tensor.kind(), true, false)
}
