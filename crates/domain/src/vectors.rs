use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::{Deserialize, Serialize};

use crate::Digest;

/// Numbers that travel as base64, which is far quicker to write and read than a JSON list.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Floats(pub Vec<f32>);

impl From<Floats> for String {
    fn from(floats: Floats) -> Self {
        let bytes: Vec<_> = floats.0.into_iter().map(f32::to_le_bytes).collect();
        BASE64_STANDARD.encode(bytes.as_flattened())
    }
}

impl TryFrom<String> for Floats {
    type Error = base64::DecodeError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let bytes = BASE64_STANDARD.decode(text)?;
        Ok(Self(bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()))
    }
}

/// Some of the blocks of a state's `q`, each under the digest of all that shaped it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct StateVectors(pub Vec<(Digest, Floats)>);

impl StateVectors {
    pub fn block(&self, wanted: Digest) -> Option<&[f32]> {
        self.0.iter().find(|(block, _)| *block == wanted).map(|(_, vector)| &vector.0[..])
    }
}
