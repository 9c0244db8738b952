//! A tenant's limits, its own settings, and what it has used.

use std::num::NonZeroU32;

use chrono::{DateTime, NaiveDate, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Error, Result, TenantId};

const LONGEST_RETENTION_DAYS: u32 = 36_500;

#[derive(Clone, Debug, Serialize, ToSchema)]
#[schema(as = Tenant)]
pub struct Profile {
    pub id: TenantId,
    pub name: String,
    pub created_at: DateTime<Utc>,
    pub limits: Limits,
    pub settings: TenantSettings,
    /// An estimate, which counts against `limits.storage_mib`.
    pub stored_bytes: i64,
}

/// Only the operator sets these. One that is left out has its default.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// Over all gateways.
    #[schema(value_type = u32, minimum = 1)]
    pub requests_per_second: NonZeroU32,
    /// That the models read for decisions, over all gateways.
    #[schema(value_type = u32, minimum = 1)]
    pub tokens_per_second: NonZeroU32,
    /// On each gateway.
    #[schema(value_type = u32, minimum = 1)]
    pub concurrent_requests: NonZeroU32,
    /// In the latest versions of all environments.
    pub actions: u32,
    pub storage_mib: u32,
    /// That are queued or running.
    pub jobs: u32,
}

impl Default for Limits {
    fn default() -> Self {
        let positive = |number| NonZeroU32::new(number).unwrap_or(NonZeroU32::MIN);
        Self {
            requests_per_second: positive(10_000),
            tokens_per_second: positive(1_000_000),
            concurrent_requests: positive(256),
            actions: 1_000_000,
            storage_mib: 1 << 20,
            jobs: 100,
        }
    }
}

/// Both must be given, so that a change of one cannot undo the other.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TenantSettings {
    /// Decisions without feedback or a default reward are deleted after this many days. Null keeps them.
    #[serde(deserialize_with = "Option::deserialize")]
    #[schema(required, minimum = 1, maximum = 36500)]
    pub retention_days: Option<u32>,
    /// False logs new decisions without their states. Dyad then learns from their vectors alone.
    pub store_text: bool,
}

impl TenantSettings {
    pub fn check(&self) -> Result<()> {
        if self.retention_days.is_some_and(|days| !(1..=LONGEST_RETENTION_DAYS).contains(&days)) {
            let detail = format!(
                "`retention_days` must be between 1 and {LONGEST_RETENTION_DAYS}, or null to keep all."
            );
            return Err(Error::invalid("retention_days", detail));
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, ToSchema)]
pub struct Counts {
    pub requests: i64,
    /// Those of them that a limit or a full queue turned away.
    pub refused: i64,
    /// Without replays.
    pub decisions: i64,
    /// That the models read for them.
    pub tokens: i64,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct DailyUsage {
    /// In UTC.
    pub day: NaiveDate,
    #[serde(flatten)]
    pub counts: Counts,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Usage {
    /// Those with any requests, the oldest first.
    pub days: Vec<DailyUsage>,
    /// What counts against the limits of the same names.
    pub actions: i64,
    pub jobs: i64,
}
