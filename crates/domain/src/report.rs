//! What a job found. Every figure about the candidate comes from rows that it was not trained on.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{AdapterId, Advantage, Objective};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Report {
    /// The adapter that the candidate was compared with, or null for the untrained model.
    pub incumbent: Option<AdapterId>,
    pub gate: Gate,
    pub training: Training,
    /// Null without labels.
    pub labels: Option<LabelFigures>,
    /// Null where the log did not explore.
    pub off_policy: Option<OffPolicy>,
    /// The share of decisions for which `auto` is expected to ask the language model.
    pub language_share: f64,
    /// What each cut-off on the top probability would leave, from the strictest.
    pub precision: Vec<PrecisionPoint>,
    /// Only for an `agent`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub episodes: Option<EpisodeFigures>,
}

/// What an agent learned from.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct EpisodeFigures {
    pub advantage: Advantage,
    pub groups: usize,
    pub steps: usize,
    pub mean_reward: f64,
    /// With `joint`: the losses on tokens and on actions, at each step of the language model's update.
    pub joint_losses: Vec<[f64; 2]>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Gate {
    pub verdict: Verdict,
    /// In plain words, with what would be enough if the evidence is not.
    pub reason: String,
    /// Null without labels that can be trusted to be a fair sample.
    pub comparison: Option<Comparison>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Better,
    /// It is worse, or it learned nothing.
    Rejected,
    /// Only live traffic can tell.
    NeedsCanary,
    TooLittleEvidence,
}

/// The two policies on the same rows.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Comparison {
    pub rows: usize,
    pub before: f64,
    pub after: f64,
    /// Rows on which the candidate does better, and worse.
    pub wins: usize,
    pub losses: usize,
    /// The e-value against "the candidate is no better". 20 passes.
    pub evidence: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Training {
    pub objective: Objective,
    pub labels: usize,
    pub rewards: usize,
    /// Rows about removed actions, and older rows past a job's limit.
    pub skipped: usize,
    /// Rows that the language block was trained on.
    pub language_rows: usize,
    /// The loss at each step of the sentence block's last fit.
    pub losses: Vec<f64>,
    /// At the same steps, the reward that the policy would expect on its training rows, from 0 to 1.
    #[serde(default)]
    #[schema(required)]
    pub rewards_by_step: Vec<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct LabelFigures {
    pub rows: usize,
    pub accuracy: f64,
    pub calibration_error: f64,
    pub calibration: Vec<CalibrationBin>,
    pub actions: Vec<ActionFigures>,
    /// The most frequent first.
    pub confusions: Vec<Confusion>,
    /// On the labelled rows that the language model read.
    pub blocks: Option<BlockFigures>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct CalibrationBin {
    pub rows: usize,
    pub probability: f64,
    pub accuracy: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ActionFigures {
    pub action: String,
    pub rows: usize,
    /// The incumbent's, without the language model on rows that it has not read.
    pub recall_before: Option<f64>,
    pub recall: Option<f64>,
    pub precision: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Confusion {
    pub expected: String,
    pub answered: String,
    pub rows: usize,
}

/// Accuracy, block by block.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct BlockFigures {
    pub rows: usize,
    pub sentence: f64,
    pub language_untrained: f64,
    pub language: f64,
    pub both: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct OffPolicy {
    pub rows: usize,
    pub before: Estimates,
    pub after: Estimates,
    /// The e-value against "the candidate is no better". 20 passes.
    pub evidence: f64,
}

/// A policy's mean reward, from 0 to 1.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Estimates {
    pub ips: Estimate,
    pub snips: Estimate,
    pub doubly_robust: Estimate,
    pub effective_sample_size: f64,
    /// Near 1 if the log tried the policy's actions as often as its propensities say.
    pub mean_weight: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Estimate {
    pub value: f64,
    /// At least 95%.
    pub interval: [f64; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PrecisionPoint {
    /// Decisions with a lower top probability abstain.
    pub threshold: f64,
    pub precision: f64,
    /// The share of decisions that do not abstain.
    pub coverage: f64,
}

impl PrecisionPoint {
    /// The point of `curve` with the most coverage that reaches `target`.
    pub fn reaching(curve: &[Self], target: f64) -> Self {
        let nothing = Self { threshold: 1.0, precision: 1.0, coverage: 0.0 };
        curve.iter().rfind(|point| point.precision >= target).copied().unwrap_or(nothing)
    }
}
