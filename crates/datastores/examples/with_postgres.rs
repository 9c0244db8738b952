//! Runs a shell command with `DATABASE_URL` set to an empty, temporary Postgres.

use anyhow::{Context, Result, ensure};

#[tokio::main]
async fn main() -> Result<()> {
    let script = std::env::args().nth(1).context("give a shell command")?;
    let folder = tempfile::tempdir()?;
    let postgres = dyad_datastores::start_postgres(&folder.path().join("postgres")).await?;
    let mut shell = tokio::process::Command::new("sh");
    let status = shell.args(["-ec", &script]).env("DATABASE_URL", &postgres.url).status().await;
    postgres.stop().await;
    ensure!(status?.success(), "the command failed");
    Ok(())
}
