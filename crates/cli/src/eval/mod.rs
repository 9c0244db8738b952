//! `dyad eval`: scores a labelled file against a running server.

mod report;
mod rows;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use dyad_domain::{Decision, Environment, Status};
use dyad_service::ProblemDocument;
use futures::{StreamExt, TryStreamExt};
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::header::RETRY_AFTER;
use reqwest::{RequestBuilder, Url};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::json;

use self::report::{Outcome, Report};
use self::rows::Row;
use crate::data_folder::DataFolder;

const RETRIES: usize = 60;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The environment to ask
    environment: String,
    /// JSON Lines with `state` and `action` (null: none fits), and optionally `candidates`
    file: PathBuf,
    #[arg(long, env = "DYAD_URL", default_value = "http://127.0.0.1:8080")]
    url: Url,
    /// A tenant's key. The default is the one in the data folder
    #[arg(long, env = "DYAD_API_KEY", hide_env_values = true)]
    api_key: Option<SecretString>,
    #[command(flatten)]
    data: DataFolder,
    #[arg(long, default_value = "auto", value_parser = ["auto", "fast", "standard"])]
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
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

struct Api {
    http: reqwest::Client,
    key: SecretString,
    /// The environment's own URL.
    url: String,
}

pub(crate) async fn run(options: Options) -> Result<()> {
    let mut rows = rows::read(&options.file, options.sample, options.seed)?;
    let key = match options.api_key {
        Some(key) => key,
        None => {
            options
                .data
                .credentials()
                .context("give --api-key, or the server's --data-dir")?
                .api_key
        }
    };
    let url = format!(
        "{}/v1/environments/{}",
        options.url.as_str().trim_end_matches('/'),
        options.environment
    );
    let api = Api { http: reqwest::Client::new(), key, url };
    let environment = api.await_ready().await?;
    rows::match_labels(&mut rows, &environment)?;

    let bar = progress_bar(rows.len(), "deciding")?;
    let began = Instant::now();
    let outcomes: Vec<_> = futures::stream::iter(&rows)
        .map(|row| api.decide(row, &options.effort))
        .buffer_unordered(options.concurrency.into())
        .inspect(|_| bar.inc(1))
        .try_collect()
        .await?;
    bar.finish_and_clear();
    let report = Report::new(&outcomes, began.elapsed());
    println!(
        "{}",
        if options.json { serde_json::to_string_pretty(&report)? } else { report.to_string() }
    );
    Ok(())
}

fn progress_bar(total: usize, what: &'static str) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len}, {eta} left")?;
    Ok(ProgressBar::new(total as u64).with_style(style).with_message(what))
}

impl Api {
    async fn await_ready(&self) -> Result<Environment> {
        let bar = progress_bar(0, "encoding actions")?;
        loop {
            let (environment, _): (Environment, _) = self.send(|| self.http.get(&self.url)).await?;
            if environment.summary.status == Status::Ready {
                bar.finish_and_clear();
                return Ok(environment);
            }
            bar.set_length(environment.summary.progress.total.into());
            bar.set_position(environment.summary.progress.done.into());
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    }

    async fn decide(&self, row: &Row, effort: &str) -> Result<Outcome> {
        let body = json!({
            "state": row.state, "allowed": row.candidates, "effort": effort, "top_k": 1, "source": "eval",
        });
        let sent =
            self.send(|| self.http.post(format!("{}/decisions", self.url)).json(&body)).await;
        let (decision, latency): (Decision, _) =
            sent.with_context(|| format!("line {}", row.line))?;
        Ok(Outcome::new(row.action.as_deref(), &decision, latency))
    }

    /// Tries again while the server asks for that. The time is that of the attempt that succeeded.
    async fn send<T: DeserializeOwned>(
        &self,
        request: impl Fn() -> RequestBuilder,
    ) -> Result<(T, Duration)> {
        let mut retries = 0;
        loop {
            let began = Instant::now();
            let response = request().bearer_auth(self.key.expose_secret()).send().await;
            let response =
                response.context("cannot reach the server; start `dyad up`, or give --url")?;
            let (status, wait) = (response.status(), response.headers().get(RETRY_AFTER));
            match wait.and_then(|wait| wait.to_str().ok()?.parse().ok()) {
                _ if status.is_success() => return Ok((response.json().await?, began.elapsed())),
                Some(seconds) if retries < RETRIES => {
                    tokio::time::sleep(Duration::from_secs(seconds)).await
                }
                _ => {
                    let detail =
                        response.json::<ProblemDocument>().await.map(|problem| problem.detail);
                    bail!("the server answered {status}. {}", detail.unwrap_or_default());
                }
            }
            retries += 1;
        }
    }
}
