//! The calls that services make to each other.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    Action, AdapterFile, AdapterId, Backbones, CanaryId, Definition, DefinitionSpec, Digest,
    Effort, Environment, EnvironmentId, EnvironmentName, EnvironmentSummary, EpisodeId, Error,
    ErrorKind, Floats, Kind, Progress, Result, StateVectors, TenantId, Turn, Version,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Registry,
    Scoring,
}

impl Service {
    pub fn name(self) -> &'static str {
        match self {
            Self::Registry => "registry",
            Self::Scoring => "scoring",
        }
    }
}

pub trait Call: Serialize + DeserializeOwned + Send + Sync + 'static {
    const PATH: &'static str;
    type Reply: Serialize + DeserializeOwned + Send;
}

macro_rules! calls {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty),* $(,)? } -> $reply:ty;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Serialize, Deserialize)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type),*
        }

        impl Call for $name {
            const PATH: &'static str = concat!("/calls/", stringify!($name));
            type Reply = $reply;
        }
    )*};
}

// The registry's.
calls! {
    /// Succeeds while the registry can reach its database.
    CheckRegistry {} -> ();
    /// These two answer whether all is gone. Otherwise the rest goes in the background.
    DeleteTenant { tenant: TenantId } -> bool;
    DeleteEnvironment { tenant: TenantId, name: EnvironmentName, expect: Expect } -> bool;
    PutEnvironment { tenant: TenantId, name: EnvironmentName, spec: DefinitionSpec, expect: Expect } -> Environment;
    GetEnvironment { tenant: TenantId, name: EnvironmentName } -> Environment;
    ListEnvironments { tenant: TenantId, after: Option<EnvironmentName>, limit: u16 } -> Vec<EnvironmentSummary>;
    GetVersion { tenant: TenantId, name: EnvironmentName, version: i32 } -> Version;
    FindServed { tenant: TenantId, name: EnvironmentName } -> Option<Served>;
    /// Waits a while for a new environment's first version.
    GetServed { tenant: TenantId, name: EnvironmentName } -> Served;
    /// What decides a request that names its own version or adapter.
    GetPinned { tenant: TenantId, name: EnvironmentName, pin: Pin } -> Served;
    ChangeAdapter { tenant: TenantId, name: EnvironmentName, change: AdapterChange, once: Option<Once> } -> EnvironmentSummary;
    CopyEnvironment { tenant: TenantId, name: EnvironmentName, to: EnvironmentName, once: Option<Once> } -> EnvironmentSummary;
}

// Scoring's.
calls! {
    GetBackbones {} -> Backbones;
    /// Returns once the policy is in memory. Answers false if none of the files fits the model.
    Encode { key: DefinitionKey, definition: Arc<Definition>, adapter: Vec<AdapterFile> } -> bool;
    GetUntrained { key: DefinitionKey, definition: Arc<Definition> } -> Untrained;
    /// The pairs of actions that are hard to tell apart, the most alike first.
    FindAlike { tenant: TenantId, definition: Arc<Definition> } -> Vec<([usize; 2], f32)>;
    /// The sentence vectors of the texts' beginnings.
    Embed { tenant: TenantId, backbone: Option<String>, texts: Vec<String>, purpose: Purpose } -> Vec<Floats>;
    GetProgress { key: DefinitionKey } -> Option<Progress>;
    /// Answers `None` when scoring does not hold one of the definitions and it was not sent.
    Score {
        tenant: TenantId,
        backbone: Option<String>,
        purpose: Purpose,
        states: Vec<StateText>,
        /// What they share of a state's computation is done once.
        questions: Vec<Question>,
        effort: Effort,
        truncate: bool,
        /// How long the caller will wait.
        patience: Option<Duration>,
    } -> Option<Scoresheet>;
    /// Has the language model write about a state.
    Write {
        tenant: TenantId,
        backbone: Option<String>,
        state: StateText,
        brief: Brief,
        /// The most tokens to write.
        budget: usize,
        truncate: bool,
        /// Lets [`GetWritten`] follow it.
        watch: Option<Uuid>,
    } -> Written;
    /// The text so far.
    GetWritten { tenant: TenantId, watch: Uuid } -> String;
    /// Answers `None` when scoring does not hold the history and it was not sent.
    TakeStep {
        player: Player,
        episode: EpisodeId,
        /// Names the history. `None` before the first step.
        after: Option<Digest>,
        history: Option<Vec<Turn>>,
        observation: String,
        actions: Vec<Action>,
        temperature: f32,
        /// The budgets of what is to be written.
        reasoning: Option<usize>,
        arguments: Option<usize>,
    } -> Option<Stepped>;
    ReleaseEpisode { tenant: TenantId, episode: EpisodeId } -> ();
    /// Names the player's model, and gives the vector of each turn's state.
    ReplayEpisode { player: Player, history: Vec<Turn> } -> (Digest, Vec<Floats>);
    /// Each one's untrained sentence vector, and the LM head's row for its words.
    DescribeActions { player: Player, actions: Vec<Action> } -> Vec<[Floats; 2]>;
}

/// All that stays the same through an episode.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Player {
    pub tenant: TenantId,
    pub backbone: Option<String>,
    pub adapter: Vec<AdapterFile>,
    pub description: String,
    pub goal: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stepped {
    /// Of each action, at the temperature.
    pub logits: Vec<f32>,
    pub chosen: usize,
    pub turn: Turn,
    pub arguments_error: Option<String>,
    pub vector: Floats,
    pub tokens: usize,
}

/// What to write.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Brief {
    Reasoning { description: String, kind: Kind, options: Vec<Action> },
    Arguments { description: String, action: Action },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Written {
    /// For arguments, it may instead say why there are none.
    pub text: Result<String, String>,
    /// Read and written.
    pub tokens: usize,
}

/// What an edit requires of the environment's latest version.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Expect {
    Anything,
    Absent,
    Exists,
    OneOf(Vec<i32>),
}

impl Expect {
    /// `latest` is 0 for a new environment.
    pub fn check(&self, latest: i32) -> Result<()> {
        let detail = match self {
            Self::Exists | Self::OneOf(_) if latest == 0 => {
                "The environment does not exist yet.".into()
            }
            Self::Absent if latest > 0 => {
                let detail = "An environment of this name exists already. Choose another name.";
                return Err(Error::new(ErrorKind::Outdated, detail).at("If-None-Match"));
            }
            Self::OneOf(versions) if !versions.contains(&latest) => {
                format!(
                    "The environment is now at version {latest}. Fetch it and make your edit again."
                )
            }
            _ => return Ok(()),
        };
        Err(Error::new(ErrorKind::Outdated, detail).at("If-Match"))
    }
}

/// An `Idempotency-Key`, with the digest of the request that carried it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Once {
    pub key: String,
    pub request: Digest,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum AdapterChange {
    /// `None` is the untrained model.
    Promote(Option<AdapterId>),
    RollBack,
    StartCanary {
        adapter: AdapterId,
        share: f64,
    },
    StopCanary,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pin {
    pub version: Option<i32>,
    pub adapter: Option<AdapterId>,
    pub untrained: bool,
}

impl Pin {
    /// From a request's `version` and `adapter`.
    pub fn new(version: Option<i32>, adapter: Option<String>) -> Result<Self> {
        let untrained = adapter.as_deref() == Some("none");
        let adapter = adapter.filter(|_| !untrained).map(|id| id.parse()).transpose();
        let adapter = adapter.map_err(|_| {
            Error::invalid("adapter", "`adapter` must be an adapter's id, or `none`.")
        })?;
        Ok(Self { version, adapter, untrained })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Served {
    pub environment: EnvironmentId,
    pub version: i32,
    pub digest: Digest,
    /// One file for each model that the adapter was trained for.
    pub adapter: Vec<AdapterFile>,
    pub canary: Option<ServedCanary>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ServedCanary {
    pub id: CanaryId,
    pub share: f64,
    pub adapter: Vec<AdapterFile>,
}

impl ServedCanary {
    /// Whether the canary decides the state with this digest. The same state always goes the same way.
    pub fn takes(&self, state: Digest) -> bool {
        (Digest::of(&(self.id, state)).number() as f64) < self.share * u64::MAX as f64
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    /// A caller is waiting.
    Decide,
    /// Waits its turn at low priority.
    Learn,
    /// The same, but answers without the language model unless its vector was sent.
    Recall,
}

/// The `Z` that training starts from.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Untrained {
    pub features: Digest,
    /// Of the sentence encoder's files.
    pub sentence_model: Digest,
    pub sentence: Floats,
    pub language: Floats,
    pub language_bias: Vec<f32>,
    /// Beside the language block, the weight of the sentence block's own logits.
    pub sentence_share: f32,
    pub prompt: [Vec<u32>; 2],
    pub language_block: Digest,
    /// In a choice, `auto` gives no longer state to the language model.
    pub quick_reading_tokens: usize,
}

/// Names a tenant's definition by its content.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct DefinitionKey {
    pub tenant: TenantId,
    pub digest: Digest,
}

/// Tells every service to drop something that was deleted from its memory.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Forget {
    pub tenant: TenantId,
    /// `None` for all of the tenant's.
    pub definitions: Option<HashSet<Digest>>,
}

impl Forget {
    pub fn covers(&self, key: DefinitionKey) -> bool {
        key.tenant == self.tenant
            && self.definitions.as_ref().is_none_or(|digests| digests.contains(&key.digest))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StateText {
    /// Where the state stood in the caller's request, for errors.
    pub field: String,
    /// Empty if only its vectors were kept.
    pub text: String,
    /// What need not be computed again.
    pub known: StateVectors,
    /// The language model reads this after it.
    pub reasoning: Option<String>,
}

/// With `several`, the chance from which an action is chosen.
pub const CHOSEN: f64 = 0.5;

/// One policy, put to some of a call's states.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Question {
    /// Of the definition.
    pub digest: Digest,
    pub definition: Option<Arc<Definition>>,
    /// It came with the request and may never come again, so nothing of it goes into Redis.
    pub inline: bool,
    /// Empty for the untrained model. Scoring takes the file that was made for its model.
    pub adapter: Vec<AdapterFile>,
    /// Places in the call's list.
    pub states: Vec<usize>,
    /// Ascending positions in the definition.
    pub allowed: Option<Vec<usize>>,
    pub top_k: usize,
    /// Also give each action's own chance of being wanted.
    pub several: bool,
    /// Also give the vectors that were computed.
    pub with_vectors: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scoresheet {
    pub questions: Vec<Scores>,
    /// What the two networks read, without the prompts' cached beginnings.
    pub tokens: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scores {
    /// Also names the sentence block of stored vectors.
    pub features: Digest,
    /// Names the language block, which depends on the prompt too.
    pub language_block: Digest,
    pub adapter: Option<AdapterId>,
    pub states: Vec<Scored>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scored {
    /// Positions in the definition with their probabilities, the most probable first.
    pub top: Vec<(usize, f64)>,
    pub confidence: f64,
    pub expected_level: Option<f64>,
    pub abstain: bool,
    pub effort: Effort,
    pub truncated: bool,
    /// The language model should have been asked, and [`Purpose::Recall`] forbade it.
    pub incomplete: bool,
    /// It should have been asked, and would have taken too long.
    pub hurried: bool,
    /// Where the question is for several actions: the likeliest, each with its own chance.
    pub chances: Option<Vec<(usize, f64)>>,
    /// Those that were not known.
    pub vectors: StateVectors,
}
