//! Looking through an environment's decisions and labels.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::limits::{NAME_BYTES, check_name, check_size};
use crate::{Effort, Result, Source, State};

/// Which logged decisions are wanted. All conditions must hold.
#[derive(Clone, Debug, Default, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct LogFilter {
    /// The name of the action that was taken.
    pub action: Option<String>,
    #[param(inline)]
    pub source: Option<Source>,
    /// The effort that was used.
    #[param(inline)]
    pub effort: Option<Effort>,
    pub abstain: Option<bool>,
    #[param(inline)]
    pub feedback: Option<FeedbackFilter>,
    /// The action's probability is at most this.
    pub max_probability: Option<f64>,
    /// The state has this text in it, in any case.
    pub text: Option<String>,
    pub from: Option<DateTime<Utc>>,
    /// Not included.
    pub to: Option<DateTime<Utc>>,
}

impl LogFilter {
    pub fn check(&self) -> Result<()> {
        self.action.as_ref().map(|name| check_name("action", name)).transpose()?;
        check_size("text", self.text.as_ref().map_or(0, String::len), NAME_BYTES, "bytes")
    }
}

/// A decision is right if it matches its `correct_action`, or else if it earned half the reward.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum FeedbackFilter {
    None,
    Any,
    Right,
    Wrong,
}

/// An imported example, or a decision with a `correct_action`.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct LabelledState {
    pub state: State,
    /// Null when no action fits.
    #[schema(required)]
    pub action: Option<String>,
    pub imported: bool,
    pub created_at: DateTime<Utc>,
}
