//! `dyad decide`: one state, or all of a file.

use std::path::PathBuf;

use anyhow::{Context, Result};
use dyad_domain::limits::{BATCH_STATES, BODY_BYTES};
use dyad_domain::{AnyJson, Decision, EnvironmentName, State, Writings};
use dyad_files::export::{Record, RowFormat, STATE_TYPE, state_cells};
use dyad_files::{Place, Source, read_states};
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::client::{Client, ClientOptions, InputFile, Refusal};
use crate::output::{print, progress_bar};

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
    #[arg(long, conflicts_with = "file")]
    arguments: bool,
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
    print(format.header::<Decided>()?)?;
    let (bar, mut rest) = (progress_bar(states.len(), "deciding")?, &states[..]);
    while let Some(batch) = next_batch(&mut rest, options.batch_size.into()) {
        let decided = decide_batch(&client, &path, &options.request, batch).await;
        let rows = format.rows(&decided.with_context(|| input.name.clone())?)?;
        bar.suspend(|| print(rows))?;
        bar.inc(batch.len() as u64);
    }
    Ok(())
}

fn describe(decision: &Decision, top_k: Option<usize>) -> String {
    let caveat = if decision.abstain { " (abstains: no action fits well)" } else { "" };
    let likeliest = decision.probabilities.iter().take(top_k.unwrap_or(LISTED_ACTIONS));
    let lines =
        likeliest.map(|(name, probability)| format!("\n  {:5.1}%  {name}", 100.0 * probability));
    let (effort, id) = (decision.effort.as_str(), decision.id);
    let Writings { reasoning, arguments, arguments_error } = &decision.writings;
    let written =
        [reasoning.as_deref(), arguments.as_ref().map(AnyJson::as_str), arguments_error.as_deref()];
    let lines = lines.chain(written.into_iter().flatten().map(|text| format!("\n{text}")));
    format!("{}{caveat}{}\n{id}, {effort}", decision.action, String::from_iter(lines))
}

/// As many states as fit in one request, and at least one.
fn next_batch<'a>(rest: &mut &'a [(Place, State)], most: usize) -> Option<&'a [(Place, State)]> {
    let mut bytes = 0;
    let fitting = rest.iter().take(most).take_while(|(_, state)| {
        bytes += state.0.as_str().len();
        bytes < BODY_BYTES / 2
    });
    rest.split_off(..fitting.count().max(1))
}

async fn decide_batch<'a>(
    client: &Client,
    path: &str,
    request: &Request,
    batch: &'a [(Place, State)],
) -> Result<Vec<Decided<'a>>> {
    #[derive(Deserialize)]
    struct Answer {
        decisions: Vec<Decision>,
    }

    let body = request.with("states", Vec::from_iter(batch.iter().map(|(_, state)| state)));
    let answer =
        client.call(client.request(Method::POST, &format!("{path}/batch")).json(&body)).await;
    let Answer { decisions } = answer.map_err(|error| {
        let field = error.downcast_ref().and_then(|Refusal(why)| why.field.as_deref());
        let index =
            field.and_then(|field| field.strip_prefix("states[")?.strip_suffix(']')?.parse().ok());
        match index.and_then(|index: usize| batch.get(index)) {
            Some((place, _)) => error.context(*place),
            None => error,
        }
    })?;
    Ok(batch
        .iter()
        .zip(decisions)
        .map(|((_, state), decision)| Decided { state, decision })
        .collect())
}

#[derive(Serialize)]
struct Decided<'a> {
    state: &'a State,
    #[serde(flatten)]
    decision: Decision,
}

impl Record for Decided<'_> {
    const COLUMNS: &'static [&'static str] =
        &["state", "action", "probability", "confidence", "abstain", "id", STATE_TYPE];

    fn cells(&self) -> Vec<Value> {
        let (Decision { id, action, probabilities, confidence, abstain, .. }, [state, state_type]) =
            (&self.decision, state_cells(self.state));
        let probability = probabilities.get(action);
        vec![
            state,
            json!(action),
            json!(probability),
            json!(confidence),
            json!(abstain),
            json!(id),
            state_type,
        ]
    }
}
