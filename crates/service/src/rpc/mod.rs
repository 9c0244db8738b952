//! Typed calls between services. In one process or over the network, they pass through the same
//! handlers and the same authentication.

mod client;
mod identity;
mod options;
mod peer;
mod peers;
mod server;

pub use client::Client;
pub use identity::{SecretOptions, ServiceSecret};
pub use options::{RegistryOptions, ScoringOptions};
pub use server::Server;

/// Carries the callee's proof that it knows the secret.
const PROOF_HEADER: &str = "dyad-proof";
