//! An environment's settings for rewards and retraining.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Definition, DefinitionSpec};
use crate::{Error, JobSettings, Result};

const UNIT_RANGE: [f64; 2] = [0.0, 1.0];

/// The reward of a decision that got no feedback in time. Without this, it stays unlabelled.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DefaultReward {
    pub reward: f64,
    pub after_seconds: u32,
}

/// Starts jobs unasked, when either condition holds and there is something new to learn from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Retrain {
    /// After this many new rewards, labels and examples.
    #[schema(minimum = 1)]
    pub after_feedback: Option<u32>,
    #[schema(minimum = 1)]
    pub every_seconds: Option<u32>,
    #[serde(default)]
    pub job: JobSettings,
}

impl Definition {
    /// Where `reward` lies between the worst, 0, and the best, 1.
    pub fn unit_reward(&self, field: &str, reward: f64) -> Result<f64> {
        unit_reward(self.reward_range, field, reward)
    }
}

fn unit_reward(range: Option<[f64; 2]>, field: &str, reward: f64) -> Result<f64> {
    let [worst, best] = range.unwrap_or(UNIT_RANGE);
    if !(worst..=best).contains(&reward) {
        let detail = format!(
            "`{field}` is {reward}, and must be between {worst} and {best}. \
             The environment's `reward_range` sets these for new decisions."
        );
        return Err(Error::invalid(field, detail));
    }
    Ok((reward - worst) / (best - worst))
}

pub(super) fn check(spec: &DefinitionSpec) -> Result<()> {
    let refuse = |field: &str, rule: &str| Err(Error::invalid(field, format!("`{field}` {rule}.")));
    if let Some(target) = spec.target_precision {
        if target <= 0.0 || target >= 1.0 {
            return refuse("target_precision", "must be above 0 and below 1, such as 0.95");
        }
        if spec.abstain == Some(false) {
            return refuse("target_precision", "is reached by abstaining. Leave `abstain` on");
        }
    }
    if spec.reward_range.is_some_and(|[worst, best]| worst >= best || (best - worst).is_infinite())
    {
        return refuse("reward_range", "must be the worst reward and then a higher, best one");
    }
    if let Some(default) = spec.default_reward {
        unit_reward(spec.reward_range, "default_reward.reward", default.reward)?;
    }
    let Some(retrain) = spec.retrain else { return Ok(()) };
    let conditions = [retrain.after_feedback, retrain.every_seconds];
    if conditions == [None; 2] || conditions.contains(&Some(0)) {
        return refuse("retrain", "needs `after_feedback` or `every_seconds`, of at least 1");
    }
    retrain.job.check("retrain.job.", spec.kind.unwrap_or_default())
}
