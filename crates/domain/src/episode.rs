use chrono::{DateTime, Utc};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    Action, AdapterId, AnyJson, Definition, Digest, Effort, EnvironmentName, EpisodeId, Source,
    Writings,
};

/// An agent's run at one task. One version and one adapter take all of its steps.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Episode {
    pub id: EpisodeId,
    pub environment: EnvironmentName,
    pub version: i32,
    /// Null for the untrained model.
    pub adapter: Option<AdapterId>,
    /// As the models read it.
    pub goal: Option<String>,
    /// Training compares the episodes of a group with each other.
    pub group: Option<String>,
    pub temperature: f32,
    pub source: Source,
    #[schema(value_type = Option<Value>)]
    pub metadata: Option<AnyJson>,
    pub steps: i32,
    /// For the whole episode.
    pub reward: Option<f64>,
    /// That and the steps' own rewards together.
    pub total_reward: f64,
    pub created_at: DateTime<Utc>,
    pub updated_at: DateTime<Utc>,
    /// Null while it takes steps.
    pub ended_at: Option<DateTime<Utc>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct EpisodeStep {
    pub episode: EpisodeId,
    pub environment: EnvironmentName,
    /// From 1.
    pub number: i32,
    pub action: String,
    /// With which the action was drawn, the most probable first. At temperature 0, those of 1.
    pub probabilities: IndexMap<String, f64>,
    pub confidence: f64,
    pub effort: Effort,
    #[serde(flatten)]
    pub writings: Writings,
}

/// A step as the log keeps it, with its ten highest probabilities.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct LoggedStep {
    #[serde(flatten)]
    pub step: EpisodeStep,
    /// As the models read it.
    pub observation: String,
    pub reward: Option<f64>,
    pub latency_ms: f32,
}

/// What a step adds to the history that the language model reads.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Turn {
    pub observation: String,
    pub thought: Option<Thought>,
    pub action: String,
    pub arguments: Option<String>,
    /// Names the model that wrote its tokens and made its vector.
    pub block: Digest,
    /// All that it has beside the observation: the `N` of the paper's equation 6.
    pub response_tokens: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Thought {
    pub text: String,
    pub tokens: Vec<u32>,
    /// If they were drawn: the same again, and then any that ended the thought.
    pub draws: Vec<u32>,
}

impl Turn {
    /// Names a history by that of the turns before this, and this.
    pub fn after(&self, before: Option<Digest>) -> Digest {
        Digest::of(&(before, self))
    }
}

/// The actions that a step could take.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Permitted {
    Inline(Vec<Action>),
    /// Positions in the episode's version.
    Defined(Vec<usize>),
}

impl Permitted {
    pub fn actions<'a>(&'a self, definition: &'a Definition) -> Vec<&'a Action> {
        match self {
            Self::Inline(actions) => actions.iter().collect(),
            Self::Defined(positions) => {
                positions.iter().map(|&at| &definition.actions[at]).collect()
            }
        }
    }
}
