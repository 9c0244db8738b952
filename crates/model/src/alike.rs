//! Finds the actions that an untrained environment will confuse.

use std::collections::BTreeMap;

use anyhow::Result;
use dyad_kernels::{Int8Linear, Matrix, Route, alone, dot};

/// The cosine from which two actions' sentence vectors are called alike.
const ALIKE: f32 = 0.85;
const ROWS_AT_ONCE: usize = 256;

/// Each row with its nearest other, if they are alike: the most alike first. It takes one core.
pub fn alike(rows: &Matrix) -> Result<Vec<([usize; 2], f32)>> {
    let width = rows.width();
    let all = Int8Linear::of_rows(rows)?;
    let mut pairs = BTreeMap::new();
    for (chunk, values) in rows.values().chunks(ROWS_AT_ONCE * width).enumerate() {
        let cosines = alone(|| all.forward(&Matrix::new(width, values.into()), Route::fastest()));
        for (own, cosines) in (chunk * ROWS_AT_ONCE..).zip(cosines.rows()) {
            let near = cosines.iter().enumerate().filter(|&(at, &cos)| cos >= ALIKE && at != own);
            if let Some((other, _)) = near.max_by(|a, b| a.1.total_cmp(b.1)) {
                let cosine = dot(rows.row(own), rows.row(other)).min(1.0);
                pairs.insert([own.min(other), own.max(other)], cosine);
            }
        }
    }
    let mut pairs = Vec::from_iter(pairs);
    pairs.sort_by(|a, b| b.1.total_cmp(&a.1));
    Ok(pairs)
}
