use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::report::Report;
use crate::{AdapterId, EnvironmentName, Error, JobId, Kind, Result, check_share};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct JobSettings {
    pub promote: Promote,
    /// For rewards. The default is chosen from the data. Labels always use cross-entropy.
    pub objective: Option<Objective>,
    /// Whether the language block is trained too. Without it, `auto` is always `fast`.
    pub language: bool,
    /// Also train low-rank updates of the action encoder's backbone. This takes minutes.
    pub low_rank: bool,
    /// The share of live traffic that a canary gets. With 0, the gate starts none.
    #[schema(minimum = 0, maximum = 0.5)]
    pub canary_share: f64,
    /// For an `agent`: how its rewards are shared out among its steps. The default is `gigpo`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advantage: Option<Advantage>,
    /// For an `agent`: also train a low-rank update of the language model.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub joint: bool,
}

impl Default for JobSettings {
    fn default() -> Self {
        Self {
            promote: Promote::Auto,
            objective: None,
            language: true,
            low_rank: false,
            canary_share: 0.5,
            advantage: None,
            joint: false,
        }
    }
}

impl JobSettings {
    /// `path` is what comes before the settings' fields in the request.
    pub fn check(&self, path: &str, kind: Kind) -> Result<()> {
        let misplaced = match kind {
            Kind::Agent if !self.language => Some("language"),
            Kind::Agent => {
                self.objective.filter(|own| *own != Objective::Clipped).map(|_| "objective")
            }
            _ if self.joint => Some("joint"),
            _ => self.advantage.map(|_| "advantage"),
        };
        if let Some(field) = misplaced {
            let which = if kind == Kind::Agent { "not" } else { "only" };
            let field = format!("{path}{field}");
            return Err(Error::invalid(&field, format!("`{field}` is {which} for an `agent`.")));
        }
        if self.canary_share == 0.0 {
            return Ok(());
        }
        check_share(&format!("{path}canary_share"), self.canary_share)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Advantage {
    /// Each step gets its episode's reward, against the rest of its group.
    Grpo,
    /// That, and what followed the step, against the group's other visits to the same state.
    Gigpo,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Promote {
    /// If the gate passes.
    Auto,
    Always,
    Never,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Objective {
    /// Labels alone. Rewards are left out.
    CrossEntropy,
    /// For rewards that say whether the one right action was taken.
    Likelihood,
    /// For graded, noisy or rare rewards. What right and wrong actions earn is fitted too.
    Graded,
    /// The clipped surrogate, against the logged propensities.
    Clipped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum JobStatus {
    Queued,
    Running,
    Succeeded,
    Failed,
    Cancelled,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    #[default]
    Loading,
    /// States that have no sentence vector get one.
    Encoding,
    /// The language model reads states.
    Reading,
    /// The incumbent answers the same states.
    Comparing,
    Training,
    Evaluating,
    Publishing,
}

/// How far a job is within its stage.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct JobProgress {
    pub stage: Stage,
    pub done: usize,
    pub total: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Job {
    pub id: JobId,
    pub environment: EnvironmentName,
    pub status: JobStatus,
    pub settings: JobSettings,
    /// Null unless the job has begun and not ended.
    pub progress: Option<JobProgress>,
    pub adapter: Option<AdapterId>,
    /// Whether the adapter was promoted, by the job or since.
    pub promoted: bool,
    pub report: Option<Report>,
    /// The job that goes on to train the language block on more states.
    pub follow_up: Option<JobId>,
    pub error: Option<String>,
    pub created_at: DateTime<Utc>,
    pub finished_at: Option<DateTime<Utc>>,
}
