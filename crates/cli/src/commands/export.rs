//! `dyad export`: downloads a definition, examples or decisions.

use std::fs::{File, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use dyad_domain::EnvironmentName;
use reqwest::{Method, Response};
use serde_json::json;

use crate::client::ClientOptions;
use crate::output::print;

#[derive(clap::Args)]
pub(crate) struct Options {
    what: What,
    environment: EnvironmentName,
    /// The default follows --output, and is otherwise `json` for an environment and `csv` for the rest
    #[arg(long, value_parser = ["csv", "json", "jsonl", "yaml"])]
    format: Option<String>,
    /// Write to this file, which appears only once it is whole
    #[arg(long, short)]
    output: Option<PathBuf>,
    /// One of the log's filters, such as `feedback=wrong` or `from=2027-01-01T00:00:00Z`
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_filter)]
    filter: Vec<(String, String)>,
    #[command(flatten)]
    client: ClientOptions,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum What {
    /// Its definition, in JSON, YAML or CSV
    Environment,
    /// Imported examples and corrected decisions, in CSV or JSON Lines
    Examples,
    /// The log, in CSV or JSON Lines
    Decisions,
}

fn parse_filter(text: &str) -> Result<(String, String)> {
    let (name, value) = text.split_once('=').context("write it as NAME=VALUE")?;
    Ok((name.into(), value.into()))
}

pub(crate) async fn run(options: Options) -> Result<()> {
    let client = options.client.connect()?;
    let (route, json_format) = match options.what {
        What::Environment => ("export", "json"),
        What::Examples => ("examples/export", "jsonl"),
        What::Decisions => ("decisions/export", "jsonl"),
    };
    let extension = options.output.as_deref().and_then(Path::extension);
    let implied = match extension.map(|text| text.to_string_lossy().to_lowercase()).as_deref() {
        Some("csv") => Some("csv"),
        Some("yaml" | "yml") => Some("yaml"),
        Some("json" | "jsonl" | "ndjson") => Some(json_format),
        _ => client.json.then_some(json_format),
    };
    let request =
        client.request(Method::GET, &format!("environments/{}/{route}", options.environment));
    let request =
        request.query(&[("format", options.format.as_deref().or(implied))]).query(&options.filter);
    let (response, _) = client.send(request).await?;
    let Some(path) = &options.output else {
        return download(response, |chunk| print(chunk)).await.map(drop);
    };
    let bytes =
        save(response, path).await.with_context(|| format!("cannot write {}", path.display()))?;
    let file = path.to_string_lossy();
    client.report(&json!({"file": file, "bytes": bytes}), format!("Wrote {bytes} bytes to {file}."))
}

async fn save(response: Response, path: &Path) -> Result<usize> {
    // A device, a pipe or a link must not be replaced.
    if path.symlink_metadata().is_ok_and(|metadata| !metadata.is_file()) {
        let mut target = File::create(path)?;
        return download(response, |chunk| Ok(target.write_all(chunk)?)).await;
    }
    let folder = std::path::absolute(path)?.with_file_name("");
    let permissions =
        path.metadata().map_or(Permissions::from_mode(0o666), |old| old.permissions());
    let mut partial = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
    let bytes = download(response, |chunk| Ok(partial.write_all(chunk)?)).await?;
    partial.persist(path)?;
    Ok(bytes)
}

async fn download(
    mut response: Response,
    mut write: impl FnMut(&[u8]) -> Result<()>,
) -> Result<usize> {
    let mut bytes = 0;
    while let Some(chunk) = response.chunk().await.context("the export broke off before its end")? {
        write(&chunk)?;
        bytes += chunk.len();
    }
    Ok(bytes)
}
