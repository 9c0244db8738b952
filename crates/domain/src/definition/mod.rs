//! What an environment is made of: as a tenant writes it, and as it is stored.

mod identity;
mod inline;
mod learning;
mod spec;

use std::collections::HashMap;

pub use inline::Inline;
pub use learning::{DefaultReward, Retrain};
use serde::{Deserialize, Serialize};
pub use spec::{ActionSpec, DefinitionSpec};
use utoipa::ToSchema;

use crate::{ActionId, AnyJson, Digest, Effort, Error, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// One of the actions.
    #[default]
    Choice,
    /// `yes` or `no`. The description is the question.
    Noul,
    /// One of the levels, which are the actions from lowest to highest.
    Score,
    /// Episodes of many steps, each of which may bring its own actions.
    Agent,
}

/// A checked definition, in which every action has its id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Definition {
    pub description: String,
    #[serde(rename = "type")]
    pub kind: Kind,
    pub exploration: f64,
    pub abstain: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target_precision: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reward_range: Option<[f64; 2]>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default_reward: Option<DefaultReward>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retrain: Option<Retrain>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backbone: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub think_below: Option<f64>,
    pub actions: Vec<Action>,
}

impl Definition {
    /// The position of the action that each id now stands for.
    pub fn positions_by_id(&self) -> HashMap<ActionId, usize> {
        let actions = self.actions.iter().enumerate();
        actions.flat_map(|(position, action)| action.ids().map(move |id| (id, position))).collect()
    }

    /// All beside an action itself that its text depends on.
    pub fn asked(&self) -> (Kind, &str) {
        (self.kind, &self.description)
    }

    /// Names what is asked. The answers to one question say nothing of another, where a choice's
    /// actions keep their meaning under a new description.
    pub fn question(&self) -> Digest {
        let words = self.description.split_whitespace().filter(|_| self.kind != Kind::Choice);
        Digest::of(&(self.kind, Vec::from_iter(words)))
    }

    /// Whether a decision at this effort may reason in words first.
    pub fn may_think(&self, effort: Effort) -> bool {
        effort == Effort::Think || effort == Effort::Auto && self.think_below.is_some()
    }

    /// Refuses what is only for single decisions.
    pub fn check_not_agent(&self) -> Result<()> {
        if self.kind == Kind::Agent {
            let detail = "An `agent` decides and learns in episodes. Start one at \
                          `POST /v1/environments/{name}/episodes`.";
            return Err(Error::invalid("type", detail));
        }
        Ok(())
    }

    /// The memory that it takes, for caches that are bounded in bytes.
    pub fn approximate_bytes(&self) -> usize {
        size_of_val(&self.actions[..]) + serde_json::to_vec(self).map_or(0, |json| json.len())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Action {
    /// Stays the same from version to version, also through a rename.
    pub id: ActionId,
    pub name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub parameters: Option<AnyJson>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub examples: Vec<String>,
    /// Actions that were merged into this one, or that it is a copy of. It has what they learned.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub former_ids: Vec<ActionId>,
}

impl Action {
    /// Of its texts.
    pub fn bytes(&self) -> usize {
        let texts = [&self.name].into_iter().chain(&self.description).chain(&self.examples);
        texts.map(String::len).sum::<usize>()
            + self.parameters.as_ref().map_or(0, |schema| schema.as_str().len())
            + size_of_val(&self.former_ids[..])
    }

    /// Names all that the models read of it.
    pub fn content(&self) -> Digest {
        Digest::of(&(&self.name, &self.description, &self.parameters, &self.examples))
    }

    pub fn ids(&self) -> impl Iterator<Item = ActionId> {
        std::iter::once(self.id).chain(self.former_ids.iter().copied())
    }
}
