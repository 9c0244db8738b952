//! A tool's arguments: the schema that they are written under, and what comes of the writing.

use anyhow::Context;
use dyad_domain::{Action, AnyJson};
use serde_json::{Map, Value, json};

use super::{Ending, Generation, Rule, Vocabulary};

/// Beside any of these, `properties` need not list all that belongs in an object.
const OPENING: [&str; 7] = [
    "additionalProperties",
    "patternProperties",
    "minProperties",
    "allOf",
    "anyOf",
    "oneOf",
    "$ref",
];

/// Those that llguidance knows.
const FORMATS: [&str; 10] =
    ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid", "uri"];

impl Vocabulary {
    /// Both of these fail with a reason for the tenant.
    pub fn arguments_rule(&self, action: &Action) -> Result<Rule, String> {
        let mut parameters = action.parameters.as_ref().map_or(Map::new().into(), AnyJson::parse);
        if let Some(schema) = parameters.as_object_mut() {
            schema.entry("type").or_insert("object".into());
            if !OPENING.iter().any(|keyword| schema.contains_key(*keyword)) {
                schema.entry("properties").or_insert(Map::new().into());
            }
        }
        close(&mut parameters);
        // Under these two, closing a part could change what the whole allows.
        let text = parameters.to_string();
        if !text.contains(r#""allOf""#) && !text.contains(r#""oneOf""#) {
            for keyword in ["$defs", "definitions"] {
                let shared = parameters.get_mut(keyword).and_then(Value::as_object_mut);
                shared.into_iter().flat_map(Map::values_mut).for_each(close);
            }
        }
        drop_remarks(&mut parameters);
        let constraint = self.constraint(parameters).context("`parameters` cannot be enforced");
        constraint.map(|own| Rule::Schema(own.into())).map_err(|why| format!("{why:#.500}"))
    }

    pub fn arguments(&self, generation: &Generation) -> Result<String, String> {
        match generation.ending() {
            Some(Ending::Complete) => Ok(self.text(generation.written())),
            Some(Ending::Failed(why)) => {
                Err(format!("`parameters` cannot be followed: {why:.500}"))
            }
            _ => Err(format!(
                "They were unfinished after {} tokens. Raise `argument_tokens`.",
                generation.written().len()
            )),
        }
    }
}

/// JSON Schema allows properties that it does not list, and a model would make some up. What is
/// valid without them is valid with them allowed.
fn close(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    let required = schema.get("required").and_then(Value::as_array);
    let lists_all = schema.get("properties").and_then(Value::as_object).is_some_and(|listed| {
        let mut names = required.into_iter().flatten().filter_map(Value::as_str);
        names.all(|name| listed.contains_key(name))
    });
    if OPENING.iter().any(|keyword| schema.contains_key(*keyword))
        && !schema.contains_key("additionalProperties")
    {
        return;
    }
    if lists_all {
        schema.entry("additionalProperties").or_insert(false.into());
    }
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("properties", Value::Object(listed)) => listed.values_mut().for_each(close),
            ("items", item) => close(item),
            _ => {}
        }
    }
}

/// Removes what rules nothing out, and llguidance would refuse.
fn drop_remarks(schema: &mut Value) {
    let is_remark = |keyword: &str, value: &Value| match keyword {
        "format" => value.as_str().is_some_and(|name| !FORMATS.contains(&name)),
        "uniqueItems" => *value == false,
        "propertyNames" => *value == json!({"type": "string"}),
        _ => false,
    };
    match schema {
        Value::Array(schemas) => schemas.iter_mut().for_each(drop_remarks),
        Value::Object(schema) => {
            schema.retain(|keyword, value| !is_remark(keyword, value));
            for (keyword, value) in schema {
                match (keyword.as_str(), value) {
                    ("const" | "enum", _) => {}
                    ("properties" | "$defs" | "definitions", Value::Object(named)) => {
                        named.values_mut().for_each(drop_remarks)
                    }
                    (_, inner) => drop_remarks(inner),
                }
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn remarks_go_and_properties_of_the_same_names_stay() {
        let kept = json!({"propertyNames": {"type": "string"}, "day": {"format": "date"}, "one": {"const": {"format": "x"}}});
        let mut schema = json!({"anyOf": [{"format": "int32", "uniqueItems": false, "propertyNames": {"type": "string"}, "properties": kept}]});
        drop_remarks(&mut schema);
        assert_eq!(schema, json!({"anyOf": [{"properties": kept}]}));
    }

    #[test]
    fn only_objects_that_list_all_their_properties_are_closed() {
        let open = json!({
            "free": {"type": "object"},
            "unlisted": {"properties": {}, "required": ["a"]},
            "joined": {"properties": {}, "allOf": [{"required": ["a"]}]},
            "asked": {"properties": {}, "additionalProperties": true},
        });
        let mut schema = json!({"items": {"properties": open}});
        close(&mut schema);
        assert_eq!(schema, json!({"items": {"properties": open, "additionalProperties": false}}));
    }
}
