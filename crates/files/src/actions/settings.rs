//! What a definition says beside its actions.

use dyad_domain::{DefinitionSpec, Error, Result};
use serde_json::Value;

use crate::document::Object;

/// What `GET` adds to a definition. It is passed over, so that a saved answer can be applied.
const STATUS: [&str; 7] =
    ["id", "version", "served_version", "adapter", "status", "progress", "encoding_error"];

/// The environment's `name`, and its settings, if `json` has any.
pub(super) fn read(json: &str) -> Result<(Option<String>, Option<DefinitionSpec>)> {
    let unfit =
        |error| Error::invalid("file", format!("The environment's settings do not fit: {error}."));
    let mut fields: Object = serde_json::from_str(json).map_err(unfit)?;
    fields.retain(|key, _| !STATUS.contains(&key.as_str()) && key != "created_at");
    let name = fields.shift_remove("name").and_then(|name| serde_json::from_str(name.get()).ok());
    if fields.is_empty() {
        return Ok((name, None));
    }
    let json = serde_json::to_string(&fields).map_err(unfit)?;
    let settings = serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&json));
    let settings = settings.map_err(|error| {
        let (path, why) = (error.path().to_string(), error.inner().to_string());
        let why = why.split(" at line ").next().unwrap_or_default();
        Error::invalid(&path, format!("`{path:.60}` does not fit: {why:.300}."))
    })?;
    Ok((name, Some(settings)))
}

/// `base` with the settings that `given` states.
pub(super) fn overlay(base: &DefinitionSpec, given: &DefinitionSpec) -> Result<DefinitionSpec> {
    let mut settings = stated(base)?;
    settings.extend(stated(given)?);
    serde_json::from_value(settings.into()).map_err(Error::internal)
}

/// The fields of `spec` that have a value, without its actions.
pub(crate) fn stated(spec: &DefinitionSpec) -> Result<serde_json::Map<String, Value>> {
    let Value::Object(mut fields) = serde_json::to_value(spec).map_err(Error::internal)? else {
        return Ok(Default::default());
    };
    fields.retain(|key, value| !value.is_null() && key != "actions");
    Ok(fields)
}
