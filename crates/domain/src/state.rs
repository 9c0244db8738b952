use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::limits::{STATE_BYTES, check_size};
use crate::{AnyJson, Error, Result};

/// What a decision is about: text, or any other JSON.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(transparent)]
#[schema(value_type = Value, example = "I was charged twice this month.")]
pub struct State(pub AnyJson);

impl State {
    /// What stands in the log for a state whose text is not stored. No request can have it.
    pub const WITHHELD: &str = "null";

    pub fn is_withheld(&self) -> bool {
        self.0.as_str() == Self::WITHHELD
    }

    /// The text that the models read.
    pub fn text(&self, field: &str) -> Result<String> {
        let text = self.0.to_lines();
        check_size(field, text.len(), STATE_BYTES, "bytes")?;
        if text.is_empty() {
            let detail = format!("`{field}` is empty. Send the text or JSON to decide on.");
            return Err(Error::invalid(field, detail));
        }
        Ok(text)
    }
}

impl AnyJson {
    /// A string's own text, or `key: value` lines in the order given.
    pub fn to_lines(&self) -> String {
        let mut text = String::new();
        write_value(&self.parse(), &mut text);
        let padding = |c: char| c.is_whitespace() || c.is_control() || c == '\u{feff}';
        text.replace("\r\n", "\n").trim_matches(padding).into()
    }
}

fn write_value(value: &Value, text: &mut String) {
    let mut write_entry = |key: Option<&String>, value: &Value| {
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        if let Some(key) = key {
            text.push_str(key);
            text.push_str(if value.is_object() || value.is_array() { ":" } else { ": " });
        }
        write_value(value, text);
    };
    match value {
        Value::Null => {}
        Value::Array(items) => items.iter().for_each(|item| write_entry(None, item)),
        Value::Object(fields) => {
            fields.iter().for_each(|(key, value)| write_entry(Some(key), value))
        }
        Value::String(string) => text.push_str(string),
        Value::Bool(_) | Value::Number(_) => text.push_str(&value.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn state(value: Value) -> State {
        serde_json::from_value(value).unwrap()
    }

    #[test]
    fn json_reads_as_lines() {
        let state =
            state(json!({"subject": "Refund", "thread": [{"n": 1, "urgent": true}, "thanks"]}));
        assert_eq!(
            state.text("state").unwrap(),
            "subject: Refund\nthread:\nn: 1\nurgent: true\nthanks"
        );
    }

    #[test]
    fn line_ends_and_padding_do_not_matter() {
        assert_eq!(state(json!("\u{feff} one\r\ntwo\r\n")).text("state").unwrap(), "one\ntwo");
    }
}
