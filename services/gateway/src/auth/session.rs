//! The dashboard's sessions: short-lived JWTs in a cookie, each naming a row that can be ended.

use axum::extract::FromRequestParts;
use axum::http::HeaderName;
use axum::http::header::{COOKIE, ORIGIN, SET_COOKIE};
use axum::http::request::Parts;
use chrono::{DateTime, TimeDelta, Utc};
use cookie::{Cookie, SameSite};
use dyad_domain::{Digest, Error, ErrorKind, Result, generate_key, hash_key};
use dyad_service::Problem;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use super::unauthenticated;

const COOKIE_NAME: &str = "dyad_session";
const LIFETIME: TimeDelta = TimeDelta::minutes(15);
const RENEWABLE: TimeDelta = TimeDelta::hours(12);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Session {
    #[serde(rename = "sub")]
    pub(crate) hash: Digest,
    #[serde(rename = "auth_time", with = "chrono::serde::ts_seconds")]
    began: DateTime<Utc>,
    #[serde(rename = "exp", with = "chrono::serde::ts_seconds")]
    pub(crate) expires: DateTime<Utc>,
}

impl Session {
    pub(crate) fn begin() -> Self {
        Self { hash: hash_key(&generate_key()), began: Utc::now(), expires: Utc::now() + LIFETIME }
    }

    /// After this it cannot be renewed.
    pub(crate) fn end(&self) -> DateTime<Utc> {
        self.began + RENEWABLE
    }

    pub(crate) fn renewed(self) -> Self {
        Self { expires: (Utc::now() + LIFETIME).min(self.end()), ..self }
    }
}

pub(crate) struct Sessions {
    signing: EncodingKey,
    checking: DecodingKey,
}

impl Sessions {
    /// All gateways have the operator key, and it outlasts a restart.
    pub(super) fn new(operator_key: &SecretString) -> anyhow::Result<Self> {
        let secret = Digest::of(&("sessions", operator_key.expose_secret()));
        let secret = secret.as_bytes();
        Ok(Self {
            signing: EncodingKey::from_secret(secret)?,
            checking: DecodingKey::from_secret(secret)?,
        })
    }

    pub(crate) fn sign(&self, session: &Session) -> Result<String> {
        jsonwebtoken::encode(&Header::new(Algorithm::HS256), session, &self.signing)
            .map_err(Error::internal)
    }

    fn verify(&self, token: &str) -> Result<Session> {
        let mut validation = Validation::new(Algorithm::HS256);
        validation.leeway = 0;
        let token = jsonwebtoken::decode(token, &self.checking, &validation);
        Ok(token.map_err(|_| unauthenticated("The session has ended. Sign in again."))?.claims)
    }

    /// The session in the request's cookie, if it has one.
    pub(crate) fn of(&self, request: &Parts) -> Result<Option<Session>> {
        // Other programs on this host may set cookies that are not ASCII.
        let headers = request.headers.get_all(COOKIE).iter();
        let mut cookies = headers.flat_map(|header| {
            Cookie::split_parse(String::from_utf8_lossy(header.as_bytes())).flatten()
        });
        let Some(cookie) = cookies.find(|cookie| cookie.name() == COOKIE_NAME) else {
            return Ok(None);
        };
        if !request.method.is_safe() {
            Browser::of(request)?;
        }
        self.verify(cookie.value()).map(Some)
    }
}

/// The request is not one that another site could have had a browser send.
pub(crate) struct Browser {
    over_tls: bool,
}

impl Browser {
    /// A browser lets another origin set a header only after a preflight, which Dyad never grants.
    fn of(request: &Parts) -> Result<Self> {
        if !request.headers.contains_key("x-requested-with") {
            let detail = "With a session, send the header `X-Requested-With: dyad`.";
            return Err(Error::new(ErrorKind::Forbidden, detail).at("X-Requested-With"));
        }
        let origin = request.headers.get(ORIGIN);
        Ok(Self { over_tls: origin.is_some_and(|origin| origin.as_bytes().starts_with(b"https:")) })
    }

    /// The header that keeps a session's token, or without one, removes it.
    pub(crate) fn set_cookie(&self, token: Option<String>) -> [(HeaderName, String); 1] {
        let seconds = if token.is_some() { LIFETIME.num_seconds() } else { 0 };
        let cookie = Cookie::build((COOKIE_NAME, token.unwrap_or_default()))
            .path("/v1")
            .http_only(true)
            .same_site(SameSite::Strict)
            .secure(self.over_tls)
            .max_age(cookie::time::Duration::seconds(seconds));
        [(SET_COOKIE, cookie.to_string())]
    }
}

impl<S: Sync> FromRequestParts<S> for Browser {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Problem> {
        Ok(Self::of(request)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_ends_and_cannot_be_renewed_for_ever() {
        let [sessions, others] = ["own", "other"].map(|key| Sessions::new(&key.into()).unwrap());
        let fresh = Session::begin();
        let token = sessions.sign(&fresh).unwrap();
        assert_eq!(sessions.verify(&token).unwrap().hash, fresh.hash);
        assert!(others.verify(&token).is_err());

        let old = Session { began: fresh.began - RENEWABLE - TimeDelta::seconds(2), ..fresh };
        assert!(sessions.verify(&sessions.sign(&old.renewed()).unwrap()).is_err());
    }
}
