use std::collections::BTreeSet;

use chrono::{DateTime, Datelike, Utc};
use rand::distr::{Alphanumeric, SampleString};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::limits::check_name;
use crate::{Digest, EnvironmentName, Error, KeyId, Result, Role, Scope};

const HINT_CHARACTERS: usize = 4;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ApiKey {
    pub id: KeyId,
    pub name: String,
    /// The key's last characters.
    pub hint: Option<String>,
    pub scopes: Vec<Scope>,
    /// The only environment that it reaches, or null for all.
    #[schema(required)]
    pub environment: Option<EnvironmentName>,
    pub created_at: DateTime<Utc>,
    #[schema(required)]
    pub expires_at: Option<DateTime<Utc>>,
}

impl ApiKey {
    pub fn has_expired(&self) -> bool {
        self.expires_at.is_some_and(|end| end <= Utc::now())
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewKey {
    pub name: String,
    /// The default is all, or with an `environment`, all but `admin`.
    pub scopes: Option<Vec<Scope>>,
    /// The only environment that it reaches. It need not exist yet.
    pub environment: Option<EnvironmentName>,
    pub expires_at: Option<DateTime<Utc>>,
}

impl NewKey {
    /// One that can do everything, for ever.
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), scopes: None, environment: None, expires_at: None }
    }

    /// Checks the key, and returns its scopes in order.
    pub fn scopes(&self) -> Result<Vec<Scope>> {
        check_name("name", &self.name)?;
        if self.expires_at.is_some_and(|end| end <= Utc::now() || end.year() > 9999) {
            let detail = "`expires_at` must be in the future, and before the year 10000.";
            return Err(Error::invalid("expires_at", detail));
        }
        let role = if self.environment.is_some() { Role::Editor } else { Role::Owner };
        let scopes = BTreeSet::from_iter(self.scopes.as_deref().unwrap_or(role.scopes()));
        if scopes.is_empty() {
            return Err(Error::invalid("scopes", "`scopes` is empty. Name at least one."));
        }
        if scopes.iter().any(|scope| !role.scopes().contains(scope)) {
            let detail = "A key for one `environment` cannot have the scope `admin`.";
            return Err(Error::invalid("scopes", detail));
        }
        Ok(scopes.into_iter().copied().collect())
    }
}

/// All that is stored of a key.
#[derive(Clone, Debug)]
pub struct Fingerprint {
    pub hash: Digest,
    pub hint: String,
}

impl Fingerprint {
    pub fn of(key: &SecretString) -> Self {
        let characters = key.expose_secret().chars();
        let hidden = characters.clone().count().saturating_sub(HINT_CHARACTERS);
        Self { hash: hash_key(key), hint: characters.skip(hidden).collect() }
    }
}

/// A new secret of 238 random bits.
pub fn generate_key() -> SecretString {
    format!("dyad_{}", Alphanumeric.sample_string(&mut rand::rng(), 40)).into()
}

/// Keys are too random to guess, so the hash need not be slow.
pub fn hash_key(key: &SecretString) -> Digest {
    Digest::of(key.expose_secret())
}
