//! Dyad's state: all that must last is in Postgres or the blob store, and all that is in Redis can
//! be rebuilt.

mod blobs;
mod cache;
mod postgres;
mod shares;

pub use blobs::{BlobOptions, Blobs};
pub use cache::{Cache, CacheOptions};
pub use postgres::adapters::Provenance;
pub use postgres::browse::Page;
pub use postgres::canaries::Unmatched;
pub use postgres::connect::{DatabaseOptions, PoolOptions, check_schema_is_known, schema_version};
pub use postgres::decisions::{DecisionKeys, KeyedDecision};
pub use postgres::deletions::Deletion;
pub use postgres::dump::Moment;
pub use postgres::encodings::DueEncoding;
pub use postgres::episodes::{Capacity, StoredEpisode};
pub use postgres::feedback::{Decided, NewFeedback};
pub use postgres::imports::{Imported, ImportedContent};
pub use postgres::inspect::Inspector;
pub use postgres::jobs::JobCause;
pub use postgres::leases::Lease;
pub use postgres::log::NewDecision;
pub use postgres::observations::{Observation, ObservationCounts, Origin};
pub use postgres::review::AnswerPair;
pub use postgres::sessions::{Bearer, NewSession};
pub use postgres::steps::{NewStep, PlayedStep};
pub use postgres::tidying::Visit;
pub use postgres::traffic::{Rewards, Unsummed};
pub use postgres::usage::Metered;
pub use postgres::users::Candidate;
pub use postgres::vectors::NewVectors;
pub use postgres::{Database, TenantTx};
pub use shares::Shares;
