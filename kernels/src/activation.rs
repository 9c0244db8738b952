//! What a linear layer does to its outputs while they are still in the first-level cache.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use crate::lanes::{Floats, exp, load, polynomial, vectorised};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activation {
    Identity,
    Gelu,
    /// GELU's approximation by `tanh`.
    GeluTanh,
    Sigmoid,
    Silu,
    /// `silu(gate) * up`. The first half of the layer's weights gives `gate`, and the second `up`.
    Swiglu,
    /// The same with [`Self::GeluTanh`].
    Geglu,
}

impl Activation {
    pub fn is_gated(self) -> bool {
        matches!(self, Self::Swiglu | Self::Geglu)
    }
}

vectorised! {
    /// A gated one takes a pair as `gate` and `up`, and leaves its result in the first.
    pub(crate) fn activate(simd, activation: Activation, pairs: &mut [[Floats; 2]]) {
        // A closure would be compiled without the instruction set.
        macro_rules! each {
            ($x:ident => $result:expr) => {
                for values in pairs.as_flattened_mut() {
                    let $x = load(simd, values);
                    *values = $result.to_array();
                }
            };
        }
        match activation {
            Activation::Identity => {}
            Activation::Gelu => each!(x => gelu(simd, x)),
            Activation::GeluTanh => each!(x => gelu_tanh(simd, x)),
            Activation::Sigmoid => each!(x => f32x16::splat(simd, 1.0) / (exp(simd, -x) + 1.0)),
            Activation::Silu => each!(x => x / (exp(simd, -x) + 1.0)),
            Activation::Geglu => {
                for [gate, up] in pairs {
                    *gate = (gelu_tanh(simd, load(simd, gate)) * load(simd, up)).to_array();
                }
            }
            Activation::Swiglu => {
                for [gate, up] in pairs {
                    let x = load(simd, gate);
                    *gate = (x * load(simd, up) / (exp(simd, -x) + 1.0)).to_array();
                }
            }
        }
    }
}

/// `x (1 + tanh(y)) / 2` is `x sigmoid(2 y)`.
#[inline(always)]
fn gelu_tanh<S: Simd>(simd: S, x: f32x16<S>) -> f32x16<S> {
    const ROOT_8_OVER_PI: f32 = 1.595_769;
    x / (exp(simd, x * (x * x).mul_add_precise(0.044_715, 1.0) * -ROOT_8_OVER_PI) + 1.0)
}

/// `x` times the normal distribution function, which is a minimax polynomial from -4 to 4 and flat
/// beyond. The error is a hundredth of the next layer's rounding.
#[inline(always)]
fn gelu<S: Simd>(simd: S, x: f32x16<S>) -> f32x16<S> {
    const TERMS: [f32; 8] = [
        -1.301_255e-9,
        1.041_937e-7,
        -3.657_079e-6,
        7.485_439e-5,
        -1.006_486e-3,
        9.505_383e-3,
        -6.588_782e-2,
        0.398_673_4,
    ];
    let x = x.max(-4.0);
    let within = x.min(4.0);
    x * polynomial(simd, within * within, TERMS).mul_add_precise(within, 0.5)
}
