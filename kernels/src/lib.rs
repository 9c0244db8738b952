//! CPU kernels for Dyad's frozen models.
//!
//! Two properties hold throughout, and `tests/` checks both. A row's result does not depend on the
//! other rows of its batch, and every instruction set gives the same bits. Work is spread over the
//! caller's rayon pool.

mod activation;
mod attention;
mod delta;
mod int8;
mod lanes;
mod matrix;
mod rowwise;
mod shared;
mod tasks;

pub use activation::Activation;
pub use attention::{Heads, KeysValues, Sequence, attend, attend_to};
pub use delta::{DeltaHeads, DeltaRule, DeltaState, delta_rule};
pub use int8::{Int8Linear, Route};
pub use lanes::dot;
pub use matrix::Matrix;
pub use rowwise::{
    add_scaled, dot_rows, layer_norm, multiply, normalise, rms_norm, rms_norm_heads, rotate,
};
pub use tasks::alone;
