//! `dyad promote` and `dyad rollback`: change what decides.

use anyhow::{Context, Result};
use dyad_domain::{EnvironmentName, EnvironmentSummary};
use reqwest::RequestBuilder;
use serde_json::{Value, json};

use crate::client::{Client, ClientOptions};

#[derive(clap::Args)]
pub(crate) struct PromoteOptions {
    environment: EnvironmentName,
    /// An adapter's id, or `none` for the untrained model. The default is the newest adapter
    adapter: Option<String>,
    #[command(flatten)]
    client: ClientOptions,
}

#[derive(clap::Args)]
pub(crate) struct RollbackOptions {
    environment: EnvironmentName,
    #[command(flatten)]
    client: ClientOptions,
}

pub(crate) async fn promote(options: PromoteOptions) -> Result<()> {
    let (client, name) = (options.client.connect()?, options.environment);
    let adapter = match options.adapter {
        Some(adapter) => json!(Some(adapter).filter(|adapter| adapter != "none")),
        None => {
            let page: Value = client.get(&format!("environments/{name}/adapters?limit=1")).await?;
            let newest = page.pointer("/adapters/0/id").cloned();
            newest.with_context(|| format!("`{name}` has no adapter; run `dyad train` first"))?
        }
    };
    let request = client.post_once(&format!("environments/{name}/promote"));
    change(&client, request.json(&json!({"adapter": adapter}))).await
}

pub(crate) async fn roll_back(options: RollbackOptions) -> Result<()> {
    let client = options.client.connect()?;
    change(&client, client.post_once(&format!("environments/{}/rollback", options.environment)))
        .await
}

async fn change(client: &Client, request: RequestBuilder) -> Result<()> {
    let environment: EnvironmentSummary = client.call(request).await?;
    let decider = environment.adapter.map_or("the untrained model".into(), |id| id.to_string());
    client.report(&environment, format!("`{}` now decides with {decider}.", environment.name))
}
