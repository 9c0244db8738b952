//! Keeps the sums of busy environments' traffic close behind their logs, so that a reader has
//! little left to add.

use std::time::Duration;

use dyad_domain::{EnvironmentId, Result, TenantId};
use dyad_store::Database;
use moka::sync::Cache;
use tokio::sync::mpsc;

/// An environment's log is summed after this many decisions.
const BACKLOG: usize = 5_000;
const WAITING_ENVIRONMENTS: usize = 1024;
const COUNTED_ENVIRONMENTS: u64 = 100_000;
/// Lets a reader have its turn.
const PAUSE: Duration = Duration::from_millis(10);

type Environment = (TenantId, EnvironmentId);

pub(crate) struct Summing {
    backlogs: Cache<Environment, usize>,
    due: mpsc::Sender<Environment>,
}

impl Summing {
    pub(crate) fn start(database: Database) -> Self {
        let (due, mut environments) = mpsc::channel(WAITING_ENVIRONMENTS);
        tokio::spawn(async move {
            while let Some(environment) = environments.recv().await {
                if let Err(error) = catch_up(&database, environment).await {
                    tracing::warn!(%error, "cannot sum the log");
                }
            }
        });
        Self { backlogs: Cache::new(COUNTED_ENVIRONMENTS), due }
    }

    pub(crate) fn count(&self, environment: Environment) {
        let backlog = self.backlogs.get(&environment).unwrap_or(0) + 1;
        self.backlogs.insert(environment, backlog % BACKLOG);
        if backlog >= BACKLOG {
            self.request(environment);
        }
    }

    /// A request that finds the queue full is made again by the next reader.
    pub(crate) fn request(&self, environment: Environment) {
        self.due.try_send(environment).ok();
    }
}

async fn catch_up(database: &Database, (tenant, environment): Environment) -> Result<()> {
    loop {
        let mut tx = database.tenant(tenant).await?;
        let behind = tx.sum_traffic(environment).await?.behind;
        tx.commit().await?;
        if !behind {
            return Ok(());
        }
        tokio::time::sleep(PAUSE).await;
    }
}
