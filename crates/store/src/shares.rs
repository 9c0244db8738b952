use std::sync::Arc;
use std::time::Duration;

use dyad_domain::{Error, Result, TenantId};
use moka::sync::Cache;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const IDLE: Duration = Duration::from_secs(3600);

/// As much of something as each tenant may use at once. Past that, it waits.
#[derive(Clone)]
pub struct Shares {
    each: usize,
    tenants: Cache<TenantId, Arc<Semaphore>>,
}

impl Shares {
    pub fn new(each: usize) -> Self {
        Self { each, tenants: Cache::builder().time_to_idle(IDLE).build() }
    }

    pub async fn take(&self, tenant: TenantId, amount: usize) -> Result<OwnedSemaphorePermit> {
        let own = self.tenants.get_with(tenant, || Arc::new(Semaphore::new(self.each)));
        own.acquire_many_owned(amount.min(self.each) as u32).await.map_err(Error::internal)
    }
}
