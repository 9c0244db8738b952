//! The only way from the host's numbers to a tensor. `clippy.toml` bans the others, because a
//! tensor on the wrong device fails only where there is a card.

#![expect(clippy::disallowed_methods, reason = "this is the way")]

use dyad_kernels::Matrix;
use tch::{Device, Tensor};

/// Where training keeps its tensors.
#[derive(Clone, Copy)]
pub(crate) struct Place(pub(crate) Device);

impl Place {
    pub(super) fn values(self, values: impl IntoIterator<Item = f32>) -> Tensor {
        Tensor::from_slice(&Vec::from_iter(values)).to(self.0)
    }

    pub(super) fn indices(self, indices: impl IntoIterator<Item = usize>) -> Tensor {
        let indices = Vec::from_iter(indices.into_iter().map(|index| index as i64));
        Tensor::from_slice(&indices).to(self.0)
    }

    pub(super) fn matrix(self, matrix: &Matrix) -> Tensor {
        dyad_model::to_tensor(matrix).to(self.0)
    }

    pub(super) fn number(self, value: f64) -> Tensor {
        Tensor::from(value).to(self.0)
    }

    /// Runs a small factorisation on the CPU. CUDA's solvers need another library, and may choose
    /// other signs, which would train another adapter.
    pub(super) fn on_host(
        self,
        x: &Tensor,
        factorise: impl FnOnce(&Tensor) -> (Tensor, Tensor),
    ) -> (Tensor, Tensor) {
        let (first, second) = factorise(&x.to(Device::Cpu));
        (first.to(self.0), second.to(self.0))
    }
}
