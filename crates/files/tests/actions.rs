use dyad_domain::{Definition, Result};
use dyad_files::export::{self, DefinitionFormat};
use dyad_files::{ActionFile, ActionOptions, Mode, Source, rehearse};
use serde_json::{Value, json};

use crate::{assert_says, teams};

pub fn import(
    file: impl AsRef<[u8]>,
    current: Option<&Definition>,
    mode: Mode,
) -> Result<Definition> {
    let mut file = ActionFile::read(file.as_ref(), &Source::default(), &ActionOptions::default());
    file.problem.take().map_or(Ok(()), Err)?;
    rehearse(&file.apply_to(current, mode)?, current)
}

/// The definition without its ids.
pub fn written(definition: &Definition) -> Value {
    serde_json::from_slice(&export::definition(definition, DefinitionFormat::Json).unwrap())
        .unwrap()
}

fn actions(file: &str) -> Value {
    written(&import(file, None, Mode::Merge).unwrap())["actions"].take()
}

#[test]
fn tools_read_the_same_in_every_shape() {
    let schema = json!({"type": "object", "properties": {"city": {"type": "string"}}});
    let function = json!({"name": "weather", "description": "Forecast", "parameters": schema});
    let chat = json!({"type": "function", "function": function});
    let mcp =
        json!({"name": "weather", "title": "W", "description": "Forecast", "inputSchema": schema});
    let response = json!({"jsonrpc": "2.0", "id": 1, "result": {"tools": [mcp]}});
    let flat = json!({"type": "function", "name": "weather", "description": "Forecast", "parameters": schema, "strict": true});
    let route = json!({"name": "weather", "description": "Forecast", "utterances": [], "function_schemas": [chat]});
    for file in [
        json!({"tools": [mcp]}).to_string(),
        format!("{response:#}"),
        format!("event: message\ndata: {response}\n\n"),
        json!([chat]).to_string(),
        json!({"model": "any", "tools": [flat]}).to_string(),
        json!({"functions": [function]}).to_string(),
        json!({"encoder_type": "openai", "routes": [route]}).to_string(),
        format!("Tool;Description;Input schema\nweather;Forecast;{schema}"),
    ] {
        assert_eq!(actions(&file), json!([function]), "{file}");
    }
    let others = json!([
        {"type": "web_search"},
        {"type": "custom", "custom": {"name": "shell"}},
        {"type": "namespace", "name": "crm", "tools": [{"type": "function", "name": "find"}]},
    ]);
    let names = ["web_search", "shell", "crm.find"].map(|name| json!({"name": name}));
    assert_eq!(actions(&others.to_string()), json!(names));
}

#[test]
fn examples_come_as_lists_lines_columns_or_rows() {
    for file in [
        "encoder_name: x\nroutes:\n- name: no\n  utterances: [one, two]\n  llm: null\n",
        "actions:\n  no:\n    examples:\n    - one\n    - two\n",
        "name,examples\nno,\"one\ntwo\"",
        "Name,Example 1,Example 2\nno,one,two",
        "intent,utterance\nno,one\nno,two",
    ] {
        assert_eq!(actions(file), json!([{"name": "no", "examples": ["one", "two"]}]), "{file}");
    }
}

#[test]
fn merging_keeps_what_the_file_leaves_out() {
    let mut current = teams();
    current.exploration = 0.1;
    let file = "name,example\nBilling,Refund me\nlegal,";
    let merged = import(file, Some(&current), Mode::Merge).unwrap();
    let billing = json!({"name": "billing", "description": "Money", "examples": ["Refund me"]});
    assert_eq!(
        written(&merged)["actions"],
        json!([billing, {"name": "tech_support"}, {"name": "legal"}])
    );

    let replaced = import(file, Some(&current), Mode::Replace).unwrap();
    let billing = json!({"name": "Billing", "examples": ["Refund me"]});
    assert_eq!(written(&replaced)["actions"], json!([billing, {"name": "legal"}]));
    for edited in [merged, replaced] {
        assert_eq!((edited.actions[0].id, edited.exploration), (current.actions[0].id, 0.1));
    }
    let settings = "abstain: false\nactions: [legal]";
    let exploration = |mode| import(settings, Some(&current), mode).unwrap().exploration;
    assert_eq!([Mode::Merge, Mode::Replace].map(exploration), [0.1, 0.0]);
}

#[test]
fn a_fault_is_named_with_its_line() {
    let doubling = (1..40).map(|n| format!("k{n}: &k{n} [*k{0}, *k{0}]\n", n - 1));
    let doubling = format!("---\nk0: &k0 x\n{}", String::from_iter(doubling));
    let repeated = format!("---\na: &a {}\nb: [{}]", "x".repeat(1 << 20), "*a,".repeat(100));
    for (file, words) in [
        ("name,description\na,x\nb,y\na,z", "row 4: `a` is also the name in row 2"),
        ("name,parameters\na,\nb,{oops", "row 3: `parameters` must be a JSON Schema"),
        ("actions:\n- name: a\n\n- name: \"b\\tc\"", "line 4: `name` has a control character"),
        ("actions:\n- name: a\n  descripton: x", "line 2: `descripton` is not known"),
        ("explore: 0.1\nactions:\n- a", "unknown field `explore`"),
        ("description:\u{a0}x\nactions:\n- a", "Line 1 has a no-break space"),
        ("name: support\nteams:\n- name: a", "if `teams` lists the actions"),
        (r#"{"tools": [{"name": "a"}], "nextCursor": "2"}"#, "one page of a longer list"),
        (r#"{"jsonrpc": "2.0", "error": {"code": -32601}}"#, "this is an error"),
        (&doubling, "aliases expanded"),
        (&repeated, "aliases expanded"),
    ] {
        assert_says(import(file, None, Mode::Replace).err(), words);
    }
}
