//! `dyad backup` and `dyad restore`.

mod archive;
mod create;
mod restore;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
pub(crate) use create::run as create;
use dyad_datastores::run_program;
use dyad_store::DatabaseOptions;
use reqwest::Url;
pub(crate) use restore::run as restore;
use secrecy::ExposeSecret;
use tokio::process::Command;

use crate::stores::StoreOptions;

const DUMP: &str = "postgres.dump";
const BLOBS: &str = "blobs/";
const CREDENTIALS: &str = "credentials.json";

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The backup, such as dyad.zip
    archive: PathBuf,
    #[command(flatten)]
    stores: StoreOptions,
}

impl Options {
    /// Otherwise a forgotten variable would leave every adapter behind without a word.
    fn check_blobs_are_named(&self) -> Result<()> {
        let StoreOptions { data, database_url, blob_url, .. } = &self.stores;
        ensure!(
            database_url.is_none() || blob_url.is_some(),
            "with --database-url, also give --blob-url: for `dyad up` that is {}",
            data.blobs_path().display()
        );
        Ok(())
    }
}

/// Runs `pg_dump` or `pg_restore` on the database.
async fn run_on(
    database: &DatabaseOptions,
    program: &str,
    prepare: impl FnOnce(&mut Command),
) -> Result<()> {
    let url = Url::parse(database.database_url.expose_secret());
    let mut url = url.context("the Postgres URL is not valid")?;
    // Anyone on the machine can read a command's arguments.
    let (secret, rest): (Vec<_>, Vec<_>) =
        url.query().unwrap_or_default().split('&').partition(|pair| pair.starts_with("password="));
    let password = secret.last().map(|pair| &pair["password=".len()..]).or(url.password());
    let password =
        password.map(|text| percent_encoding::percent_decode_str(text).decode_utf8_lossy());
    let (password, rest) = (password.map(String::from), rest.join("&"));
    url.set_query(Some(&*rest).filter(|rest| !rest.is_empty()));
    url.set_password(None).ok();
    let connect = |command: &mut Command| {
        command.args(["--no-password", "--no-owner", "--no-tablespaces", "--dbname", url.as_str()]);
        prepare(command.envs(password.map(|password| ("PGPASSWORD", password))));
    };
    run_program(program, connect).await.map(drop)
}
