//! Signing in to the dashboard.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use chrono::{DateTime, Utc};
use dyad_domain::calls::{CreateSignInLink, RedeemSignInLink};
use dyad_domain::{Digest, Error, Result, TenantId, generate_key, hash_key};
use dyad_service::rpc::Client;
use dyad_service::{Json, Problem};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Shared;
use crate::Gateway;
use crate::auth::{Browser, Member, Session, unauthenticated};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SignIn {
    /// From a sign-in link.
    #[schema(value_type = Option<String>)]
    token: Option<SecretString>,
    #[schema(value_type = Option<String>)]
    api_key: Option<SecretString>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = Session)]
pub(super) struct SignedIn {
    tenant_id: TenantId,
    /// Its name.
    tenant: String,
    /// Null for a request with an API key.
    #[schema(required)]
    expires_at: Option<DateTime<Utc>>,
}

#[derive(Serialize, ToSchema)]
pub struct SignInLink {
    /// Open this on the server's address, once.
    pub path: String,
    pub expires_at: DateTime<Utc>,
}

impl SignInLink {
    /// Its session ends when the key is revoked.
    pub async fn create(registry: &Client, tenant: TenantId, key_hash: Digest) -> Result<Self> {
        let token = generate_key();
        let call = CreateSignInLink { tenant, hash: hash_key(&token), key_hash };
        let expires_at = registry.call(&call).await?;
        // A fragment is not sent, so it stays out of proxies' logs.
        Ok(Self { path: format!("/sign-in#token={}", token.expose_secret()), expires_at })
    }
}

/// Make a one-time link that signs in to the dashboard
#[utoipa::path(post, path = "/v1/sign-in-links", tag = "sessions", responses((status = OK, body = SignInLink)))]
pub(super) async fn create_sign_in_link(
    gateway: Shared,
    member: Member,
) -> Result<axum::Json<SignInLink>, Problem> {
    Ok(axum::Json(
        SignInLink::create(&gateway.registry, member.holder.tenant, member.key_hash).await?,
    ))
}

/// Sign in
///
/// The answer sets an HttpOnly cookie that lasts 15 minutes. This request, and any with that cookie
/// that changes something, needs the header `X-Requested-With`.
#[utoipa::path(
    post, path = "/v1/session", tag = "sessions", security(()),
    request_body = SignIn, responses((status = OK, body = SignedIn)),
)]
pub(super) async fn sign_in(
    gateway: Shared,
    browser: Browser,
    Json(body): Json<SignIn>,
) -> Result<Response, Problem> {
    let key_hash = match (body.token, body.api_key) {
        (Some(token), None) => {
            let spent = "This link has been used, or has expired. `dyad sign-in` prints a new one.";
            let key_hash =
                gateway.registry.call(&RedeemSignInLink { hash: hash_key(&token) }).await?;
            key_hash.ok_or_else(|| unauthenticated(spent).at("token"))?
        }
        (None, Some(key)) => hash_key(&key.expose_secret().trim().into()),
        _ => return Err(Error::invalid("token", "Give `token` or `api_key`.").into()),
    };
    Ok(keep(&gateway, browser, Session::begin(key_hash)).await?)
}

/// See who is signed in
#[utoipa::path(get, path = "/v1/session", tag = "sessions", responses((status = OK, body = SignedIn)))]
pub(super) async fn get_session(
    gateway: Shared,
    member: Member,
) -> Result<axum::Json<SignedIn>, Problem> {
    Ok(describe(&gateway, member.holder.tenant, member.session).await?)
}

/// Renew the session, for up to 12 hours from its start
#[utoipa::path(post, path = "/v1/session/refresh", tag = "sessions", responses((status = OK, body = SignedIn)))]
pub(super) async fn refresh_session(
    gateway: Shared,
    member: Member,
    browser: Browser,
) -> Result<Response, Problem> {
    let session = member.session.map_or_else(|| Session::begin(member.key_hash), Session::renewed);
    Ok(keep(&gateway, browser, session).await?)
}

/// Sign out
#[utoipa::path(delete, path = "/v1/session", tag = "sessions", security(()), responses((status = NO_CONTENT)))]
pub(super) async fn sign_out(browser: Browser) -> Response {
    (StatusCode::NO_CONTENT, browser.set_cookie(None)).into_response()
}

async fn keep(gateway: &Gateway, browser: Browser, session: Session) -> Result<Response> {
    let tenant = gateway.keys.holder(session.key_hash).await?.tenant;
    let cookie = browser.set_cookie(Some(gateway.keys.sessions.sign(&session)?));
    Ok((cookie, describe(gateway, tenant, Some(session)).await?).into_response())
}

async fn describe(
    gateway: &Gateway,
    tenant_id: TenantId,
    session: Option<Session>,
) -> Result<axum::Json<SignedIn>> {
    let tenant = gateway.database.tenant(tenant_id).await?.tenant_name().await?;
    Ok(axum::Json(SignedIn {
        tenant_id,
        tenant,
        expires_at: session.map(|session| session.expires),
    }))
}
