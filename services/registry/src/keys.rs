use std::sync::Arc;

use chrono::{DateTime, Utc};
use dyad_domain::calls::{
    CreateKey, CreateSignInLink, FindKey, ListKeys, RedeemSignInLink, RevokeKey,
};
use dyad_domain::limits::{API_KEYS, check_name};
use dyad_domain::{ApiKey, Digest, Error, ErrorKind, KeyHolder, Result};

use crate::Registry;

pub(crate) async fn find(registry: Arc<Registry>, call: FindKey) -> Result<Option<KeyHolder>> {
    registry.database.find_key(call.key_hash).await
}

pub(crate) async fn list(registry: Arc<Registry>, call: ListKeys) -> Result<Vec<ApiKey>> {
    registry.database.tenant(call.tenant).await?.lock_keys().await
}

pub(crate) async fn create(registry: Arc<Registry>, call: CreateKey) -> Result<bool> {
    check_name("name", &call.name)?;
    let mut tx = registry.database.tenant(call.tenant).await?;
    let created = tx.add_key(call.id, &call.name, &call.key).await?;
    let keys = tx.lock_keys().await?;
    if keys.iter().any(|key| key.id == call.id && key.name != call.name) {
        return Err(Error::idempotency_key_reused());
    }
    if created && keys.len() > API_KEYS {
        let detail = format!("A tenant can have {API_KEYS} keys. Revoke one first.");
        return Err(Error::new(ErrorKind::Conflict, detail));
    }
    tx.commit().await.map(|()| created)
}

pub(crate) async fn revoke(registry: Arc<Registry>, call: RevokeKey) -> Result<()> {
    let mut tx = registry.database.tenant(call.tenant).await?;
    let keys = tx.lock_keys().await?;
    if keys.iter().all(|key| key.id != call.id) {
        return Err(Error::new(ErrorKind::NotFound, "There is no key with this id."));
    }
    if keys.len() == 1 {
        let detail =
            "This is the last key, and nobody could get in without it. Create another first.";
        return Err(Error::new(ErrorKind::Conflict, detail));
    }
    tx.revoke_key(call.id).await?;
    tx.commit().await?;
    registry.cache.announce(call.tenant).await;
    Ok(())
}

pub(crate) async fn create_link(
    registry: Arc<Registry>,
    call: CreateSignInLink,
) -> Result<DateTime<Utc>> {
    let mut tx = registry.database.tenant(call.tenant).await?;
    let expiry = tx.add_sign_in_link(call.hash, call.key_hash).await?;
    tx.commit().await.map(|()| expiry)
}

pub(crate) async fn redeem_link(
    registry: Arc<Registry>,
    call: RedeemSignInLink,
) -> Result<Option<Digest>> {
    registry.database.redeem_sign_in_link(call.hash).await
}
