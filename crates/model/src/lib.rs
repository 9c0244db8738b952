//! The Dyad model. A decision is `softmax(Z q)`: `q` comes from the state, through two frozen
//! networks, and `Z` has a row for each action. `docs/model.md` gives the reasons.

mod action_text;
mod adapter;
mod backbone;
mod backend;
pub mod checkpoint;
pub mod hub;
mod language;
pub mod networks;
mod policy;
mod quoting;
mod runtime;
mod sentence;
mod tokens;

pub use action_text::{action_texts, summary};
pub use adapter::{Adapter, AdapterSettings};
pub use backbone::{Backbone, DEFAULT_SENTENCE_MODEL, LANGUAGE_FILES, SENTENCE_FILES};
pub use dyad_kernels::Matrix;
pub use language::Prompt;
pub use policy::{
    Calibration, NEWCOMER_START_WEIGHT, Policy, SentenceView, Standing, newcomer_lifts,
};
pub use runtime::{Device, Precision, Runtime};
pub use sentence::{
    ActionTokens, Passages, Pooling, SentenceEncoder, project, to_matrix, to_tensor, to_values,
    unit_rows,
};
