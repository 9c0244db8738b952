//! Who migrates the database: the registry as it starts, or a job before it.

use std::time::Duration;

use anyhow::{Context, Result};
use dyad_store::{Database, DatabaseOptions, schema_version};

/// A job may start beside Postgres, but should fail if the URL is wrong.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
pub struct MigrationOptions {
    /// Migrate the database on starting. With `false`, wait until `dyad migrate` has
    #[arg(long, env = "DYAD_MIGRATE", default_value_t = true, action = clap::ArgAction::Set)]
    migrate: bool,
}

impl MigrationOptions {
    pub async fn connect(&self, database: &DatabaseOptions) -> Result<Database> {
        if self.migrate {
            database.migrate().await?;
        }
        database.connect().await
    }
}

/// Migrates, for a process that then exits.
pub async fn migrate(database: &DatabaseOptions) -> Result<()> {
    let reached = tokio::time::timeout(PATIENCE, database.await_server()).await;
    reached.context("cannot reach Postgres; check DYAD_DATABASE_URL")??;
    database.migrate().await?;
    tracing::info!("the schema is at version {}", schema_version());
    Ok(())
}
