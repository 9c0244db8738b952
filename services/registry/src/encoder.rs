//! Has scoring encode each new version, and serves it once that is done.
//!
//! The same loop refills Redis: an encoding is also due when the model has changed or Redis has
//! lost its data. Encoding twice is harmless, so replicas need not agree on who does it.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use dyad_domain::calls::{DefinitionKey, Encode, GetBackbones, GetProgress};
use dyad_domain::{Error, ErrorKind, Result};
use dyad_service::rpc::Client;
use dyad_store::DueEncoding;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::time::sleep;

use crate::Registry;

/// Refills are never urgent, so they leave most places free for edits.
const AT_ONCE: usize = 64;
const REFILLS_AT_ONCE: usize = 2;
const POLL: Duration = Duration::from_secs(1);
const PROGRESS_POLL: Duration = Duration::from_millis(400);

pub(crate) async fn run(registry: Arc<Registry>) {
    let mut running = HashSet::new();
    let mut tasks = FuturesUnordered::new();
    loop {
        match find_due(&registry).await {
            Ok((epoch, due)) => {
                for due in due {
                    let places = if due.refill { REFILLS_AT_ONCE } else { AT_ONCE };
                    if running.len() < places && running.insert(due.environment) {
                        let task =
                            tokio::spawn(encode_or_retry(registry.clone(), due, epoch.clone()));
                        tasks.push(async move { (due.environment, task.await) });
                    }
                }
            }
            Err(error) => tracing::debug!(%error, "cannot look for encodings"),
        }
        tokio::select! {
            Some((environment, _)) = tasks.next() => drop(running.remove(&environment)),
            () = registry.version_added.notified() => {}
            () = sleep(POLL) => {}
        }
    }
}

async fn find_due(registry: &Registry) -> Result<(String, Vec<DueEncoding>)> {
    let features = registry.scoring.call(&GetBackbones {}).await?.digest();
    let epoch = registry.cache.life().await.ok().map(|life| format!("{features}:{life}"));
    let due = registry.database.due_encodings(epoch.as_deref(), AT_ONCE as i64).await?;
    // Without Redis, new versions are still served. The empty epoch has them stored once it is back.
    Ok((epoch.unwrap_or_default(), due))
}

async fn encode_or_retry(registry: Arc<Registry>, due: DueEncoding, epoch: String) {
    let Err(error) = encode(&registry, due, &epoch).await else { return };
    if error.kind != ErrorKind::Conflict {
        tracing::warn!(%error, environment = %due.environment, "encoding failed and will be tried again");
    }
    let recorded = async {
        let mut tx = registry.database.tenant(due.tenant).await?;
        tx.retry_encoding(due, &error.detail).await?;
        tx.commit().await
    };
    if recorded.await.is_err() {
        sleep(POLL).await;
    }
}

async fn encode(registry: &Registry, due: DueEncoding, epoch: &str) -> Result<()> {
    let DueEncoding { tenant, environment, version, .. } = due;
    let mut tx = registry.database.tenant(tenant).await?;
    let (saved, digest) = tx.version(environment, version).await?;
    let summary = tx.environment_by_id(environment).await?;
    let adapter = tx.adapter_files(summary.adapter).await?;
    let served = tx.version(environment, summary.served_version.unwrap_or(version)).await?.0;
    drop(tx);
    let moves = served.definition.backbone != saved.definition.backbone;
    let key = DefinitionKey { tenant, digest };
    let call = Encode { key, definition: saved.definition, adapter };
    let scoring = registry.scoring.pinned();
    let fits = tokio::select! {
        encoded = scoring.call(&call) => encoded?,
        Err(error) = report_progress(registry, &scoring, due, key) => return Err(error),
    };
    if moves && !fits {
        let detail = "A job is training the adapter again for the new backbone, and the version \
                      before decides until then. To move at once, untrained, promote `null`.";
        return Err(Error::new(ErrorKind::Conflict, detail));
    }

    let mut tx = registry.database.tenant(tenant).await?;
    tx.finish_encoding(due, epoch).await?;
    tx.commit().await?;
    registry.version_served.notify_waiters();
    registry.cache.announce(tenant).await;
    Ok(())
}

/// Returns only with an error.
async fn report_progress(
    registry: &Registry,
    scoring: &Client,
    due: DueEncoding,
    key: DefinitionKey,
) -> Result<()> {
    loop {
        sleep(PROGRESS_POLL).await;
        if let Some(progress) = scoring.call(&GetProgress { key }).await? {
            let mut tx = registry.database.tenant(due.tenant).await?;
            tx.record_progress(due, progress.done).await?;
            tx.commit().await?;
        }
    }
}
