//! The few instructions in which CPUs differ.

#![expect(unsafe_code, reason = "calls vector instructions")]

use super::Quads;
use super::product::Task;
use crate::lanes::{Floats, LANES};

/// An instruction set for int8 products. All routes give the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    #[cfg(target_arch = "x86_64")]
    Avx512Vnni,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    Portable,
}

impl Route {
    const FASTEST_FIRST: &[Self] = &[
        #[cfg(target_arch = "x86_64")]
        Self::Avx512Vnni,
        #[cfg(target_arch = "x86_64")]
        Self::Avx2,
        Self::Portable,
    ];

    /// The routes that this CPU can run, fastest first.
    pub fn available() -> impl Iterator<Item = Self> {
        Self::FASTEST_FIRST.iter().copied().filter(|route| route.is_available())
    }

    pub fn fastest() -> Self {
        Self::available().next().unwrap_or(Self::Portable)
    }

    fn is_available(self) -> bool {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx512Vnni => is_x86_feature_detected!("avx512vnni"),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma"),
            Self::Portable => true,
        }
    }

    pub(super) fn multiply(self, task: &Task) {
        assert!(self.is_available(), "this CPU cannot run {self:?}");
        // SAFETY: the CPU has the route's instructions, by the assertion.
        unsafe {
            match self {
                #[cfg(target_arch = "x86_64")]
                Self::Avx512Vnni => x86::multiply_avx512(task),
                #[cfg(target_arch = "x86_64")]
                Self::Avx2 => x86::multiply_avx2(task),
                // The tile of AVX-512, so that any machine tests that shape.
                Self::Portable => task.run::<[i32; LANES], 12, 2>(),
            }
        }
    }
}

/// Integer sums for 16 outputs. The unsafe methods need the CPU to have the type's instructions.
pub(super) trait Sums: Copy {
    unsafe fn start(offsets: &[i32; LANES]) -> Self;

    /// Adds to each output the dot product of its four weights with `bytes`.
    unsafe fn add_products(self, bytes: [u8; 4], weights: &Quads) -> Self;

    /// `totals += self * (row_scale * scales)`, with one fused multiply-add.
    unsafe fn add_scaled(self, row_scale: f32, scales: &Floats, totals: &mut Floats);

    fn prefetch(_weights: *const u8) {}
}

impl Sums for [i32; LANES] {
    #[inline(always)]
    unsafe fn start(offsets: &[i32; LANES]) -> Self {
        *offsets
    }

    #[inline(always)]
    unsafe fn add_products(mut self, bytes: [u8; 4], weights: &Quads) -> Self {
        for (sum, quad) in self.iter_mut().zip(weights.0) {
            *sum += (0..4).map(|i| i32::from(bytes[i]) * i32::from(quad[i])).sum::<i32>();
        }
        self
    }

    #[inline(always)]
    unsafe fn add_scaled(self, row_scale: f32, scales: &Floats, totals: &mut Floats) {
        for ((total, sum), scale) in totals.iter_mut().zip(self).zip(scales) {
            *total = (sum as f32).mul_add(row_scale * scale, *total);
        }
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use bytemuck::cast;

    use super::{Floats, LANES, Quads, Sums, Task};

    #[target_feature(enable = "avx512f,avx512vnni")]
    pub(super) fn multiply_avx512(task: &Task) {
        // SAFETY: this function has the instructions.
        unsafe { task.run::<__m512i, 12, 2>() }
    }

    #[target_feature(enable = "avx2,fma")]
    pub(super) fn multiply_avx2(task: &Task) {
        // SAFETY: this function has the instructions.
        unsafe { task.run::<[__m256i; 2], 4, 1>() }
    }

    #[inline(always)]
    fn prefetch(weights: *const u8) {
        // SAFETY: every x86-64 CPU has SSE, and any address may be prefetched.
        unsafe { _mm_prefetch::<_MM_HINT_T1>(weights.cast()) }
    }

    impl Sums for __m512i {
        #[inline(always)]
        unsafe fn start(offsets: &[i32; LANES]) -> Self {
            cast(*offsets)
        }

        #[inline(always)]
        unsafe fn add_products(self, bytes: [u8; 4], weights: &Quads) -> Self {
            // SAFETY: the caller vouches for AVX-512 VNNI.
            unsafe { _mm512_dpbusd_epi32(self, _mm512_set1_epi32(cast(bytes)), cast(weights.0)) }
        }

        #[inline(always)]
        unsafe fn add_scaled(self, row_scale: f32, scales: &Floats, totals: &mut Floats) {
            // SAFETY: the caller vouches for AVX-512.
            unsafe {
                let scales = _mm512_mul_ps(_mm512_set1_ps(row_scale), cast(*scales));
                *totals = cast(_mm512_fmadd_ps(_mm512_cvtepi32_ps(self), scales, cast(*totals)));
            }
        }

        #[inline(always)]
        fn prefetch(weights: *const u8) {
            prefetch(weights);
        }
    }

    impl Sums for [__m256i; 2] {
        #[inline(always)]
        unsafe fn start(offsets: &[i32; LANES]) -> Self {
            cast(*offsets)
        }

        #[inline(always)]
        unsafe fn add_products(mut self, bytes: [u8; 4], weights: &Quads) -> Self {
            for (sums, weights) in self.iter_mut().zip(cast::<_, [__m256i; 2]>(weights.0)) {
                // SAFETY: the caller vouches for AVX2.
                unsafe {
                    let pairs = _mm256_maddubs_epi16(_mm256_set1_epi32(cast(bytes)), weights);
                    *sums = _mm256_add_epi32(*sums, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
                }
            }
            self
        }

        #[inline(always)]
        unsafe fn add_scaled(self, row_scale: f32, scales: &Floats, totals: &mut Floats) {
            let (scales, mut halves): ([__m256; 2], [__m256; 2]) = (cast(*scales), cast(*totals));
            for ((total, sums), scales) in halves.iter_mut().zip(self).zip(scales) {
                // SAFETY: the caller vouches for AVX2 and FMA.
                unsafe {
                    let scales = _mm256_mul_ps(_mm256_set1_ps(row_scale), scales);
                    *total = _mm256_fmadd_ps(_mm256_cvtepi32_ps(sums), scales, *total);
                }
            }
            *totals = cast(halves);
        }

        #[inline(always)]
        fn prefetch(weights: *const u8) {
            prefetch(weights);
        }
    }
}
