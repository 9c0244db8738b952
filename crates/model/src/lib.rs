//! The Dyad model. A decision is `softmax(Z q)`: `q` comes from the state, through two frozen
//! networks, and `Z` has a row for each action. `docs/model.md` gives the reasons.

mod action_text;
mod backbone;
mod backend;
pub mod checkpoint;
mod language;
pub mod networks;
mod policy;
mod quoting;
mod runtime;
mod sentence;
mod tokens;

pub use action_text::action_texts;
pub use backbone::{Backbone, LANGUAGE_FILES, SENTENCE_FILES};
pub use dyad_kernels::Matrix;
pub use language::Prompt;
pub use policy::{Policy, SentenceView};
pub use runtime::{Device, Precision, Runtime};
pub use sentence::{Passages, SentenceEncoder};
