//! The MCP tools, and the request that each stands for.

use axum::http::Method;
use dyad_domain::{EnvironmentName, Error, Result};
use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use serde_json::{Value, json};

pub(super) struct ApiCall {
    pub(super) method: Method,
    pub(super) path: String,
    pub(super) body: String,
}

pub(super) fn all() -> Vec<Tool> {
    let text = |description| json!({"type": "string", "description": description});
    let state = text("The text to decide on");
    let effort = json!({"enum": ["auto", "fast", "standard", "think"], "type": "string"});
    let tools = json!({
        "type": "array",
        "description": "The tools to choose from, as MCP lists them",
        "items": {
            "type": "object",
            "properties": {"name": {"type": "string"}, "description": {"type": "string"}, "inputSchema": {"type": "object"}},
            "required": ["name"],
        },
    });
    let listing = json!({"cursor": text("The `next_cursor` of the page before")});
    let deciding = json!({
        "environment": text("The name of a set of actions"),
        "state": state,
        "allowed": {"type": "array", "items": {"type": "string"}, "description": "Choose only from these actions"},
        "effort": effort,
    });
    let selecting = json!({
        "state": state,
        "tools": tools,
        "environment": text("An environment whose actions are the tools, in place of `tools`"),
        "arguments": {"type": "boolean", "default": true, "description": "Also write the arguments"},
        "effort": effort,
    });
    let feedback = json!({
        "decision_id": text("The `id` of a decision"),
        "reward": {"type": "number", "description": "From 0 for a wrong action to 1 for the right one"},
        "correct_action": {"type": ["string", "null"], "description": "Null if none fits"},
    });
    let tool = |name: &'static str, description: &'static str, properties, required: &[&str]| {
        let schema =
            [("type", json!("object")), ("properties", properties), ("required", json!(required))];
        let hints =
            ToolAnnotations::new().read_only(name == "list_environments").destructive(false);
        Tool::new(
            name,
            description,
            JsonObject::from_iter(schema.map(|(key, own)| (key.into(), own))),
        )
        .with_annotations(hints.open_world(false))
    };
    vec![
        tool(
            "list_environments",
            "Lists the sets of actions that there are to decide in.",
            listing,
            &[],
        ),
        tool(
            "decide",
            "Chooses one of an environment's actions, with probabilities. `abstain` says that none fits.",
            deciding,
            &["environment", "state"],
        ),
        tool(
            "select_tool",
            "Chooses the tool for a request, and writes its arguments. Give `tools` or `environment`.",
            selecting,
            &["state"],
        ),
        tool(
            "give_feedback",
            "Says how a decision turned out, so that Dyad learns.",
            feedback,
            &["decision_id"],
        ),
    ]
}

/// `None` for an unknown tool. Arguments that are not named here go on as fields of the body, where
/// the API checks them.
pub(super) fn translate(tool: &str, arguments: JsonObject) -> Option<Result<ApiCall>> {
    Some(match tool {
        "list_environments" => list(&arguments),
        "decide" => decide(arguments),
        "select_tool" => select_tool(arguments),
        "give_feedback" => Ok(post("/v1/feedback".into(), arguments)),
        _ => return None,
    })
}

fn post(path: String, body: JsonObject) -> ApiCall {
    ApiCall { method: Method::POST, path, body: Value::Object(body).to_string() }
}

/// Such a name is safe in a URL.
fn name(arguments: &JsonObject, field: &str) -> Result<Option<EnvironmentName>> {
    serde_json::from_value(arguments.get(field).cloned().unwrap_or_default())
        .map_err(|why| Error::invalid(field, format!("`{field}` does not fit: {why}.")))
}

fn list(arguments: &JsonObject) -> Result<ApiCall> {
    let query = name(arguments, "cursor")?.map(|cursor| format!("?cursor={cursor}"));
    let path = format!("/v1/environments{}", query.unwrap_or_default());
    Ok(ApiCall { method: Method::GET, path, body: String::new() })
}

fn decide(mut arguments: JsonObject) -> Result<ApiCall> {
    let path = match name(&arguments, "environment")? {
        Some(environment) => format!("/v1/environments/{environment}/decisions"),
        None if arguments.contains_key("actions") => "/v1/decide".into(),
        None => {
            return Err(Error::invalid(
                "environment",
                "Name an `environment`, or give `select_tool` its `tools`.",
            ));
        }
    };
    arguments.retain(|field, _| field != "environment" && field != "stream");
    Ok(post(path, arguments))
}

fn select_tool(mut arguments: JsonObject) -> Result<ApiCall> {
    arguments.entry("arguments").or_insert(true.into());
    if let Some(tools) = arguments.remove("tools").filter(|tools| !tools.is_null()) {
        let tools =
            tools.as_array().ok_or_else(|| Error::invalid("tools", "`tools` must be a list."))?;
        let action = |tool: &Value| json!({"name": tool["name"], "description": tool["description"], "parameters": tool["inputSchema"]});
        arguments.insert("actions".into(), tools.iter().map(action).collect());
        if arguments.get("environment").is_none_or(Value::is_null) {
            arguments.entry("description").or_insert("Choose the tool for a request.".into());
        }
    }
    decide(arguments)
}
