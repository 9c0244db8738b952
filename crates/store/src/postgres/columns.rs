//! From columns to Dyad's types, and back.

use dyad_domain::{Digest, EnvironmentName, Error, Result};
use half::f16;
use half::vec::HalfFloatVecExt;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(super) fn stored_name(name: String) -> Result<EnvironmentName> {
    name.try_into().map_err(|why| Error::internal(anyhow::Error::msg(why)))
}

pub(super) fn stored_digest(text: String) -> Result<Digest> {
    text.try_into().map_err(Error::internal)
}

/// Reads an enum from its name in the API.
pub(super) fn from_word<T: DeserializeOwned>(word: String) -> Result<T> {
    serde_json::from_value(word.into()).map_err(Error::internal)
}

pub(super) fn to_word(value: &impl Serialize) -> Result<String> {
    from_json(&to_json(value)?)
}

pub(super) fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(Error::internal)
}

pub(super) fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(Error::internal)
}

pub(super) fn to_halves(vector: &[f32]) -> Vec<u8> {
    Vec::<f16>::from_f32_slice(vector).into_iter().flat_map(f16::to_le_bytes).collect()
}

pub(super) fn from_halves(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().map(|half| f16::from_le_bytes(*half).to_f32()).collect()
}
