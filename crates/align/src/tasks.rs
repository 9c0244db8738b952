//! The labelled tasks that alignment learns from.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use dyad_domain::{ActionSpec, Definition, DefinitionSpec, Digest, Kind, State};
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// One task in this many is kept for validation, with all its actions.
const VALIDATION: u64 = 5;
/// Of a public set, which would otherwise outweigh all the small tasks.
const ROWS_FOR_EACH_ACTION: usize = 10;

pub(crate) struct Task {
    pub(crate) definition: Definition,
    /// Each state's text, and its action's position.
    pub(crate) rows: Vec<(String, usize)>,
    pub(crate) validates: bool,
}

#[derive(Deserialize)]
struct Written {
    name: String,
    #[serde(rename = "type")]
    kind: Kind,
    description: String,
    #[serde(default)]
    actions: Vec<ActionSpec>,
    rows: Vec<(State, String)>,
}

#[derive(Deserialize)]
struct PublicRow {
    state: State,
    action: Option<String>,
}

impl Written {
    fn check(self, validates: bool) -> Result<Task> {
        let Self { name, kind, description, actions, rows } = self;
        let check = || {
            let (kind, description) = (Some(kind), Some(description));
            let spec = DefinitionSpec { description, kind, actions, ..Default::default() };
            let definition = spec.resolve(None, &[])?;
            ensure!(!rows.is_empty(), "it has no rows");
            let rows = rows.iter().map(|(state, label)| {
                let position = definition.actions.iter().position(|action| action.name == *label);
                Ok((
                    state.text("state")?,
                    position.with_context(|| format!("it has no action `{label}`"))?,
                ))
            });
            Ok(Task { rows: rows.collect::<Result<_>>()?, definition, validates })
        };
        check().with_context(|| format!("cannot use the task `{name}`"))
    }
}

/// Every value in a file of JSON, or of JSON Lines.
fn values<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let read = || {
        let text = fs::read_to_string(path)?;
        let values =
            serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}')).into_iter();
        anyhow::Ok(values.collect::<Result<_, _>>()?)
    };
    read().with_context(|| format!("cannot use {}", path.display()))
}

/// A file with a task on each line.
pub(crate) fn written(path: &Path) -> Result<Vec<Task>> {
    let tasks = values::<Written>(path)?.into_iter().map(|task| {
        let validates = Digest::of(&task.name).number().is_multiple_of(VALIDATION);
        task.check(validates)
    });
    tasks.collect()
}

/// A folder with `actions.json` and `train.jsonl`.
pub(crate) fn public(folder: &Path) -> Result<Task> {
    let actions: Vec<ActionSpec> = values::<Vec<_>>(&folder.join("actions.json"))?.concat();
    let rows = values::<PublicRow>(&folder.join("train.jsonl"))?.into_iter();
    let rows = rows.filter_map(|row| Some((row.state, row.action?)));
    let rows = rows.take(ROWS_FOR_EACH_ACTION * actions.len()).collect();
    let (name, description) = (folder.display().to_string(), String::new());
    Written { name, kind: Kind::Choice, description, actions, rows }.check(false)
}
