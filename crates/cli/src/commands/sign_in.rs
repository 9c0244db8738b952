//! `dyad sign-in`: prints a one-time link to the dashboard.

use anyhow::Result;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use crate::client::ClientOptions;

#[derive(Deserialize)]
struct Link {
    path: String,
    expires_at: String,
}

pub(crate) async fn run(options: ClientOptions) -> Result<()> {
    let client = options.connect()?;
    let Link { path, expires_at } =
        client.call(client.request(Method::POST, "sign-in-links")).await?;
    let url = format!("{}{path}", client.url);
    client.report(&json!({"url": url, "expires_at": expires_at}), &url)
}
