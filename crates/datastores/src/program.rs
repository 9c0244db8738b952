//! The programs that come with Postgres and Redis.

use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use crate::child::locate;

/// Runs the program to its end as this user, and returns what it printed.
pub async fn run_program(program: &str, prepare: impl FnOnce(&mut Command)) -> Result<String> {
    let mut command = Command::new(locate(program));
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    prepare(&mut command);
    let missing = || format!("cannot run `{program}`; put it on PATH, or in $DYAD_TOOLS/bin");
    let output = command.spawn().with_context(missing)?.wait_with_output().await?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`{program}` failed: {}", complaint.trim());
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}
