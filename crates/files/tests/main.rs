//! Files as people and other programs write them.

#![expect(clippy::unwrap_used, reason = "helpers behave as tests do")]

mod actions;
mod examples;
mod round_trip;
mod workbooks;

use dyad_domain::{Definition, DefinitionSpec, Error};
use dyad_files::{ExampleFile, ExampleOptions, Source};
use serde_json::{Value, json};

fn define(spec: Value) -> Definition {
    serde_json::from_value::<DefinitionSpec>(spec).unwrap().resolve(None, &[]).unwrap()
}

fn teams() -> Definition {
    define(
        json!({"actions": [{"name": "billing", "description": "Money"}, {"name": "tech_support"}]}),
    )
}

/// Reads examples for the two teams. `query` has the import's parameters.
fn read_examples(file: impl AsRef<[u8]>, query: Value) -> ExampleFile {
    let source: Source = serde_json::from_value(query.clone()).unwrap();
    let options: ExampleOptions = serde_json::from_value(query).unwrap();
    ExampleFile::read(file.as_ref(), &source, &options, Some(&teams()), 1_000)
}

/// Each example as its state and its action.
#[track_caller]
fn pairs(file: ExampleFile) -> Value {
    assert!(file.problem.is_none(), "{:?}", file.problem);
    file.examples.iter().map(|example| json!([example.state, example.action])).collect()
}

#[track_caller]
fn assert_says(problem: Option<Error>, words: &str) {
    let detail = problem.map(|problem| problem.detail).unwrap_or_default();
    assert!(detail.contains(words), "no `{words}` in `{detail}`");
}
