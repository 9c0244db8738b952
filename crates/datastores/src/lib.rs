//! Postgres and Redis as children of this process, for a deployment on one machine.
//!
//! Each listens only on a Unix socket in its own private folder, is restarted if it dies, and is
//! stopped by the kernel if this process is killed.

mod child;
mod postgres;
mod program;
mod redis;
mod supervisor;

pub use postgres::{postgres_url, start_postgres};
pub use program::run_program;
pub use redis::start_redis;
pub use supervisor::Datastore;
