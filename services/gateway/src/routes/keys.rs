use axum::Extension;
use axum::http::StatusCode;
use chrono::{TimeDelta, Utc};
use dyad_domain::calls::Once;
use dyad_domain::{
    ApiKey, Error, ErrorKind, Fingerprint, Holder, KeyId, NewKey, Result, TenantId, generate_key,
};
use dyad_service::{Json, Path, Problem};
use dyad_store::{Bearer, TenantTx};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Shared;
use crate::Gateway;
use crate::audit::Note;
use crate::auth::{ADMIN, ANY, SignInLink, Signed, Tenant, forbidden};
use crate::headers::IdempotencyKey;

const GRACE_SECONDS: u32 = 24 * 3600;
const LONGEST_GRACE_SECONDS: u32 = 90 * 24 * 3600;

#[derive(Serialize, ToSchema)]
pub(super) struct KeyList {
    keys: Vec<ListedKey>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct ListedKey {
    #[serde(flatten)]
    key: ApiKey,
    /// This request was made with it.
    current: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Rotation {
    /// How long the old key goes on working.
    #[schema(default = 86400, maximum = 7776000)]
    grace_seconds: Option<u32>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct CreatedKey {
    #[serde(flatten)]
    key: ApiKey,
    /// Shown once. Only its hash is stored, so a replay has null here.
    #[schema(required)]
    api_key: Option<String>,
}

pub(super) type Created = (Extension<Note>, axum::Json<CreatedKey>);

/// List the API keys, the oldest first
#[utoipa::path(get, path = "/v1/keys", tag = "keys", responses((status = OK, body = KeyList)))]
pub(super) async fn list_keys(
    gateway: Shared,
    Signed(member): Signed<ADMIN>,
) -> Result<axum::Json<KeyList>, Problem> {
    let keys = gateway.database.tenant(member.credential.tenant).await?.keys().await?;
    let is_current = |id| matches!(&member.credential.holder, Holder::Key(own) if own.id == id);
    let keys = keys.into_iter().map(|key| ListedKey { current: is_current(key.id), key });
    Ok(axum::Json(KeyList { keys: keys.collect() }))
}

/// Create an API key
#[utoipa::path(
    post, path = "/v1/keys", tag = "keys", params(("Idempotency-Key" = Option<String>, Header)),
    request_body = NewKey, responses((status = OK, body = CreatedKey)),
)]
pub(super) async fn create_key(
    gateway: Shared,
    Tenant(tenant): Tenant<ADMIN>,
    key: IdempotencyKey,
    Json(new): Json<NewKey>,
) -> Result<Created, Problem> {
    Ok(issue(&gateway, tenant, key.once("key", &new), async |_| Ok(new)).await?)
}

/// Replace an API key with one that can do the same
///
/// If the old key was made to expire, the new one lasts as long from now.
#[utoipa::path(
    post, path = "/v1/keys/{id}/rotate", tag = "keys",
    params(("id" = String, Path), ("Idempotency-Key" = Option<String>, Header)),
    request_body = Option<Rotation>, responses((status = OK, body = CreatedKey)),
)]
pub(super) async fn rotate_key(
    gateway: Shared,
    Tenant(tenant): Tenant<ADMIN>,
    Path(id): Path<String>,
    key: IdempotencyKey,
    Json(rotation): Json<Rotation>,
) -> Result<Created, Problem> {
    let grace = rotation.grace_seconds.unwrap_or(GRACE_SECONDS);
    if grace > LONGEST_GRACE_SECONDS {
        return Err(
            Error::invalid("grace_seconds", "`grace_seconds` can be 90 days at most.").into()
        );
    }
    let once = key.once("rotation", &(&id, &rotation));
    let successor = async move |tx: &mut TenantTx| {
        let (old, now) = (find(&tx.keys().await?, &id)?.clone(), Utc::now());
        if !tx.retire_key(old.id, now + TimeDelta::seconds(grace.into())).await? {
            let detail =
                "This key has been rotated already. Rotate its successor, or create a key.";
            return Err(Error::new(ErrorKind::Conflict, detail));
        }
        let expires_at = old.expires_at.map(|end| now + (end - old.created_at));
        Ok(NewKey {
            name: old.name,
            scopes: Some(old.scopes),
            environment: old.environment,
            expires_at,
        })
    };
    Ok(issue(&gateway, tenant, once, successor).await?)
}

/// The stored reply has all but the secret.
pub(super) async fn issue(
    gateway: &Gateway,
    tenant: TenantId,
    once: Option<Once>,
    describe: impl AsyncFnOnce(&mut TenantTx) -> Result<NewKey>,
) -> Result<Created> {
    let mut tx = gateway.database.tenant(tenant).await?;
    let created = match tx.earlier_reply(once.as_ref()).await? {
        Some(key) => CreatedKey { key, api_key: None },
        None => {
            tx.lock_profile().await?;
            let (id, secret, new) = (KeyId::generate(), generate_key(), describe(&mut tx).await?);
            tx.add_key(id, &new, &Fingerprint::of(&secret)).await?;
            let key = find(&tx.keys().await?, &id.to_string())?.clone();
            let key = tx.commit_reply(once.as_ref(), key).await?;
            gateway.announce(tenant).await;
            CreatedKey { key, api_key: Some(secret.expose_secret().into()) }
        }
    };
    let ApiKey { id, name, scopes, .. } = &created.key;
    let scopes = Vec::from_iter(scopes.iter().map(|scope| scope.as_str())).join(", ");
    Ok((Extension(Note(format!("{id} ({name}): {scopes}"))), axum::Json(created)))
}

/// Revoke an API key
///
/// It stops working within 5 seconds, and so do the sessions that it began.
#[utoipa::path(
    delete, path = "/v1/keys/{id}", tag = "keys",
    params(("id" = String, Path)), responses((status = NO_CONTENT)),
)]
pub(super) async fn revoke_key(
    gateway: Shared,
    Tenant(tenant): Tenant<ADMIN>,
    Path(id): Path<String>,
) -> Result<(StatusCode, Extension<Note>, ()), Problem> {
    let mut tx = gateway.database.tenant(tenant).await?;
    let key = find(&tx.keys().await?, &id)?.clone();
    tx.revoke_key(key.id).await?;
    gateway.commit_change(tx, tenant).await?;
    Ok((StatusCode::NO_CONTENT, Extension(Note(key.name)), ()))
}

/// Make a one-time link that signs in to the dashboard with this key
#[utoipa::path(post, path = "/v1/sign-in-links", tag = "sessions", responses((status = OK, body = SignInLink)))]
pub(super) async fn create_sign_in_link(
    gateway: Shared,
    Signed(member): Signed<ANY>,
) -> Result<axum::Json<SignInLink>, Problem> {
    // A session could otherwise outlast its 12 hours.
    let (Holder::Key(key), None) = (&member.credential.holder, member.session) else {
        return Err(forbidden("Only a request with an API key can make such a link.").into());
    };
    let mut tx = gateway.database.tenant(member.credential.tenant).await?;
    let link = SignInLink::create(&mut tx, Bearer::Key(key.id)).await?;
    Ok(axum::Json(tx.commit_reply(None, link).await?))
}

fn find<'a>(keys: &'a [ApiKey], id: &str) -> Result<&'a ApiKey> {
    keys.iter().find(|key| id.parse() == Ok(key.id)).ok_or_else(|| Error::missing("key"))
}
