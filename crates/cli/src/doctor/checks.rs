use std::error::Error;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::CommandFactory;
use clap::error::{ContextKind, ErrorKind};
use dyad_datastores::run_program;
use dyad_model::SelfCheck;
use dyad_scoring::ModelOptions;
use dyad_store::{CacheOptions, DatabaseOptions, Inspector};
use indicatif::HumanBytes;

use crate::Arguments;
use crate::stores::StoreOptions;

/// Postgres keeps up to this much of its write-ahead log.
const LEAST_FREE_BYTES: u64 = 1 << 30;

/// `None` if the data folder has none yet.
type Database<'a> = Option<&'a Result<DatabaseOptions>>;

/// The names were checked before this ran. This checks the values, for every service.
pub(super) fn settings() -> Result<String> {
    for service in ["up", "gateway", "registry", "scoring", "finetune"] {
        if let Err(error) = Arguments::command().try_get_matches_from(["dyad", service])
            && error.kind() != ErrorKind::MissingRequiredArgument
        {
            // clap's own report quotes the value, which may be a secret.
            let option = error.get(ContextKind::InvalidArg).map(ToString::to_string);
            let why = error.source().map_or_else(|| error.kind().to_string(), ToString::to_string);
            bail!("{}: {why}; see `dyad {service} --help`", option.unwrap_or_default());
        }
    }
    Ok("every name and value is valid".into())
}

pub(super) async fn postgres(database: Database<'_>) -> Result<String> {
    match database {
        Some(_) => inspect(database, async |it| it.check_server().await).await,
        None => version_of("postgres").await,
    }
}

pub(super) async fn inspect(
    database: Database<'_>,
    check: impl AsyncFnOnce(&mut Inspector) -> Result<String>,
) -> Result<String> {
    match database {
        Some(Ok(database)) => check(&mut database.inspect().await?).await,
        Some(Err(error)) => Err(anyhow!("{error:#}")),
        None => Ok("`dyad up` will create it".into()),
    }
}

pub(super) async fn redis(stores: &StoreOptions) -> Result<String> {
    let Some(redis_url) = stores.redis_url.clone() else { return version_of("redis-server").await };
    let cache = CacheOptions { redis_url }.open()?;
    let advice = "check that it runs, is version 6.2 or later, and DYAD_REDIS_URL";
    cache.try_out().await.context(advice).map(|()| "it answers".into())
}

async fn version_of(program: &str) -> Result<String> {
    run_program(program, |command| _ = command.arg("--version")).await
}

pub(super) async fn blobs(stores: &StoreOptions) -> Result<String> {
    if stores.blob_url.is_none() && !stores.data.path().exists() {
        return Ok("`dyad up` will create the folder".into());
    }
    let advice = "check DYAD_BLOB_URL, the right to write there, and for S3 the AWS_* variables";
    async { anyhow::Ok(stores.blobs()?.try_out().await?) }.await.context(advice)?;
    Ok("a file was written, read and deleted".into())
}

pub(super) fn disk(stores: &StoreOptions) -> Result<String> {
    let blobs = stores.blob_url.as_deref().map(Path::new).filter(|folder| folder.is_dir());
    let free = [stores.data.path()].into_iter().chain(blobs).map(|folder| {
        let folder = std::path::absolute(folder)?;
        let nearest = folder.ancestors().find(|path| path.exists()).unwrap_or(&folder);
        let disk = rustix::fs::statvfs(nearest)?;
        let free = disk.f_bavail * disk.f_frsize;
        let found = format!("{} free for {}", HumanBytes(free), folder.display());
        ensure!(free >= LEAST_FREE_BYTES, "only {found}; free {}", HumanBytes(LEAST_FREE_BYTES));
        Ok(found)
    });
    Ok(free.collect::<Result<Vec<_>>>()?.join(", "))
}

/// On a CPU, the runtime names the instructions that it has found.
pub(super) fn device(models: &ModelOptions) -> Result<String> {
    let runtime = models.backbone.runtime.select().context("check --device and --precision")?;
    Ok(format!("{runtime}, {} cores", std::thread::available_parallelism()?))
}

pub(super) async fn models(models: &ModelOptions) -> Result<String> {
    let loaded = models.load().await;
    let mut findings = Vec::new();
    for (source, backbone) in
        loaded.context("check --model, --sentence-model, --alignment and --backbone")?
    {
        let aligned = if backbone.alignment.is_some() { "aligned" } else { "not aligned" };
        let SelfCheck { sentence, language, recall, least } =
            tokio::task::spawn_blocking(move || backbone.self_check()).await??;
        let percent = [sentence, language, recall].map(|share| 100.0 * share);
        let found = format!(
            "`{}` is {aligned}, and gets {:.0}% right with its sentence encoder, {:.0}% with its \
             language model and {:.0}% from memory",
            source.name, percent[0], percent[1], percent[2],
        );
        ensure!(
            sentence.min(language).min(recall) >= least,
            "{found}; each should be {:.0}% or more, so try `--precision fp32`, or other models",
            100.0 * least,
        );
        findings.push(found);
    }
    Ok(findings.join("; "))
}
