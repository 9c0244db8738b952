//! `dyad decide`: one state, or all of a file.

mod file;

use std::path::PathBuf;

use anyhow::{Context, Result};
use dyad_domain::limits::BATCH_STATES;
use dyad_domain::{AnyJson, Decision, EnvironmentName, Writings};
use dyad_files::export::RowFormat;
use dyad_files::{Source, read_states};
use file::Batches;
use reqwest::Method;
use serde::Serialize;
use serde_json::{Value, json};

use crate::client::{ClientOptions, InputFile};

const LISTED_ACTIONS: usize = 5;

#[derive(clap::Args)]
pub(crate) struct Options {
    environment: EnvironmentName,
    /// The text to decide on
    #[arg(value_name = "STATE", required_unless_present = "file", conflicts_with = "file")]
    text: Option<String>,
    /// Read STATE as JSON
    #[arg(long, conflicts_with = "file")]
    json_state: bool,
    #[command(flatten)]
    request: Request,
    /// Decide on each row of a table, or each line of a `.txt` file. `-` is standard input
    #[arg(long, short, help_heading = "File")]
    file: Option<PathBuf>,
    /// The column of the states. Several make a JSON object
    #[arg(long, value_name = "COLUMN", conflicts_with = "text", help_heading = "File")]
    state: Vec<String>,
    /// Of the results. The default is `csv`
    #[arg(long, conflicts_with_all = ["text", "json"], help_heading = "File")]
    format: Option<RowFormat>,
    /// The states in one request
    #[arg(long, default_value_t = 32, value_parser = clap::value_parser!(u16).range(1..=BATCH_STATES as i64), help_heading = "File")]
    batch_size: u16,
    #[command(flatten, next_help_heading = "File")]
    layout: Source,
    #[command(flatten)]
    client: ClientOptions,
}

#[derive(clap::Args, Serialize)]
struct Request {
    /// An action to choose from. The default is all
    #[arg(long, value_name = "ACTION")]
    allowed: Option<Vec<String>>,
    #[arg(long, default_value = "auto", value_parser = ["auto", "fast", "standard", "think"])]
    effort: String,
    /// Also write the chosen action's arguments
    #[arg(long)]
    arguments: bool,
    /// Choose every action that is wanted
    #[arg(long)]
    several: bool,
    /// How many probabilities to list
    #[arg(long)]
    top_k: Option<usize>,
    /// Read only the beginning of a state that is too long
    #[arg(long)]
    truncate: bool,
    /// How the decisions are logged
    #[arg(long, default_value = "live", value_parser = ["live", "eval", "playground"])]
    source: String,
}

impl Request {
    fn with(&self, field: &str, states: impl Serialize) -> Value {
        let mut body = json!(self);
        body[field] = json!(states);
        body
    }
}

pub(crate) async fn run(options: Options) -> Result<()> {
    let client = options.client.connect()?;
    let path = format!("environments/{}/decisions", options.environment);
    let Some(file) = &options.file else {
        let text = options.text.unwrap_or_default();
        let state = if options.json_state {
            serde_json::from_str(&text).context("STATE is not JSON")?
        } else {
            json!(text)
        };
        let request =
            client.request(Method::POST, &path).json(&options.request.with("state", state));
        let decision: Decision = client.call(request).await?;
        return client.report(&decision, describe(&decision, options.request.top_k));
    };

    let input = InputFile::read(file, options.layout)?;
    let states = read_states(&input.bytes, &input.source, &options.state)
        .map_err(|why| input.refuse(why))?;
    let format = if client.json { RowFormat::Jsonl } else { options.format.unwrap_or_default() };
    client.await_ready(&options.environment).await?;
    let batches = Batches { client: &client, path: &path, request: &options.request };
    batches.decide(&states, options.batch_size.into(), format).await.context(input.name)
}

fn describe(decision: &Decision, top_k: Option<usize>) -> String {
    let caveat = if decision.abstain { " (abstains: no action fits well)" } else { "" };
    let likeliest = decision.chances.as_ref().unwrap_or(&decision.probabilities);
    let likeliest = likeliest.iter().take(top_k.unwrap_or(LISTED_ACTIONS));
    let lines =
        likeliest.map(|(name, probability)| format!("\n  {:5.1}%  {name}", 100.0 * probability));
    let (effort, id) = (decision.effort.as_str(), decision.id);
    let Writings { reasoning, arguments, arguments_error } = &decision.writings;
    let written =
        [reasoning.as_deref(), arguments.as_ref().map(AnyJson::as_str), arguments_error.as_deref()];
    let lines = lines.chain(written.into_iter().flatten().map(|text| format!("\n{text}")));
    let chosen = match decision.chosen.as_deref() {
        None => decision.action.clone(),
        Some([]) => "No action".into(),
        Some(all) => all.join(", "),
    };
    format!("{chosen}{caveat}{}\n{id}, {effort}", String::from_iter(lines))
}
