//! Finds out whom a key, a session or a token stands for.

use std::sync::Arc;

use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use dyad_domain::{Credential, Digest, Holder, Result, TenantId, hash_key};
use dyad_store::Database;
use moka::sync::Cache;
use secrecy::SecretString;

use super::oidc::{OidcOptions, Provider};
use super::session::{Session, Sessions};
use super::unauthenticated;
use crate::changes::{Answers, Changes};

const KNOWN_HASHES: u64 = 100_000;
const STRANGERS_AT_ONCE: u32 = 2;

/// A caller who belongs to a tenant.
pub(crate) struct Member {
    pub(crate) credential: Arc<Credential>,
    pub(crate) session: Option<Session>,
}

pub(crate) struct Credentials {
    operator: Digest,
    database: Database,
    /// For callers whose tenant is not known yet. A flood of wrong keys holds up only these.
    pub(crate) strangers: Database,
    tenants: Cache<Digest, TenantId>,
    found: Answers<Digest, Arc<Credential>>,
    provider: Option<Provider>,
    pub(crate) sessions: Sessions,
}

impl Credentials {
    pub(crate) fn new(
        operator_key: &SecretString,
        oidc: &OidcOptions,
        database: Database,
        changes: Arc<Changes>,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            operator: hash_key(operator_key),
            strangers: database.apart(STRANGERS_AT_ONCE),
            database,
            tenants: Cache::new(KNOWN_HASHES),
            found: Answers::new(changes),
            provider: oidc.provider()?,
            sessions: Sessions::new(operator_key)?,
        })
    }

    /// By the hash of a key or a session.
    pub(crate) async fn find(&self, hash: Digest) -> Result<Arc<Credential>> {
        let unknown = || unauthenticated("This key or session is not known, or was revoked.");
        let lookup = || async {
            let tenant = match self.tenants.get(&hash) {
                Some(tenant) => tenant,
                None => self.strangers.tenant_of(hash).await?.ok_or_else(unknown)?,
            };
            let found = self.database.tenant(tenant).await?.credential(tenant, hash).await?;
            match found {
                Some(_) => self.tenants.insert(hash, tenant),
                None => self.tenants.invalidate(&hash),
            }
            found.map(Arc::new).ok_or_else(unknown)
        };
        let credential = self.found.get(hash, |found| found.tenant, lookup).await?;
        if matches!(&credential.holder, Holder::Key(key) if key.has_expired()) {
            return Err(unauthenticated("This key has expired. Use a newer one."));
        }
        Ok(credential)
    }

    /// `None` for the operator.
    pub(super) async fn identify(&self, request: &Parts) -> Result<Option<Member>> {
        let header = request.headers.get(AUTHORIZATION);
        let bearer = header
            .and_then(|value| value.to_str().ok()?.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map(|(_, credential)| credential.trim());
        let Some(bearer) = bearer else {
            let missing = "Send your key in the header `Authorization: Bearer <key>`.";
            let session = self.sessions.of(request)?.ok_or_else(|| unauthenticated(missing))?;
            let credential = self.find(session.hash).await?;
            return Ok(Some(Member { credential, session: Some(session) }));
        };
        let hash = hash_key(&bearer.into());
        let credential = match &self.provider {
            _ if hash == self.operator => return Ok(None),
            // A JWT has three parts, and a key has no full stop.
            Some(provider) if bearer.split('.').count() == 3 => {
                Arc::new(provider.verify(bearer).await?)
            }
            _ => self.find(hash).await?,
        };
        Ok(Some(Member { credential, session: None }))
    }
}
