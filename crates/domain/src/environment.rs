use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{AdapterId, Definition, EnvironmentId};

/// 1 to 128 letters, digits, `-`, `_` and `.`, starting with a letter or a digit.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String")]
#[schema(example = "support")]
pub struct EnvironmentName(String);

impl EnvironmentName {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for EnvironmentName {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let valid = name.len() <= 128
            && name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        valid.then_some(Self(name)).ok_or(
            "an environment's name is 1 to 128 ASCII letters, digits, `-`, `_` and `.`, and starts with a letter or a digit",
        )
    }
}

impl FromStr for EnvironmentName {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        name.to_owned().try_into()
    }
}

impl fmt::Display for EnvironmentName {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Encoding,
    Ready,
}

/// How many of a version's actions have their vectors.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Progress {
    pub done: u32,
    pub total: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct EnvironmentSummary {
    pub id: EnvironmentId,
    pub name: EnvironmentName,
    /// The latest version.
    pub version: i32,
    /// The version that decides. It follows `version` once that is encoded.
    pub served_version: Option<i32>,
    /// The adapter that decides, or null for the untrained model.
    pub adapter: Option<AdapterId>,
    pub status: Status,
    pub progress: Progress,
    /// Why the last attempt to encode failed. Dyad keeps trying.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding_error: Option<String>,
}

/// An environment with its latest definition.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Environment {
    #[serde(flatten)]
    pub summary: EnvironmentSummary,
    #[serde(flatten)]
    pub definition: Arc<Definition>,
}

/// A definition as it was saved. Versions never change.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Version {
    pub version: i32,
    pub created_at: DateTime<Utc>,
    #[serde(flatten)]
    pub definition: Arc<Definition>,
}

#[derive(Clone, Copy, Debug, Serialize, ToSchema)]
pub struct VersionSummary {
    pub version: i32,
    pub created_at: DateTime<Utc>,
}
