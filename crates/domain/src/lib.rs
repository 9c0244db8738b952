//! Dyad's types and their rules. Nothing here does I/O.

pub mod calls;
mod decision;
mod definition;
mod digest;
mod distribution;
mod environment;
mod error;
mod ids;
mod json;
mod keys;
pub mod limits;
mod state;

pub use decision::{Decision, Effort, LoggedDecision};
pub use definition::{Action, ActionSpec, Definition, DefinitionSpec, Kind};
pub use digest::Digest;
pub use distribution::{Distribution, Draw};
pub use environment::{
    Environment, EnvironmentName, EnvironmentSummary, Progress, Status, Version,
};
pub use error::{Error, ErrorKind, Result};
pub use ids::{ActionId, DecisionId, EnvironmentId, TenantId};
pub use json::AnyJson;
pub use keys::{generate_key, hash_key};
pub use state::State;
