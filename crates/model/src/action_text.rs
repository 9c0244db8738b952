//! How an action is put into words for the models.

use std::sync::LazyLock;

use clap::ValueEnum;
use dyad_domain::{Action, AnyJson, Kind};
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// A longer `enum` is shown to a writer by its first few values.
const LONGEST_ENUM: usize = 50;
const ENUM_EXAMPLES: usize = 8;

/// `getCardPIN` and `get_card_pin` both become `get card pin`.
pub(crate) fn spoken(name: &str) -> String {
    static JOINTS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [r"([\p{Ll}\d])(\p{Lu})", r"(\p{Lu})(\p{Lu}\p{Ll}{2})", r"(\p{L})[-./](\p{L})"]
            .map(|joint| Regex::new(joint).expect("a valid pattern"))
    });
    let spaced = JOINTS
        .iter()
        .fold(name.replace('_', " "), |name, joint| joint.replace_all(&name, "$1 $2").into_owned());
    match spaced.split_whitespace().collect::<Vec<_>>().join(" ") {
        words if words.is_empty() => name.to_owned(),
        words => words.to_lowercase(),
    }
}

/// The action's name, description and the names of its parameters.
pub fn summary(action: &Action) -> String {
    let mut text = spoken(&action.name);
    if let Some(description) = &action.description {
        text = format!("{text}: {}", description.trim());
    }
    let schema = action.parameters.as_ref().map(AnyJson::parse);
    let properties = schema.as_ref().and_then(|schema| schema.get("properties")?.as_object());
    if let Some(properties) = properties.filter(|properties| !properties.is_empty()) {
        text = format!(
            "{text} ({})",
            properties.keys().map(|name| spoken(name)).collect::<Vec<_>>().join(", ")
        );
    }
    text
}

/// All that an action's sentence vector depends on: its summary and its examples. A `yes` stands
/// for its question.
pub fn action_texts((kind, description): (Kind, &str), action: &Action) -> Vec<String> {
    let own = match (kind, action.name.as_str()) {
        (Kind::Noul, "yes") => {
            format!("{description} {}", action.description.as_deref().unwrap_or_default())
        }
        _ => summary(action),
    };
    std::iter::once(own).chain(action.examples.iter().cloned()).collect()
}

/// How the aligned action encoder is shown an action.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
pub enum Descriptions {
    /// A line of words
    Natural,
    /// The JSON of an MCP tool
    Mcp,
}

impl Descriptions {
    pub fn of(self, action: &Action) -> String {
        if self == Self::Natural { summary(action) } else { mcp_tool(action).to_string() }
    }
}

fn mcp_tool(action: &Action) -> Value {
    let mut tool = json!({"name": action.name});
    if let Some(description) = &action.description {
        tool["description"] = json!(description);
    }
    if let Some(parameters) = &action.parameters {
        tool["inputSchema"] = parameters.parse();
    }
    tool
}

/// The tool for which arguments are written. A thousand allowed values would take the model minutes
/// to read, and the mask holds it to them anyway.
pub(crate) fn tool_to_call(action: &Action) -> String {
    let mut tool = mcp_tool(action);
    shorten_enums(&mut tool);
    tool.to_string()
}

fn shorten_enums(schema: &mut Value) {
    match schema {
        Value::Array(schemas) => schemas.iter_mut().for_each(shorten_enums),
        Value::Object(schema) => {
            if let Some(Value::Array(values)) = schema.get("enum")
                && values.len() > LONGEST_ENUM
            {
                let examples = json!(values[..ENUM_EXAMPLES]);
                schema.shift_remove("enum");
                schema.entry("examples").or_insert(examples);
            }
            schema.values_mut().for_each(shorten_enums);
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_long_enum_is_shortened() {
        let [short, long, shown] = [50, 51, 8].map(|count| Vec::from_iter(0..count));
        let mut schema = json!({"anyOf": [{"enum": short}, {"items": {"enum": long}}]});
        shorten_enums(&mut schema);
        assert_eq!(schema, json!({"anyOf": [{"enum": short}, {"items": {"examples": shown}}]}));
    }

    #[test]
    fn names_become_words() {
        for (name, words) in [
            ("getCardPIN", "get card pin"),
            ("PDFReader", "pdf reader"),
            ("CANCEL_ORDER", "cancel order"),
            ("files.read-text", "files read text"),
            ("C++", "c++"),
            ("1.5", "1.5"),
            ("Überweisung", "überweisung"),
            ("_", "_"),
        ] {
            assert_eq!(spoken(name), words);
        }
    }
}
