//! `dyad import`: sends a file of examples or of actions.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use dyad_domain::limits::IMPORT_BODY_BYTES;
use dyad_domain::{Environment, EnvironmentName};
use dyad_files::{ActionOptions, ExampleOptions, Source};
use reqwest::Method;
use serde::Serialize;
use serde_json::Value;

use super::preview::Preview;
use crate::client::{Client, ClientOptions, InputFile, Refusal};

#[derive(clap::Subcommand)]
pub(crate) enum Options {
    /// Labelled states, from CSV, xlsx, JSON Lines or JSON
    Examples {
        #[command(flatten)]
        columns: ExampleOptions,
        /// Labels that are not yet actions become actions, and a new environment is created
        #[arg(long)]
        add_actions: bool,
        #[command(flatten)]
        upload: Upload,
    },
    /// Actions, from CSV, xlsx, JSON or YAML: a list, MCP or OpenAI tools, or semantic-router routes
    Actions {
        #[command(flatten)]
        columns: ActionOptions,
        #[command(flatten)]
        upload: Upload,
    },
}

#[derive(clap::Args)]
pub(crate) struct Upload {
    environment: EnvironmentName,
    /// `-` is standard input
    file: PathBuf,
    /// Show how the file would be read, and store nothing
    #[arg(long)]
    preview: bool,
    #[command(flatten)]
    source: Source,
    #[command(flatten)]
    client: ClientOptions,
}

pub(crate) async fn run(options: Options) -> Result<()> {
    match options {
        Options::Examples { columns, add_actions, upload } => {
            let describe = |count: &Value| match count["skipped"].as_u64() {
                Some(skipped @ 1..) => Ok(format!(
                    "Imported {} examples, and skipped {skipped} without a label.",
                    count["imported"]
                )),
                _ => Ok(format!("Imported {} examples.", count["imported"])),
            };
            upload.send("examples", ExampleOptions { add_actions, ..columns }, describe).await
        }
        Options::Actions { columns, upload } => {
            let describe = |answer: &Value| {
                let Environment { summary, definition } = serde_json::from_value(answer.clone())?;
                let (name, count) = (summary.name, definition.actions.len());
                Ok(format!("`{name}` has {count} actions, at version {}.", summary.version))
            };
            upload.send("actions", columns, describe).await
        }
    }
}

impl Upload {
    async fn send(
        self,
        kind: &str,
        columns: impl Serialize,
        describe: impl Fn(&Value) -> Result<String>,
    ) -> Result<()> {
        let (input, client) = (InputFile::read(&self.file, self.source)?, self.client.connect()?);
        // The server would close the connection before its refusal could be read.
        anyhow::ensure!(
            input.bytes.len() <= IMPORT_BODY_BYTES,
            "{} is over {} MiB; split it",
            input.name,
            IMPORT_BODY_BYTES >> 20
        );
        let query =
            [serde_html_form::to_string(&input.source)?, serde_html_form::to_string(columns)?]
                .join("&");
        let name = self.environment;
        if self.preview {
            return preview(&client, &input, &format!("kind={kind}&environment={name}&{query}"))
                .await;
        }
        let request = client.post_once(&format!("environments/{name}/{kind}?{query}"));
        let answer = client.call(request.body(input.bytes.clone())).await;
        let answer = answer.map_err(|error| match error.downcast() {
            Ok(Refusal(problem)) if problem.status != 401 => input.refuse(problem.into()),
            Ok(refusal) => anyhow!(refusal),
            Err(error) => error,
        })?;
        client.report(&answer, describe(&answer)?)
    }
}

/// Fails if the import would, so that a script can check a file with it.
async fn preview(client: &Client, input: &InputFile, query: &str) -> Result<()> {
    let request = client.request(Method::POST, &format!("imports/preview?{query}"));
    let answer: Value = client.call(request.body(input.bytes.clone())).await?;
    let preview: Preview = serde_json::from_value(answer.clone())?;
    client.report(&answer, &preview)?;
    preview.problem.map_or(Ok(()), |problem| Err(input.refuse(problem.into())))
}
