//! The registry's calls.

use serde::{Deserialize, Serialize};

use super::{Call, calls};
use crate::{
    AdapterFile, AdapterId, CanaryId, DefinitionSpec, Digest, Environment, EnvironmentId,
    EnvironmentName, EnvironmentSummary, Error, ErrorKind, Result, TenantId, Version,
};

calls! {
    /// Succeeds while the registry can reach its database.
    CheckRegistry {} -> ();
    /// These two answer whether all is gone. Otherwise the rest goes in the background.
    DeleteTenant { tenant: TenantId } -> bool;
    DeleteEnvironment { tenant: TenantId, name: EnvironmentName, expect: Expect } -> bool;
    PutEnvironment { tenant: TenantId, name: EnvironmentName, spec: DefinitionSpec, expect: Expect } -> Environment;
    GetEnvironment { tenant: TenantId, name: EnvironmentName } -> Environment;
    ListEnvironments { tenant: TenantId, after: Option<EnvironmentName>, limit: u16 } -> Vec<EnvironmentSummary>;
    GetVersion { tenant: TenantId, name: EnvironmentName, version: i32 } -> Version;
    FindServed { tenant: TenantId, name: EnvironmentName } -> Option<Served>;
    /// Waits a while for a new environment's first version.
    GetServed { tenant: TenantId, name: EnvironmentName } -> Served;
    /// What decides a request that names its own version or adapter.
    GetPinned { tenant: TenantId, name: EnvironmentName, pin: Pin } -> Served;
    ChangeAdapter { tenant: TenantId, name: EnvironmentName, change: AdapterChange, once: Option<Once> } -> EnvironmentSummary;
    CopyEnvironment { tenant: TenantId, name: EnvironmentName, to: EnvironmentName, once: Option<Once> } -> EnvironmentSummary;
}

/// What an edit requires of the environment's latest version.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Expect {
    Anything,
    Absent,
    Exists,
    OneOf(Vec<i32>),
}

impl Expect {
    /// `latest` is 0 for a new environment.
    pub fn check(&self, latest: i32) -> Result<()> {
        let detail = match self {
            Self::Exists | Self::OneOf(_) if latest == 0 => {
                "The environment does not exist yet.".into()
            }
            Self::Absent if latest > 0 => {
                let detail = "An environment of this name exists already. Choose another name.";
                return Err(Error::new(ErrorKind::Outdated, detail).at("If-None-Match"));
            }
            Self::OneOf(versions) if !versions.contains(&latest) => {
                format!(
                    "The environment is now at version {latest}. Fetch it and make your edit again."
                )
            }
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::Outdated, detail).at("If-Match"))
    }
}

/// An `Idempotency-Key`, with the digest of the request that carried it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Once {
    pub key: String,
    pub request: Digest,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum AdapterChange {
    /// `None` is the untrained model.
    Promote(Option<AdapterId>),
    RollBack,
    StartCanary {
        adapter: AdapterId,
        share: f64,
    },
    StopCanary,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pin {
    pub version: Option<i32>,
    pub adapter: Option<AdapterId>,
    pub untrained: bool,
}

impl Pin {
    /// From a request's `version` and `adapter`.
    pub fn new(version: Option<i32>, adapter: Option<String>) -> Result<Self> {
        let untrained = adapter.as_deref() == Some("none");
        let adapter = adapter.filter(|_| !untrained).map(|id| id.parse()).transpose();
        let adapter = adapter.map_err(|_| {
            Error::invalid("adapter", "`adapter` must be an adapter's id, or `none`.")
        })?;
        Ok(Self { version, adapter, untrained })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Served {
    pub environment: EnvironmentId,
    pub version: i32,
    pub digest: Digest,
    /// One file for each model that the adapter was trained for.
    pub adapter: Vec<AdapterFile>,
    pub canary: Option<ServedCanary>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ServedCanary {
    pub id: CanaryId,
    pub share: f64,
    pub adapter: Vec<AdapterFile>,
}

impl ServedCanary {
    /// Whether the canary decides the state with this digest. The same state always goes the same way.
    pub fn takes(&self, state: Digest) -> bool {
        (Digest::of(&(self.id, state)).number() as f64) < self.share * u64::MAX as f64
    }
}
