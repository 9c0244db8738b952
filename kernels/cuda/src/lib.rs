//! Dyad's CUDA kernels, and the parts of libtorch that tch lacks.
//!
//! Nothing here links CUDA. On a card, NVRTC compiles `csrc/*.cu` at start-up. The same source is also
//! built for the host, where it runs slowly, so that it can be tested without a card.
//!
//! Each module makes one source file's kernels into functions of tensors. It checks the shapes,
//! because kernels trust them.

#![expect(unsafe_code, reason = "launches kernels and calls C++")]

mod attend;
mod bridge;
mod delta;
mod launch;
mod operands;
mod products;
mod project;
mod rowwise;

pub use bridge::{flash_attention, synchronisations};
pub use launch::{Kernels, compile};
pub use operands::Sequence;
pub use project::Layer;
use tch::{Device, TchError, Tensor};

/// Copies a tensor from the host without waiting for the device's earlier work, as `to_device`
/// would. The driver has staged the bytes by the time that this returns.
pub fn upload(tensor: &Tensor, device: Device) -> Result<Tensor, TchError> {
    tensor.f_to_device_(device, tensor.kind(), true, false)
}
