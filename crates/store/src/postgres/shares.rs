//! Keeps one tenant from holding all of a pool's connections, or filling the queue for them.

use std::sync::Arc;
use std::time::Duration;

use dyad_domain::{Error, ErrorKind, Result, TenantId};
use moka::sync::Cache;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const PATIENCE: Duration = Duration::from_secs(10);
const IDLE: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub(super) struct Shares {
    each: usize,
    tenants: Cache<TenantId, Arc<Semaphore>>,
}

impl Shares {
    pub(super) fn new(connections: u32) -> Self {
        let tenants = Cache::builder().time_to_idle(IDLE).build();
        Self { each: connections.div_ceil(2) as usize, tenants }
    }

    pub(super) async fn take(&self, tenant: TenantId) -> Result<OwnedSemaphorePermit> {
        let share = self.tenants.get_with(tenant, || Arc::new(Semaphore::new(self.each)));
        let detail = "Too many of your requests are waiting for the database. Try again shortly.";
        let taken = tokio::time::timeout(PATIENCE, share.acquire_owned()).await;
        taken.map_err(|_| Error::new(ErrorKind::Overloaded, detail))?.map_err(Error::internal)
    }
}
