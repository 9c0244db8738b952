//! The Dyad model. A decision is `softmax(Z q)`: `q` comes from the state, through two frozen
//! networks, and `Z` has a row for each action. `docs/model.md` gives the reasons.

mod action_encoder;
mod action_text;
mod adapter;
pub mod agent;
mod alignment;
mod alike;
mod backbone;
mod backend;
pub mod checkpoint;
mod failure;
pub mod generation;
pub mod hub;
mod language;
mod lexicon;
mod minimise;
pub mod networks;
mod options;
mod policy;
mod quoting;
mod runtime;
mod self_check;
mod sentence;
mod tensors;
mod tokens;
mod weights_file;

pub use action_encoder::{ActionEncoder, ActionWindow};
pub use action_text::{Descriptions, action_texts, summary};
pub use adapter::{Adapter, AdapterSettings};
pub use alignment::{Alignment, AlignmentSettings, Terms};
pub use alike::alike;
pub use backbone::{Backbone, LANGUAGE_FILES, SENTENCE_FILES, StateTokens};
pub use backend::Torch;
pub use dyad_kernels::Matrix;
pub use failure::{contained, is_out_of_memory};
pub use language::{ChatTemplate, Layout, Prompt, Wording};
pub use lexicon::{Lexicon, Stems};
pub use minimise::{minimise, minimise_watched};
pub use options::{BackboneOptions, BackboneSource, RuntimeOptions};
pub use policy::{
    Block, Calibration, Policy, Query, SentenceView, Standing, lean_on_text, newcomer_lifts,
    variety,
};
pub use runtime::{Device, Precision, Runtime};
pub use self_check::SelfCheck;
pub use sentence::{ActionTokens, Passages, Pooling, SentenceEncoder, clauses, project};
pub use tch::Tensor;
pub use tensors::{to_matrix, to_tensor, to_values, unit_rows};
pub use tokens::Tokenizer;
