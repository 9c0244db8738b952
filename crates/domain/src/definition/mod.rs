//! What an environment is made of: as a tenant writes it, and as it is stored.

mod identity;
mod spec;

use serde::{Deserialize, Serialize};

pub use spec::{ActionSpec, DefinitionSpec};
use utoipa::ToSchema;

use crate::{ActionId, AnyJson};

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
}

/// A checked definition, in which every action has its id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Definition {
    pub description: String,
    #[serde(rename = "type")]
    pub kind: Kind,
    pub exploration: f64,
    pub abstain: bool,
    pub actions: Vec<Action>,
}

impl Definition {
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
}
