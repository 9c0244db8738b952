use chrono::{DateTime, Utc};
use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use crate::{DecisionId, EnvironmentName};

/// What came of a decision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Feedback {
    pub decision_id: DecisionId,
    /// The environment that learns from it.
    pub environment: EnvironmentName,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reward: Option<f64>,
    /// Null when no action fits, and absent when it was not given.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<String>)]
    pub correct_action: Option<Option<String>>,
    /// No feedback came in time, and this is the environment's default reward.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_default: bool,
    /// It came after the wait for feedback was over, and replaces the default reward.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub late: bool,
    pub updated_at: DateTime<Utc>,
}

/// With `#[serde(default)]`, tells a field that is null from one that is absent.
pub fn present<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    reader: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(reader).map(Some)
}
