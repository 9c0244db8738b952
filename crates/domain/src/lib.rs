//! Dyad's types and their rules. Nothing here does I/O.

mod access;
mod adapter;
mod backbone;
mod browse;
pub mod calls;
mod decision;
mod definition;
mod dependency;
mod digest;
mod distribution;
mod environment;
mod episode;
mod error;
mod feedback;
mod ids;
mod job;
mod json;
mod keys;
pub mod limits;
mod pages;
pub mod report;
mod state;
mod tenant;
mod traffic;
mod vectors;

pub use access::{Actor, AuditEntry, Credential, Email, Holder, Role, Scope, User};
pub use adapter::{Adapter, AdapterFile, Canary, CanaryOutcome, CanaryStatus, Tally, check_share};
pub use backbone::{Backbones, DEFAULT_BACKBONE, ServedBackbone};
pub use browse::{FeedbackFilter, LabelledState, LogFilter};
pub use decision::{Decision, Effort, LoggedDecision, Source, Writings};
pub use definition::{
    Action, ActionSpec, DefaultReward, Definition, DefinitionSpec, Inline, Kind, Retrain,
};
pub use dependency::Dependency;
pub use digest::Digest;
pub use distribution::{Distribution, Draw};
pub use environment::{
    Environment, EnvironmentName, EnvironmentSummary, Progress, Status, Version, VersionSummary,
};
pub use episode::{Episode, EpisodeStep, LoggedStep, Permitted, Thought, Turn};
pub use error::{Error, ErrorKind, Result};
pub use feedback::{Feedback, present};
pub use ids::{
    ActionId, AdapterId, AuditId, CanaryId, DecisionId, EnvironmentId, EpisodeId, JobId, KeyId,
    ObservationId, TenantId, UserId,
};
pub use job::{Advantage, Job, JobProgress, JobSettings, JobStatus, Objective, Promote, Stage};
pub use json::AnyJson;
pub use keys::{ApiKey, Fingerprint, NewKey, generate_key, hash_key};
pub use pages::pages;
pub use state::State;
pub use tenant::{Counts, DailyUsage, Limits, Profile, TenantSettings, Usage};
pub use traffic::{Counted, Step, Traffic};
pub use vectors::{Floats, StateVectors};
