//! A handler gets a tenant's id only from an extractor here, so it cannot skip the check.

mod session;

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use dyad_domain::calls::FindKey;
use dyad_domain::{Digest, Error, ErrorKind, KeyHolder, Result, TenantId, hash_key};
use dyad_service::Problem;
use dyad_service::rpc::Client;
use secrecy::SecretString;
pub(crate) use session::{Browser, Session, Sessions};

use crate::Gateway;
use crate::changes::{Answers, Changes};

/// The caller holds one of this tenant's API keys, or signed in with one.
pub(crate) struct Tenant(pub(crate) TenantId);

/// The same, with the credential.
pub(crate) struct Member {
    pub(crate) holder: KeyHolder,
    pub(crate) key_hash: Digest,
    pub(crate) session: Option<Session>,
}

/// The caller holds the operator key.
pub(crate) struct Operator;

enum Caller {
    Operator,
    Member(Member),
}

pub(crate) struct Keys {
    operator: Digest,
    holders: Answers<Digest, KeyHolder>,
    registry: Client,
    pub(crate) sessions: Sessions,
}

pub(crate) fn unauthenticated(detail: &str) -> Error {
    Error::new(ErrorKind::Unauthenticated, detail).at("Authorization")
}

impl Keys {
    pub(crate) fn new(
        operator_key: &SecretString,
        registry: Client,
        changes: Arc<Changes>,
    ) -> anyhow::Result<Self> {
        let holders = Answers::new(changes);
        let sessions = Sessions::new(operator_key)?;
        Ok(Self { operator: hash_key(operator_key), holders, registry, sessions })
    }

    pub(crate) async fn holder(&self, key_hash: Digest) -> Result<KeyHolder> {
        let lookup = || async {
            let found = self.registry.call(&FindKey { key_hash }).await?;
            found.ok_or_else(|| unauthenticated("This key is not known, or was revoked."))
        };
        self.holders.get(key_hash, |holder| holder.tenant, lookup).await
    }

    async fn identify(&self, request: &Parts) -> Result<Caller> {
        let header = request.headers.get(AUTHORIZATION);
        let bearer = header
            .and_then(|value| value.to_str().ok()?.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map(|(_, credential)| credential.trim());
        let (key_hash, session) = match bearer {
            Some(key) => (hash_key(&key.into()), None),
            None => {
                let missing = "Send your key in the header `Authorization: Bearer <key>`.";
                let session = self.sessions.of(request)?.ok_or_else(|| unauthenticated(missing))?;
                (session.key_hash, Some(session))
            }
        };
        if key_hash == self.operator {
            return Ok(Caller::Operator);
        }
        Ok(Caller::Member(Member { holder: self.holder(key_hash).await?, key_hash, session }))
    }
}

impl FromRequestParts<Arc<Gateway>> for Member {
    type Rejection = Problem;

    async fn from_request_parts(
        request: &mut Parts,
        gateway: &Arc<Gateway>,
    ) -> Result<Self, Problem> {
        match gateway.keys.identify(request).await? {
            Caller::Member(member) => Ok(member),
            Caller::Operator => {
                Err(forbidden("This route takes a tenant's API key, not the operator key."))
            }
        }
    }
}

impl FromRequestParts<Arc<Gateway>> for Tenant {
    type Rejection = Problem;

    async fn from_request_parts(
        request: &mut Parts,
        gateway: &Arc<Gateway>,
    ) -> Result<Self, Problem> {
        Ok(Self(Member::from_request_parts(request, gateway).await?.holder.tenant))
    }
}

impl FromRequestParts<Arc<Gateway>> for Operator {
    type Rejection = Problem;

    async fn from_request_parts(
        request: &mut Parts,
        gateway: &Arc<Gateway>,
    ) -> Result<Self, Problem> {
        match gateway.keys.identify(request).await? {
            Caller::Operator => Ok(Self),
            Caller::Member(_) => {
                Err(forbidden("This route takes the operator key, not a tenant's API key."))
            }
        }
    }
}

fn forbidden(detail: &str) -> Problem {
    Error::new(ErrorKind::Forbidden, detail).at("Authorization").into()
}
