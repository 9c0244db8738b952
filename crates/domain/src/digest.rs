use std::fmt;

use serde::{Deserialize, Serialize};

/// A BLAKE3 hash of some content. Caches are keyed by these, never by names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Digest(blake3::Hash);

impl Digest {
    /// The digest of the value's JSON, so the parts of a tuple cannot run into each other.
    pub fn of(value: &(impl Serialize + ?Sized)) -> Self {
        Self(blake3::hash(&serde_json::to_vec(value).expect("digested values are plain data")))
    }

    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes))
    }

    /// A number that is as good as random, and always the same for this content.
    pub fn number(&self) -> u64 {
        u64::from_be_bytes(std::array::from_fn(|index| self.as_bytes()[index]))
    }

    pub fn as_bytes(&self) -> &[u8; 32] {
        self.0.as_bytes()
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl From<blake3::Hash> for Digest {
    fn from(hash: blake3::Hash) -> Self {
        Self(hash)
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.to_string()
    }
}

impl TryFrom<String> for Digest {
    type Error = blake3::HexError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map(Self)
    }
}
