use std::sync::Arc;

use dyad_domain::calls::CreateTenant;
use dyad_domain::limits::check_name;
use dyad_domain::{Error, KeyId, Result};

use crate::Registry;

pub(crate) async fn create(registry: Arc<Registry>, call: CreateTenant) -> Result<bool> {
    check_name("name", &call.name)?;
    let mut tx = registry.database.tenant(call.tenant).await?;
    let created = tx.create_tenant(&call.name).await?;
    if created || call.always_add_key {
        tx.add_key(KeyId::generate(), "First key", &call.key).await?;
    } else if tx.tenant_name().await? != call.name {
        return Err(Error::idempotency_key_reused());
    }
    tx.commit().await?;
    Ok(created)
}
