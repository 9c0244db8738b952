//! A handler gets a tenant's id only from the [`Tenant`] extractor, so it cannot skip the check.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use dyad_domain::calls::FindKey;
use dyad_domain::{Digest, Error, ErrorKind, Result, TenantId, hash_key};
use dyad_service::Problem;
use dyad_service::rpc::Client;
use moka::future::Cache;
use secrecy::SecretString;

use crate::Gateway;

/// How long a key is trusted without asking the registry again.
const KEY_LIFETIME: Duration = Duration::from_secs(5);

/// The caller holds this tenant's API key.
pub(crate) struct Tenant(pub(crate) TenantId);

/// The caller holds the operator key.
pub(crate) struct Operator;

enum Caller {
    Operator,
    Tenant(TenantId),
}

pub(crate) struct Keys {
    operator: Digest,
    tenants: Cache<Digest, TenantId>,
    registry: Client,
}

impl Keys {
    pub(crate) fn new(operator_key: &SecretString, registry: Client) -> Self {
        let tenants = Cache::builder().time_to_live(KEY_LIFETIME).build();
        Self { operator: hash_key(operator_key), tenants, registry }
    }

    async fn identify(&self, request: &Parts) -> Result<Caller> {
        let refuse = |detail| Error::new(ErrorKind::Unauthenticated, detail).at("Authorization");
        let header = request
            .headers
            .get(AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.split_once(' '));
        let (_, key) = header
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .ok_or_else(|| refuse("Send your key in the header `Authorization: Bearer <key>`."))?;
        let key_hash = hash_key(&key.trim().into());
        if key_hash == self.operator {
            return Ok(Caller::Operator);
        }
        let lookup = async {
            self.registry
                .call(&FindKey { key_hash })
                .await?
                .ok_or_else(|| refuse("This key is not known."))
        };
        self.tenants
            .try_get_with(key_hash, lookup)
            .await
            .map(Caller::Tenant)
            .map_err(Arc::unwrap_or_clone)
    }
}

impl FromRequestParts<Arc<Gateway>> for Tenant {
    type Rejection = Problem;

    async fn from_request_parts(
        request: &mut Parts,
        gateway: &Arc<Gateway>,
    ) -> Result<Self, Problem> {
        match gateway.keys.identify(request).await? {
            Caller::Tenant(tenant) => Ok(Self(tenant)),
            Caller::Operator => {
                Err(forbidden("This route takes a tenant's API key, not the operator key."))
            }
        }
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
            Caller::Tenant(_) => {
                Err(forbidden("This route takes the operator key, not a tenant's API key."))
            }
        }
    }
}

fn forbidden(detail: &str) -> Problem {
    Error::new(ErrorKind::Forbidden, detail).at("Authorization").into()
}
