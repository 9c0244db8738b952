//! Work outside the lanes that is too heavy for the threads that serve requests.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use dyad_domain::{Error, Result, TenantId};
use moka::sync::Cache;
use tokio::sync::Semaphore;

static TURNS: LazyLock<Cache<TenantId, Arc<Semaphore>>> =
    LazyLock::new(|| Cache::builder().time_to_idle(Duration::from_secs(3600)).build());

/// Runs `work` here, or if it is `heavy`, on a thread of its own. A tenant gets half as many of
/// those as there are cores, and at least two.
pub(crate) async fn compute<T: Send + 'static>(
    tenant: TenantId,
    heavy: bool,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    if !heavy {
        return work();
    }
    let turns = TURNS.get_with(tenant, || {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Arc::new(Semaphore::new(2.max(cores / 2)))
    });
    let turn = turns.acquire_owned().await.map_err(Error::internal)?;
    let done = tokio::task::spawn_blocking(move || (work(), turn).0);
    done.await.map_err(Error::internal)?
}
