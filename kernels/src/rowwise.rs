//! Steps that treat each row on its own.

use rayon::prelude::*;

use crate::lanes::{dot, dot_of, sum_of, vectorised};
use crate::tasks::rows_per_task;
use crate::{Heads, Matrix};

pub(crate) fn update_rows(x: &mut Matrix, update: impl Fn(usize, &mut [f32]) + Sync) {
    let width = x.width();
    let rows = x.values_mut().par_chunks_exact_mut(width).with_min_len(rows_per_task(width));
    rows.enumerate().for_each(|(index, row)| update(index, row));
}

vectorised! {
    /// `x += weight * y`.
    pub fn add_scaled(_, x: &mut [f32], y: &[f32], weight: f32) {
        assert_eq!(x.len(), y.len());
        for (x, y) in x.iter_mut().zip(y) {
            *x = y.mul_add(weight, *x);
        }
    }
}

vectorised! {
    /// `x *= y`.
    pub fn multiply(_, x: &mut [f32], y: &[f32]) {
        assert_eq!(x.len(), y.len());
        x.iter_mut().zip(y).for_each(|(x, y)| *x *= y);
    }
}

/// Scales `x` to unit length, unless it is zero.
pub fn normalise(x: &mut [f32]) {
    let scale = dot(x, x).sqrt().max(f32::EPSILON).recip();
    x.iter_mut().for_each(|x| *x *= scale);
}

pub fn rms_norm(x: &Matrix, gain: &[f32], epsilon: f32) -> Matrix {
    vectorised! {
        fn kernel(simd, out: &mut [f32], x: &[f32], gain: &[f32], epsilon: f32) {
            let scale = (dot_of(simd, x, x) / x.len() as f32 + epsilon).sqrt().recip();
            for ((out, x), gain) in out.iter_mut().zip(x).zip(gain) {
                *out = x * scale * gain;
            }
        }
    }
    let mut out = Matrix::zeros(x.height(), x.width());
    update_rows(&mut out, |index, row| kernel(row, x.row(index), gain, epsilon));
    out
}

/// [`rms_norm`] of each `size` columns on their own, for as many columns as there are gains.
pub fn rms_norm_heads(x: &mut Matrix, gains: &[f32], size: usize, epsilon: f32) {
    vectorised! {
        fn kernel(simd, row: &mut [f32], gains: &[f32], size: usize, epsilon: f32) {
            for (x, gain) in row.chunks_exact_mut(size).zip(gains.chunks_exact(size)) {
                let scale = (dot_of(simd, x, x) / size as f32 + epsilon).sqrt().recip();
                x.iter_mut().zip(gain).for_each(|(x, gain)| *x *= scale * gain);
            }
        }
    }
    update_rows(x, |_, row| kernel(row, gains, size, epsilon));
}

pub fn layer_norm(x: &mut Matrix, gain: &[f32], bias: &[f32], epsilon: f32) {
    vectorised! {
        fn kernel(simd, x: &mut [f32], gain: &[f32], bias: &[f32], epsilon: f32) {
            let count = x.len() as f32;
            let mean = sum_of(simd, x) / count;
            x.iter_mut().for_each(|x| *x -= mean);
            let scale = (dot_of(simd, x, x) / count + epsilon).sqrt().recip();
            for ((x, gain), bias) in x.iter_mut().zip(gain).zip(bias) {
                *x = (*x * scale).mul_add(*gain, *bias);
            }
        }
    }
    update_rows(x, |_, row| kernel(row, gain, bias, epsilon));
}

/// Applies rotary position embeddings to the queries and keys of `qkv`. A row of `angles` holds
/// the cosines and then the sines for that token.
pub fn rotate(qkv: &mut Matrix, angles: &Matrix, heads: Heads) {
    vectorised! {
        fn kernel(_, queries_and_keys: &mut [f32], angles: &[f32]) {
            let (cosines, sines) = angles.split_at(angles.len() / 2);
            for head in queries_and_keys.chunks_exact_mut(angles.len()) {
                let (first, second) = head.split_at_mut(cosines.len());
                for (((a, b), cos), sin) in first.iter_mut().zip(second).zip(cosines).zip(sines) {
                    (*a, *b) = (*a * cos - *b * sin, *b * cos + *a * sin);
                }
            }
        }
    }
    let rotated = heads.query_width() + heads.key_width();
    update_rows(qkv, |index, row| kernel(&mut row[..rotated], angles.row(index)));
}

vectorised! {
    /// The dot product of `vector` with every row, on the calling thread.
    pub fn dot_rows(simd, matrix: &Matrix, vector: &[f32]) -> Vec<f32> {
        let mut products = vec![0.0; matrix.height()];
        for (product, row) in products.iter_mut().zip(matrix.rows()) {
            *product = dot_of(simd, row, vector);
        }
        products
    }
}
