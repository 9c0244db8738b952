//! `dyad eval`: scores a labelled file against a running server.

mod report;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result};
use dyad_domain::{Decision, EnvironmentName};
use dyad_files::{Example, ExampleFile, ExampleOptions, Source};
use futures::{StreamExt, TryStreamExt};
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use reqwest::Method;
use serde_json::json;

use self::report::{Outcome, Report};
use crate::client::{Client, ClientOptions, InputFile};
use crate::output::progress_bar;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The environment to ask
    environment: EnvironmentName,
    /// Labelled states, as for `dyad import examples`. A row may have a list of `candidates`
    file: PathBuf,
    #[arg(long, default_value = "auto", value_parser = ["auto", "fast", "standard", "think"])]
    effort: String,
    /// Score a random sample of this many rows
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    sample: Option<u32>,
    /// The seed of the sample
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Requests in flight at once
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    concurrency: u16,
    #[command(flatten, next_help_heading = "File")]
    columns: ExampleOptions,
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    client: ClientOptions,
}

pub(crate) async fn run(options: Options) -> Result<()> {
    let input = InputFile::read(&options.file, options.source)?;
    let client = options.client.connect()?;
    let environment = client.await_ready(&options.environment).await?;
    let definition = Some(&*environment.definition);
    let file =
        ExampleFile::read(&input.bytes, &input.source, &options.columns, definition, usize::MAX);
    if let Some(mut problem) = file.problem {
        problem.field.take_if(|field| field == "add_actions");
        return Err(input.refuse(problem));
    }
    let mut rows = file.examples;
    if let Some(problem) = rows.iter().find_map(|row| row.candidates.clone()?.err()) {
        return Err(input.refuse(problem));
    }
    if let Some(sample) = options.sample {
        rows.shuffle(&mut StdRng::seed_from_u64(options.seed));
        rows.truncate(sample as usize);
    }

    let path = format!("environments/{}/decisions", options.environment);
    let bar = progress_bar(rows.len(), "deciding")?;
    let began = Instant::now();
    let outcomes: Vec<_> = futures::stream::iter(&rows)
        .map(async |row| decide(&client, &path, row, &options.effort).await.context(row.place))
        .buffer_unordered(options.concurrency.into())
        .inspect(|_| bar.inc(1))
        .try_collect()
        .await?;
    bar.finish_and_clear();
    let report = Report::new(&outcomes, began.elapsed());
    client.report(&report, &report)
}

async fn decide(client: &Client, path: &str, row: &Example, effort: &str) -> Result<Outcome> {
    let body = json!({
        "state": row.state, "allowed": row.candidates.clone().transpose()?, "effort": effort, "top_k": 1, "source": "eval",
    });
    let (response, began) = client.send(client.request(Method::POST, path).json(&body)).await?;
    let decision: Decision = response.json().await?;
    Ok(Outcome::new(row.action.as_deref(), &decision, began.elapsed()))
}
