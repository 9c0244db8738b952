//! Linear layers, with their activations.

use anyhow::Result;
use dyad_cuda::{Kernels, Layer};
use dyad_kernels::Activation;
use tch::Tensor;

use super::{Frozen, Torch};
use crate::checkpoint::Weight;

pub(crate) struct Linear {
    /// A row to an output.
    weight: Frozen,
    /// A view of the same.
    transposed: Frozen,
    bias: Option<Frozen>,
    activation: Activation,
}

impl Linear {
    pub(super) fn new(
        torch: &Torch,
        weights: &[Weight],
        biases: &[Weight],
        activation: Activation,
    ) -> Result<Self> {
        let joined =
            |parts: &[Weight]| anyhow::Ok(torch.stack(parts)?.f_to_kind(torch.product_kind)?);
        let bias = Vec::from_iter(biases.iter().flat_map(|bias| bias.row(0)));
        let bias = if bias.is_empty() { None } else { Some(joined(&[bias.into()])?.f_view([-1])?) };
        let weight = Frozen(joined(weights)?);
        Ok(Self { transposed: Frozen(weight.f_tr()?), weight, bias: bias.map(Frozen), activation })
    }

    /// The outputs, added to `total` if there is one.
    pub(super) fn apply(&self, torch: &Torch, x: &Tensor, total: Option<Tensor>) -> Result<Tensor> {
        if let Some(kernels) = torch.kernels.filter(|_| Kernels::projects(x)) {
            let layer = Layer {
                weight: &self.weight,
                bias: self.bias.as_deref(),
                activation: self.activation,
            };
            return kernels.project(x, layer, total);
        }
        let Some(mut total) = total else { return self.outputs(torch, x) };
        // A backward pass would need `total` as it was.
        let is_trained = total.requires_grad() || x.requires_grad();
        if is_trained || torch.product_kind != torch.kind || self.activation != Activation::Identity
        {
            return Ok(total.f_add(&self.outputs(torch, x)?)?);
        }
        if let Some(bias) = &self.bias {
            _ = total.f_add_(bias)?;
        }
        Ok(total.f_addmm_(x, &self.transposed)?)
    }

    fn outputs(&self, torch: &Torch, x: &Tensor) -> Result<Tensor> {
        let x = x.f_to_kind(torch.product_kind)?;
        let y = match &self.bias {
            Some(bias) => bias.f_addmm(&x, &self.transposed)?,
            None => x.f_mm(&self.transposed)?,
        };
        let (y, activation) = (y.f_to_kind(torch.kind)?, self.activation);
        match torch.kernels {
            _ if !activation.is_gated() => activate(y, activation),
            Some(kernels) => kernels.gate(&y, activation),
            None => {
                let halves = y.f_chunk(2, 1)?;
                Ok(activate(halves[0].shallow_clone(), activation)?.f_mul(&halves[1])?)
            }
        }
    }
}

/// Of a gated activation, what is done to the gate.
fn activate(y: Tensor, activation: Activation) -> Result<Tensor> {
    Ok(match activation {
        Activation::Identity => y,
        Activation::Gelu => y.f_gelu("none")?,
        Activation::GeluTanh | Activation::Geglu => y.f_gelu("tanh")?,
        Activation::Sigmoid => y.f_sigmoid()?,
        Activation::Silu | Activation::Swiglu => y.f_silu()?,
    })
}
