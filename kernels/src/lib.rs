//! CPU kernels for Dyad's frozen models.
//!
//! Two properties hold throughout, and `tests/` checks both. A row's result does not depend on the
//! other rows of its batch, and every instruction set gives the same bits. Work is spread over the
//! caller's rayon pool.

mod attention;
mod int8;
mod lanes;
mod matrix;
mod rowwise;
mod shared_output;

pub use attention::{Heads, Sequence, attend};
pub use int8::{Int8Linear, Route};
pub use lanes::dot;
pub use matrix::Matrix;
pub use rowwise::{
    add, add_scaled, dot_rows, gelu, layer_norm, normalise, rms_norm, rotate, swiglu,
};
