use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{AdapterId, CanaryId, Digest, Error, JobId, Result};

/// What a job learned. It never changes.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Adapter {
    pub id: AdapterId,
    /// The job has the report.
    pub job: JobId,
    /// The version of the definition that it was trained on.
    pub version: i32,
    /// The feature digest of the model that it works with.
    pub features: String,
    /// The adapter that it stands in for since the model changed.
    pub replaces: Option<AdapterId>,
    /// The BLAKE3 hash of its file.
    pub digest: String,
    pub created_at: DateTime<Utc>,
}

/// Where scoring finds an adapter.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct AdapterFile {
    pub id: AdapterId,
    pub digest: Digest,
    pub features: Digest,
}

/// A trial of an adapter on a share of live traffic.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Canary {
    pub id: CanaryId,
    pub adapter: AdapterId,
    pub share: f64,
    pub status: CanaryStatus,
    #[serde(flatten)]
    pub tally: Tally,
    pub started_at: Option<DateTime<Utc>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum CanaryStatus {
    /// For the running canary to end.
    Waiting,
    Running,
    Promoted,
    Rejected,
    /// It made way without a verdict.
    Inconclusive,
    Stopped,
}

/// A distinct state with feedback, or a group of episodes.
#[derive(Clone, Copy)]
pub struct CanaryOutcome {
    pub by_canary: bool,
    pub differs: bool,
    /// From 0 to 1.
    pub reward: f64,
}

/// A canary's evidence so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Tally {
    /// Distinct states with feedback.
    pub judged: usize,
    /// Those on which the two adapters differ. The rewards are the means over these, from 0 to 1.
    pub differing: usize,
    pub canary_reward: Option<f64>,
    pub incumbent_reward: Option<f64>,
    /// The e-value against "the canary is no better". 20 promotes it.
    pub evidence: f64,
}

pub fn check_share(field: &str, share: f64) -> Result<()> {
    if !(0.01..=0.5).contains(&share) {
        return Err(Error::invalid(field, format!("`{field}` must be between 0.01 and 0.5.")));
    }
    Ok(())
}
