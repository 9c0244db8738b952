//! Visits each tenant in turn, to finish deletions, apply its retention and measure its storage.
//! Every step is safe to repeat, so replicas need not agree on who does it.

use std::sync::Arc;
use std::time::Duration;

use dyad_domain::{ErrorKind, Result, TenantId};
use tokio::time::{Instant, sleep};

use crate::Registry;

const POLL: Duration = Duration::from_secs(1);
const REVISIT: Duration = Duration::from_secs(3600);
/// After this, a tenant with more to delete lets the others have a turn.
const TURN: Duration = Duration::from_secs(2);
/// A visit that failed, or whose registry died, is made again after this.
const TERM: Duration = Duration::from_secs(30);

pub(crate) async fn run(registry: Arc<Registry>) {
    loop {
        match visit_next(&registry).await {
            Ok(true) => continue,
            Ok(false) => {}
            Err(error) => tracing::warn!(%error, "tidying failed and will be tried again"),
        }
        sleep(POLL).await;
    }
}

/// Answers whether any was due.
async fn visit_next(registry: &Registry) -> Result<bool> {
    let Some(visit) = registry.database.begin_tidying(TERM).await? else { return Ok(false) };
    let finished = tidy(registry, visit.tenant).await?;
    let mut tx = registry.database.tenant(visit.tenant).await?;
    tx.end_tidying(visit, if finished { REVISIT } else { Duration::ZERO }).await?;
    tx.commit().await.map(|()| true)
}

/// Answers whether it got to the end.
async fn tidy(registry: &Registry, tenant: TenantId) -> Result<bool> {
    let deadline = Instant::now() + TURN;
    if !registry.purge(tenant, deadline).await? {
        return Ok(false);
    }
    let mut tx = registry.database.tenant(tenant).await?;
    let settings = match tx.profile().await {
        Err(error) if error.kind == ErrorKind::NotFound => return Ok(true),
        profile => profile?.settings,
    };
    tx.drop_expired().await?;
    let should_measure = tx.begin_measuring().await?;
    tx.commit().await?;

    if should_measure {
        let blob_bytes = registry.blobs.bytes(tenant).await?;
        let mut tx = registry.database.tenant(tenant).await?;
        tx.measure(blob_bytes).await?;
        tx.commit().await?;
    }
    let Some(days) = settings.retention_days else { return Ok(true) };
    loop {
        let mut tx = registry.database.tenant(tenant).await?;
        let more = tx.trim_log(days).await?;
        tx.commit().await?;
        if !more || Instant::now() >= deadline {
            return Ok(!more);
        }
    }
}
