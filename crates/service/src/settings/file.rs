//! The settings file. A key is its variable's name in lower case, without the prefix.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail, ensure};
use toml::{Table, Value};

use super::names::Names;

/// Each may have a table of settings that are for it alone.
const SERVICES: [&str; 4] = ["gateway", "registry", "scoring", "finetune"];

/// The variables that the file gives `service`. Other services' tables are checked too.
pub(super) fn read(text: &str, service: &str, names: &Names) -> Result<BTreeMap<String, String>> {
    // The parser's own report quotes the line, which may hold a secret.
    let file: Table = text.parse().map_err(|error: toml::de::Error| {
        let before = &text[..error.span().map_or(0, |span| span.start)];
        anyhow!("line {}: {}", before.matches('\n').count() + 1, error.message())
    })?;
    let (mut shared, mut own) = (BTreeMap::new(), BTreeMap::new());
    for (key, value) in &file {
        let Value::Table(table) = value else {
            shared.insert(names.variable(key)?, as_text(key, value)?);
            continue;
        };
        ensure!(SERVICES.contains(&&**key), "`[{key}]` is not one of {}", SERVICES.join(", "));
        for (inner, value) in table {
            let setting = (names.variable(inner)?, as_text(inner, value)?);
            own.extend((key == service).then_some(setting));
        }
    }
    shared.extend(own);
    Ok(shared)
}

fn as_text(key: &str, value: &Value) -> Result<String> {
    Ok(match value {
        Value::String(text) if !text.contains('\0') => text.clone(),
        Value::Integer(number) => number.to_string(),
        Value::Float(number) => number.to_string(),
        Value::Boolean(flag) => flag.to_string(),
        Value::Array(items) => {
            items.iter().map(|item| as_text(key, item)).collect::<Result<Vec<_>>>()?.join(",")
        }
        _ => bail!("`{key}` must be text, a number, true, false, or a list of those"),
    })
}
