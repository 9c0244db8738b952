//! `dyad apply`: makes an environment what a file says.

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use dyad_domain::{Definition, DefinitionSpec, Environment, EnvironmentName, ErrorKind};
use dyad_files::{ActionFile, ActionOptions, Source, rehearse};
use reqwest::Method;
use reqwest::header::{IF_MATCH, IF_NONE_MATCH};
use serde_json::{Value, json};

use crate::client::{Client, ClientOptions, InputFile, Refusal};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The whole definition, in JSON or YAML, or `-` for standard input
    file: PathBuf,
    /// The default is the definition's `name`, or else the file's
    #[arg(long, short)]
    environment: Option<EnvironmentName>,
    /// Check the file and say what would change, without changing it
    #[arg(long)]
    dry_run: bool,
    /// Return without waiting until the new version decides
    #[arg(long)]
    no_wait: bool,
    #[command(flatten)]
    client: ClientOptions,
}

pub(crate) async fn run(options: Options) -> Result<()> {
    let input = InputFile::read(&options.file, Source::default())?;
    let mut file = ActionFile::read(&input.bytes, &input.source, &ActionOptions::default());
    file.problem.take().map_or(Ok(()), |problem| Err(anyhow!("{}: {problem}", input.name)))?;
    let stem = options.file.file_stem().unwrap_or_default().to_string_lossy();
    let name =
        options.environment.map_or_else(|| file.name.as_deref().unwrap_or(&stem).parse(), Ok);
    let name = name.map_err(|why| anyhow!("give --environment: {why}"))?;

    let client = options.client.connect()?;
    let current = find(&client, &name).await?;
    let before = current.as_ref().map(|current| &*current.definition);
    let version_before = current.as_ref().map(|current| current.summary.version);
    let spec = file.definition(before).map_err(|why| anyhow!("{}: {why}", input.name))?;
    let (after, version) = if options.dry_run {
        (rehearse(&spec, before)?.into(), version_before)
    } else {
        // So that what is reported is what this request changed.
        let (header, tag) = version_before
            .map_or((IF_NONE_MATCH, "*".into()), |version| (IF_MATCH, format!("\"{version}\"")));
        let request = client.request(Method::PUT, &format!("environments/{name}"));
        let saved: Environment = client.call(request.header(header, tag).json(&spec)).await?;
        if !options.no_wait {
            client.await_ready(&name).await?;
        }
        (saved.definition, Some(saved.summary.version))
    };

    let (changed, changes) = (before != Some(&*after), changes(before, &after)?);
    let number = version.unwrap_or_default();
    let headline = match (changed, options.dry_run, before.is_some()) {
        (false, ..) => format!("`{name}` is unchanged, at version {number}."),
        (true, true, false) => format!("`{name}` would be created."),
        (true, true, true) => format!("`{name}` would change."),
        (true, false, false) => format!("Created `{name}`."),
        (true, false, true) => format!("Changed `{name}`. It is now at version {number}."),
    };
    let result = json!({
        "environment": name, "changed": changed, "dry_run": options.dry_run, "version": version,
        "changes": changes,
    });
    client.report(&result, [vec![headline], changes].concat().join("\n  "))
}

async fn find(client: &Client, name: &EnvironmentName) -> Result<Option<Environment>> {
    match client.get(&format!("environments/{name}")).await {
        Err(error)
            if error.downcast_ref().is_some_and(|Refusal(why)| why.code == ErrorKind::NotFound) =>
        {
            Ok(None)
        }
        found => found.map(Some),
    }
}

/// A line for each setting and each action that differs.
fn changes(before: Option<&Definition>, after: &Definition) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    if let Some(before) = before {
        let [old, new] = [before, after].map(|d| serde_json::to_value(DefinitionSpec::rules_of(d)));
        let (old, new): (Value, Value) = (old?, new?);
        let settings =
            new.as_object().into_iter().flatten().filter(|(key, value)| old[key] != **value);
        lines.extend(settings.map(|(key, value)| format!("set {key} to {value}")));
    }
    let actions = before.map_or(&[][..], |before| &before.actions);
    let mut left: HashMap<_, _> = actions.iter().map(|action| (action.id, action)).collect();
    lines.extend(after.actions.iter().filter_map(|action| match left.remove(&action.id) {
        None => Some(format!("add {}", action.name)),
        Some(old) if old.name != action.name => {
            Some(format!("rename {} to {}", old.name, action.name))
        }
        Some(old) => (old != action).then(|| format!("edit {}", action.name)),
    }));
    let removed = actions.iter().filter(|action| left.contains_key(&action.id));
    lines.extend(removed.map(|action| format!("remove {}", action.name)));
    if lines.is_empty() && before != Some(after) {
        lines.push("reorder the actions".into());
    }
    Ok(lines)
}
