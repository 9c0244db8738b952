//! Signing in to the dashboard.

use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use chrono::{DateTime, Utc};
use dyad_domain::{
    Credential, Digest, Email, EnvironmentName, Error, Holder, Result, Scope, TenantId, User,
};
use dyad_service::{Json, Problem};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Shared;
use crate::Gateway;
use crate::auth::{ANY, Browser, Session, Signed, forbidden, passwords};

/// Anyone can send one, so it is less than usual.
const BODY_BYTES: usize = 16 << 10;

/// Give `email` and `password`, or `token`, or `api_key`.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SignIn {
    email: Option<String>,
    #[schema(value_type = Option<String>)]
    password: Option<SecretString>,
    /// Needed only if the address and the password are good for several tenants.
    tenant_id: Option<TenantId>,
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
    /// Of the key, or the user's address.
    name: String,
    scopes: Vec<Scope>,
    /// The only one that the credential reaches.
    #[schema(required)]
    environment: Option<EnvironmentName>,
    #[schema(required)]
    user: Option<User>,
    /// The session began with a link, so a password can be chosen without the current one.
    by_link: bool,
    /// Null for a request without a session.
    #[schema(required)]
    expires_at: Option<DateTime<Utc>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct NewPassword {
    #[schema(value_type = String, min_length = 12, max_length = 256)]
    password: SecretString,
    /// Not needed in a session that began with a link.
    #[schema(value_type = Option<String>)]
    current_password: Option<SecretString>,
}

/// Sign in
///
/// The answer sets an HttpOnly cookie that lasts 15 minutes. This request, and any with that cookie
/// that changes something, needs the header `X-Requested-With`. An address gets ten tries, and then
/// one a minute.
#[utoipa::path(
    post, path = "/v1/session", tag = "sessions", security(()),
    params(("X-Requested-With" = String, Header)),
    request_body = SignIn, responses((status = OK, body = SignedIn)),
)]
pub(super) async fn sign_in(
    gateway: Shared,
    browser: Browser,
    Json(body): Json<SignIn, BODY_BYTES>,
) -> Result<Response, Problem> {
    let session = match (body.email.zip(body.password), body.token, body.api_key) {
        (Some((email, password)), None, None) => {
            gateway.sign_in_with_password(&Email::new(&email)?, password, body.tenant_id).await?
        }
        (None, Some(token), None) => gateway.sign_in_with_link(&token).await?,
        (None, None, Some(key)) => {
            gateway.sign_in_with_key(&key.expose_secret().trim().into()).await?
        }
        _ => {
            let detail = "Give `email` and `password`, or `token`, or `api_key`.";
            return Err(Error::invalid("email", detail).into());
        }
    };
    Ok(keep(&gateway, browser, session).await?)
}

/// See who is signed in, and what they may do
#[utoipa::path(get, path = "/v1/session", tag = "sessions", responses((status = OK, body = SignedIn)))]
pub(super) async fn get_session(
    gateway: Shared,
    Signed(member): Signed<ANY>,
) -> Result<axum::Json<SignedIn>, Problem> {
    Ok(describe(&gateway, &member.credential, member.session).await?)
}

/// Renew the session, for up to 12 hours from its start
#[utoipa::path(post, path = "/v1/session/refresh", tag = "sessions", responses((status = OK, body = SignedIn)))]
pub(super) async fn refresh_session(
    gateway: Shared,
    Signed(member): Signed<ANY>,
    browser: Browser,
) -> Result<Response, Problem> {
    Ok(match member.session {
        Some(session) => keep(&gateway, browser, session.renewed()).await?,
        None => describe(&gateway, &member.credential, None).await?.into_response(),
    })
}

/// Sign out
///
/// The session ends on every gateway, so a copy of the cookie is of no use.
#[utoipa::path(
    delete, path = "/v1/session", tag = "sessions", security(()),
    params(("X-Requested-With" = String, Header)), responses((status = NO_CONTENT)),
)]
pub(super) async fn sign_out(
    gateway: Shared,
    browser: Browser,
    request: Parts,
) -> Result<Response, Problem> {
    if let Ok(Some(Session { hash, .. })) = gateway.credentials.sessions.of(&request)
        && let Some(tenant) = gateway.credentials.strangers.tenant_of(hash).await?
    {
        let mut tx = gateway.database.tenant(tenant).await?;
        tx.end_session(hash).await?;
        gateway.commit_change(tx, tenant).await?;
    }
    Ok((StatusCode::NO_CONTENT, browser.set_cookie(None)).into_response())
}

/// Choose the signed-in user's password
///
/// The user's other sessions and links end.
#[utoipa::path(
    put, path = "/v1/session/password", tag = "sessions",
    request_body = NewPassword, responses((status = OK, body = SignedIn)),
)]
pub(super) async fn set_password(
    gateway: Shared,
    Signed(member): Signed<ANY>,
    browser: Browser,
    Json(NewPassword { password, current_password }): Json<NewPassword, BODY_BYTES>,
) -> Result<Response, Problem> {
    let Credential { tenant, holder: holder @ Holder::User(user), by_link } = &*member.credential
    else {
        return Err(forbidden("Only a user who has signed in has a password.").into());
    };
    passwords::check_length(&password)?;
    passwords::count_guess(&gateway.rates, Digest::of(&user.id))?;
    if !by_link {
        let stored = gateway.database.tenant(*tenant).await?.password(user.id).await?;
        let wrong =
            || Error::invalid("current_password", "`current_password` is missing or wrong.");
        let (typed, stored) = current_password.zip(stored).ok_or_else(wrong)?;
        passwords::verify(typed, &stored).await?.then_some(()).ok_or_else(wrong)?;
    }
    let hash = passwords::hash(password).await?;
    let mut tx = gateway.database.tenant(*tenant).await?;
    tx.set_password(user.id, &hash).await?;
    let session = gateway.begin_session(tx, *tenant, holder, "set_password").await?;
    Ok(keep(&gateway, browser, session).await?)
}

async fn keep(gateway: &Gateway, browser: Browser, session: Session) -> Result<Response> {
    let credential = gateway.credentials.find(session.hash).await?;
    let cookie = browser.set_cookie(Some(gateway.credentials.sessions.sign(&session)?));
    Ok((cookie, describe(gateway, &credential, Some(session)).await?).into_response())
}

async fn describe(
    gateway: &Gateway,
    Credential { tenant, holder, by_link }: &Credential,
    session: Option<Session>,
) -> Result<axum::Json<SignedIn>> {
    Ok(axum::Json(SignedIn {
        tenant_id: *tenant,
        tenant: gateway.accounts.of(*tenant).await?.0.name.clone(),
        name: holder.actor().name,
        scopes: holder.scopes().into(),
        environment: holder.environment().cloned(),
        user: if let Holder::User(user) = holder { Some(user.clone()) } else { None },
        by_link: *by_link,
        expires_at: session.map(|session| session.expires),
    }))
}
