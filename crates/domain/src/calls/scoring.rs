//! Scoring's calls.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::{Call, DefinitionKey, calls};
use crate::{
    Action, AdapterFile, AdapterId, Backbones, Definition, Digest, Effort, EpisodeId, Floats, Kind,
    Progress, StateVectors, TenantId, Turn,
};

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
