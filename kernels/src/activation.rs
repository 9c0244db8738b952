//! What a linear layer does to its outputs while they are still in the first-level cache.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use crate::lanes::{Floats, exp, load, polynomial, vectorised};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activation {
    Identity,
    Gelu,
    /// `silu(gate) * up`. The first half of the layer's weights gives `gate`, and the second `up`.
    Swiglu,
}

vectorised! {
    /// [`Activation::Swiglu`] takes a pair as `gate` and `up`, and leaves its result in the first.
    pub(crate) fn activate(simd, activation: Activation, pairs: &mut [[Floats; 2]]) {
        match activation {
            Activation::Identity => {}
            Activation::Gelu => {
                for values in pairs.as_flattened_mut() {
                    *values = gelu(simd, load(simd, values)).to_array();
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

/// The exact GELU, with `erfc` from Abramowitz and Stegun, formula 7.1.26.
#[inline(always)]
fn gelu<S: Simd>(simd: S, x: f32x16<S>) -> f32x16<S> {
    const TERMS: [f32; 6] = [1.061_405_4, -1.453_152, 1.421_413_8, -0.284_496_72, 0.254_829_6, 0.0];
    let z = x.abs() * std::f32::consts::FRAC_1_SQRT_2;
    let t = f32x16::splat(simd, 1.0) / z.mul_add_precise(0.327_591_1, 1.0);
    let tail = polynomial(simd, t, TERMS) * exp(simd, -z * z) * 0.5;
    (-x.abs()).mul_add_precise(tail, x.max(0.0))
}
