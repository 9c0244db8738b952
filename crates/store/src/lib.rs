//! Dyad's state: all that must last is in Postgres, and all that is in Redis can be rebuilt.

mod cache;
mod postgres;

pub use cache::{Cache, CacheOptions, EnvironmentChanged};
pub use postgres::decisions::{DecisionKeys, KeyedDecision, NewDecision};
pub use postgres::encodings::DueEncoding;
pub use postgres::{Database, DatabaseOptions, TenantTx};
