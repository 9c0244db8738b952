use chrono::{DateTime, Utc};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use utoipa::ToSchema;

use crate::{ActionId, AdapterId, AnyJson, DecisionId, Feedback, State};

/// How much of the model a decision uses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Effort {
    /// `fast` where the language model is unlikely to change the answer, else `standard`.
    #[default]
    Auto,
    /// The sentence encoder alone.
    Fast,
    /// The sentence encoder and the language model.
    Standard,
    /// The language model first reasons in words, and then decides as at `standard`.
    Think,
}

impl Effort {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Auto => "auto",
            Self::Fast => "fast",
            Self::Standard => "standard",
            Self::Think => "think",
        }
    }
}

/// Who asked for a decision. Only `live` ones are learned from without a `correct_action`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    #[default]
    Live,
    Eval,
    Playground,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Decision {
    pub id: DecisionId,
    pub action: String,
    /// The most probable first. They sum to 1 over the allowed actions, listed or not.
    pub probabilities: IndexMap<String, f64>,
    /// 0 when all allowed actions are equally likely, and 1 when one is certain.
    pub confidence: f64,
    /// No action fits well, and the caller should fall back.
    pub abstain: bool,
    /// The effort that was used.
    pub effort: Effort,
    pub version: i32,
    /// The adapter that decided, or null for the untrained model.
    pub adapter: Option<AdapterId>,
    /// In a `score` environment, the expected level, counted from 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub score: Option<f64>,
    /// The action was drawn at random, because the environment explores.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub explored: bool,
    /// The end of the state was not read, as the request allowed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    /// The language model was left out, because it would have taken too long.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hurried: bool,
    /// With `several`: the actions that are more likely wanted than not, the likeliest first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chosen: Option<Vec<String>>,
    /// With `several`: each action's own chance of being wanted. They need not sum to 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chances: Option<IndexMap<String, f64>>,
    #[serde(flatten)]
    pub writings: Writings,
}

/// What the language model wrote around a choice.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Writings {
    /// At `think`: what it wrote before it chose.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<String>,
    /// With `arguments: true`: an object that is valid against the action's `parameters`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub arguments: Option<AnyJson>,
    /// Why arguments were asked for and are missing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arguments_error: Option<String>,
}

impl Writings {
    pub fn set_arguments(&mut self, json: &str) {
        match serde_json::from_str(json) {
            Ok(arguments) => self.arguments = Some(arguments),
            Err(why) => {
                self.arguments_error = Some(format!("What was written is unusable: {why}."))
            }
        }
    }

    /// For the log of a tenant that stores no text. They quote the state.
    pub fn withhold(&mut self) {
        self.reasoning = None;
        if self.arguments.take().is_some() {
            self.arguments_error = Some("They were not kept, because `store_text` is off.".into());
        }
    }

    pub fn bytes(&self) -> usize {
        self.reasoning.as_ref().map_or(0, String::len)
            + self.arguments.as_ref().map_or(0, |arguments| arguments.as_str().len())
    }
}

/// A decision as the log keeps it.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct LoggedDecision {
    #[serde(flatten)]
    pub decision: Decision,
    pub created_at: DateTime<Utc>,
    /// Null for an inline question that has had no feedback.
    pub environment: Option<String>,
    /// Null if the tenant stores no text.
    pub state: State,
    pub action_id: ActionId,
    /// The probability with which the action was taken, exploration included.
    pub propensity: f64,
    /// The actions that the request allowed, or null for all.
    pub allowed: Option<Vec<ActionId>>,
    pub external_id: Option<String>,
    #[schema(value_type = Option<Value>)]
    pub metadata: Option<AnyJson>,
    pub source: Source,
    /// From the request's arrival until it was scored.
    pub latency_ms: Option<f32>,
    /// The answer of the system that Dyad shadowed.
    pub incumbent: Option<String>,
    /// Null until the decision has feedback.
    pub feedback: Option<Feedback>,
}
