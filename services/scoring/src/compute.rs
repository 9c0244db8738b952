//! Work outside the lanes that is too heavy for the threads that serve requests.

use std::sync::LazyLock;

use dyad_domain::{Result, TenantId};
use dyad_service::off_thread;
use dyad_store::Shares;

static TURNS: LazyLock<Shares> = LazyLock::new(|| {
    Shares::new(2.max(std::thread::available_parallelism().map_or(1, usize::from) / 2))
});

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
    let turn = TURNS.take(tenant, 1).await?;
    off_thread(move || (work(), turn).0).await
}
