//! Deletes environments and tenants: at once where callers would see them, and then everywhere.

use std::sync::Arc;
use std::time::Duration;

use dyad_domain::calls::{DeleteEnvironment, DeleteTenant, Forget};
use dyad_domain::{Result, TenantId};
use dyad_store::Deletion;
use tokio::time::{Instant, timeout_at};

use crate::Registry;

/// How long the caller waits for all to be gone.
const PATIENCE: Duration = Duration::from_secs(5);
/// Before each later pass. They catch what requests, jobs and encodings under way have added.
const LATER_PASSES: [Duration; 2] = [Duration::from_secs(10), Duration::from_secs(3600)];

pub(crate) async fn environment(registry: Arc<Registry>, call: DeleteEnvironment) -> Result<bool> {
    let (mut tx, unlocked) = registry.database.environment(call.tenant, &call.name).await?;
    tx.lock_adapter(unlocked.id).await?;
    let environment = tx.existing_environment(&call.name).await?;
    call.expect.check(environment.version)?;
    tx.delete_environment(&environment).await?;
    tx.commit().await?;
    Ok(registry.begin_purging(call.tenant).await)
}

pub(crate) async fn tenant(registry: Arc<Registry>, call: DeleteTenant) -> Result<bool> {
    let mut tx = registry.database.tenant(call.tenant).await?;
    tx.delete_tenant().await?;
    tx.commit().await?;
    Ok(registry.begin_purging(call.tenant).await)
}

impl Registry {
    /// Whatever fails or takes long here, the tenant's next tidying does.
    async fn begin_purging(&self, tenant: TenantId) -> bool {
        self.cache.announce(tenant).await;
        let deadline = Instant::now() + PATIENCE;
        matches!(timeout_at(deadline, self.purge(tenant, deadline)).await, Ok(Ok(true)))
    }

    /// Works on the deletions that are due, and answers whether it got to the end.
    pub(crate) async fn purge(&self, tenant: TenantId, deadline: Instant) -> Result<bool> {
        while Instant::now() < deadline {
            let mut tx = self.database.tenant(tenant).await?;
            let Some(deletion) = tx.due_deletion().await? else { return Ok(true) };
            let had_rows = tx.purge(&deletion).await?;
            tx.commit().await?;
            if !had_rows {
                self.erase(tenant, &deletion).await?;
            }
        }
        Ok(false)
    }

    /// Does all of one pass that is outside Postgres.
    async fn erase(&self, tenant: TenantId, deletion: &Deletion) -> Result<()> {
        let one = deletion.environment.map(|_| deletion);
        self.blobs.delete(tenant, one.map(|own| &own.blobs[..])).await?;
        let definitions = one.map(|own| own.definitions.iter().copied().collect());
        let notice = Forget { tenant, environment: deletion.environment, definitions };
        self.cache.tell_to_forget(&notice).await?;
        if one.is_none() {
            self.cache.drop_vectors(tenant, |_, _| false).await?;
        } else if deletion.passes == 0 {
            self.drop_unused_vectors(tenant, deletion).await?;
        }
        let mut tx = self.database.tenant(tenant).await?;
        tx.end_pass(deletion, LATER_PASSES.get(deletion.passes as usize).copied()).await?;
        tx.commit().await
    }

    /// Vectors are keyed by content, so what must go is whatever no other environment has.
    async fn drop_unused_vectors(&self, tenant: TenantId, deletion: &Deletion) -> Result<()> {
        let in_use = self.database.tenant(tenant).await?.action_contents().await?;
        let stays =
            |encoder, content| in_use.contains(&content) && !deletion.blobs.contains(&encoder);
        self.cache.drop_vectors(tenant, stays).await?;
        // A few that are needed have gone too, such as those of yes/no questions.
        let mut tx = self.database.tenant(tenant).await?;
        tx.refill().await?;
        tx.commit().await
    }
}
