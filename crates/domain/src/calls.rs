//! The calls that services make to each other.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{
    Definition, DefinitionSpec, Digest, Effort, Environment, EnvironmentId, EnvironmentName,
    EnvironmentSummary, Progress, TenantId, Version,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Registry,
    Scoring,
}

impl Service {
    pub fn name(self) -> &'static str {
        match self {
            Self::Registry => "registry",
            Self::Scoring => "scoring",
        }
    }
}

pub trait Call: Serialize + DeserializeOwned + Send + Sync + 'static {
    const PATH: &'static str;
    type Reply: Serialize + DeserializeOwned + Send;
}

macro_rules! calls {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty),* $(,)? } -> $reply:ty;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type),*
        }

        impl Call for $name {
            const PATH: &'static str = concat!("/calls/", stringify!($name));
            type Reply = $reply;
        }
    )*};
}

// The registry's.
calls! {
    /// Succeeds while the registry can reach its database.
    CheckRegistry {} -> ();
    /// Answers whether the tenant is new. An existing one gets the key only with `always_add_key`.
    CreateTenant { tenant: TenantId, name: String, key_hash: Digest, always_add_key: bool } -> bool;
    FindKey { key_hash: Digest } -> Option<TenantId>;
    PutEnvironment { tenant: TenantId, name: EnvironmentName, spec: DefinitionSpec, expect: Expect } -> Environment;
    GetEnvironment { tenant: TenantId, name: EnvironmentName } -> Environment;
    ListEnvironments { tenant: TenantId, after: Option<EnvironmentName>, limit: u16 } -> Vec<EnvironmentSummary>;
    GetVersion { tenant: TenantId, name: EnvironmentName, version: i32 } -> Version;
    /// Waits a while for a new environment's first version.
    GetServed { tenant: TenantId, name: EnvironmentName } -> Served;
}

// Scoring's.
calls! {
    /// The feature digest of the loaded model.
    GetFeatures {} -> Digest;
    /// Returns once the definition's vectors are in Redis and in memory.
    Encode { key: DefinitionKey, definition: Arc<Definition> } -> ();
    GetProgress { key: DefinitionKey } -> Option<Progress>;
    /// Answers `None` when scoring does not hold the definition and it was not sent.
    Score {
        key: DefinitionKey,
        definition: Option<Arc<Definition>>,
        states: Vec<StateText>,
        /// Ascending positions in the definition.
        allowed: Option<Vec<usize>>,
        effort: Effort,
        top_k: usize,
        truncate: bool,
    } -> Option<Scores>;
}

/// What an edit requires of the environment's latest version.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Expect {
    Anything,
    Exists,
    OneOf(Vec<i32>),
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Served {
    pub environment: EnvironmentId,
    pub version: i32,
    pub digest: Digest,
}

/// Names a tenant's definition by its content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct DefinitionKey {
    pub tenant: TenantId,
    pub digest: Digest,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StateText {
    /// Where the state stood in the caller's request, for errors.
    pub field: String,
    pub text: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scores {
    pub features: Digest,
    pub states: Vec<Scored>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scored {
    /// Positions in the definition with their probabilities, the most probable first.
    pub top: Vec<(usize, f64)>,
    pub confidence: f64,
    pub expected_level: Option<f64>,
    pub abstain: bool,
    pub effort: Effort,
    pub truncated: bool,
}
