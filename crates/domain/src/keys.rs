use chrono::{DateTime, Utc};
use rand::distr::{Alphanumeric, SampleString};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Digest, KeyId, TenantId};

const HINT_CHARACTERS: usize = 4;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ApiKey {
    pub id: KeyId,
    pub name: String,
    /// The key's last characters.
    pub hint: Option<String>,
    pub created_at: DateTime<Utc>,
}

/// All that is stored of a key.
#[derive(Clone, Debug, Serialize, Deserialize)]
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

/// Whose a key is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyHolder {
    pub tenant: TenantId,
    pub key: KeyId,
}

/// A new secret of 238 random bits.
pub fn generate_key() -> SecretString {
    format!("dyad_{}", Alphanumeric.sample_string(&mut rand::rng(), 40)).into()
}

/// Keys are too random to guess, so the hash need not be slow.
pub fn hash_key(key: &SecretString) -> Digest {
    Digest::of(key.expose_secret())
}
