//! Float arithmetic on 16 lanes. The order of every sum is fixed, which keeps results the same on
//! every instruction set.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

pub(crate) const LANES: usize = 16;
pub(crate) type Floats = [f32; LANES];

/// Adding this leaves a small float's nearest integer in the low bits of the mantissa.
pub(crate) const ROUNDER: f32 = 12_582_912.0;

/// Compiles a function for each instruction set and picks one at run time. The first parameter
/// names the instruction set inside the body, and callers leave it out.
macro_rules! vectorised {
    ($(#[$doc:meta])* $visibility:vis fn $name:ident($simd:pat $(, $argument:ident: $type:ty)*) $(-> $result:ty)? $body:block) => {
        $(#[$doc])*
        $visibility fn $name($($argument: $type),*) $(-> $result)? {
            #[inline(always)]
            fn body<S: fearless_simd::Simd>($simd: S $(, $argument: $type)*) $(-> $result)? $body
            fearless_simd::dispatch!(fearless_simd::Level::new(), simd => body(simd $(, $argument)*))
        }
    };
}
pub(crate) use vectorised;

#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, values: &Floats) -> f32x16<S> {
    f32x16::load_array_ref(simd, values)
}

#[inline(always)]
pub(crate) fn sum_lanes<S: Simd>(lanes: f32x16<S>) -> f32 {
    let (low, high) = lanes.split();
    let (low, high) = (low + high).split();
    (low + high).to_array().into_iter().sum()
}

#[inline(always)]
pub(crate) fn sum_of<S: Simd>(simd: S, values: &[f32]) -> f32 {
    let (chunks, rest) = values.as_chunks();
    let mut sums = f32x16::splat(simd, 0.0);
    for chunk in chunks {
        sums += load(simd, chunk);
    }
    sum_lanes(sums) + rest.iter().sum::<f32>()
}

#[inline(always)]
pub(crate) fn dot_of<S: Simd>(simd: S, a: &[f32], b: &[f32]) -> f32 {
    assert_eq!(a.len(), b.len(), "a dot product needs equal lengths");
    let ((a_chunks, a_rest), (b_chunks, b_rest)) = (a.as_chunks(), b.as_chunks());
    let mut sums = f32x16::splat(simd, 0.0);
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        sums = load(simd, a).mul_add_precise(load(simd, b), sums);
    }
    sum_lanes(sums) + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

/// The highest power's term comes first.
#[inline(always)]
pub(crate) fn polynomial<S: Simd, const N: usize>(
    simd: S,
    x: f32x16<S>,
    terms: [f32; N],
) -> f32x16<S> {
    let mut sum = f32x16::splat(simd, terms[0]);
    for &term in &terms[1..] {
        sum = sum.mul_add_precise(x, term);
    }
    sum
}

/// `e^x` to a relative error of 1e-6, clamped well inside the range of normal floats.
#[inline(always)]
pub(crate) fn exp<S: Simd>(simd: S, x: f32x16<S>) -> f32x16<S> {
    const LN_2_HIGH: f32 = 0.693_359_4;
    const LN_2_LOW: f32 = -2.121_944_4e-4;
    const TERMS: [f32; 7] = [1.0 / 720.0, 1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0];
    let x = x.max(-60.0).min(60.0);
    let rounded = x.mul_add_precise(std::f32::consts::LOG2_E, ROUNDER);
    let power = rounded - ROUNDER;
    let rest = power.mul_add_precise(-LN_2_LOW, power.mul_add_precise(-LN_2_HIGH, x));
    polynomial(simd, rest, TERMS) * f32x16::from_bits((rounded.to_bits() + 127) << 23)
}

vectorised! {
    /// # Panics
    /// If the lengths differ.
    pub fn dot(simd, a: &[f32], b: &[f32]) -> f32 {
        dot_of(simd, a, b)
    }
}
