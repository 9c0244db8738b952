use rand::distr::{Alphanumeric, SampleString};
use secrecy::{ExposeSecret, SecretString};

use crate::Digest;

/// A new secret of 238 random bits.
pub fn generate_key() -> SecretString {
    format!("dyad_{}", Alphanumeric.sample_string(&mut rand::rng(), 40)).into()
}

/// All that is stored of a key. Keys are too random to guess, so the hash need not be slow.
pub fn hash_key(key: &SecretString) -> Digest {
    Digest::of(key.expose_secret())
}
