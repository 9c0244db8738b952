//! The commands that are clients of a running server.

pub(crate) mod adapters;
pub(crate) mod apply;
pub(crate) mod decide;
pub(crate) mod eval;
pub(crate) mod export;
pub(crate) mod feedback;
pub(crate) mod import;
mod preview;
pub(crate) mod sign_in;
pub(crate) mod train;

/// The API's word for a value of one of its enums.
fn word(value: impl serde::Serialize) -> String {
    let json = serde_json::to_value(value).unwrap_or_default();
    json.as_str().unwrap_or_default().replace('_', " ")
}
