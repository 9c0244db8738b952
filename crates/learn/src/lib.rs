//! The statistics by which an adapter is judged. Nothing here does I/O or knows of a model.

pub mod advantages;
pub mod calibration;
pub mod canary;
mod evidence;
pub mod gate;
pub mod off_policy;

pub use evidence::mean;
