//! Finds a model's folder, and downloads it from the Hugging Face hub the first time.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use dyad_model::checkpoint::{SHARD_INDEX_FILE, WEIGHTS_FILE, shard_files};
use hf_hub::api::tokio::{ApiBuilder, ApiError, ApiRepo};

/// `settings` are the files to fetch beside the weights, where the repository has them.
pub(crate) async fn fetch(model: &str, settings: &[&str]) -> Result<PathBuf> {
    if Path::new(model).is_dir() {
        return Ok(model.into());
    }
    ensure!(!model.starts_with(['/', '.']), "there is no folder {model}");
    if let Some(folder) = downloaded(model, settings) {
        return Ok(folder);
    }
    tracing::info!("downloading {model}");
    download(model, settings)
        .await
        .with_context(|| format!("{model} is not a folder, and cannot be downloaded"))
}

/// A finished download needs no network. Other programs share the cache and may have fetched only
/// some files, so each setting must be there or be known not to exist.
fn downloaded(model: &str, settings: &[&str]) -> Option<PathBuf> {
    let config = hf_hub::Cache::from_env().model(model.into()).get("config.json")?;
    let (folder, absent) = (config.parent()?, absent_files(config.parent()?)?);
    let weights = shard_files(&folder.join(SHARD_INDEX_FILE))
        .unwrap_or_else(|_| [WEIGHTS_FILE.into()].into());
    let whole = weights.iter().all(|file| folder.join(file).exists())
        && settings.iter().all(|file| folder.join(file).exists() || absent.join(file).exists());
    whole.then(|| folder.to_owned())
}

/// Where the hub's cache has an empty file for each one that a snapshot lacks.
fn absent_files(snapshot: &Path) -> Option<PathBuf> {
    Some(snapshot.parent()?.parent()?.join(".no_exist").join(snapshot.file_name()?))
}

async fn download(model: &str, settings: &[&str]) -> Result<PathBuf> {
    let mut api = ApiBuilder::from_env();
    if let Ok(token) = std::env::var("HF_TOKEN") {
        api = api.with_token(Some(token));
    }
    let repository = api.build()?.model(model.into());
    let config = repository.get("config.json").await?;
    let folder = config.parent().context("the download has no folder")?;
    for file in settings {
        if optional(&repository, file).await?.is_none()
            && let Some(marker) = absent_files(folder).map(|absent| absent.join(file))
        {
            marker.parent().map(std::fs::create_dir_all).transpose()?;
            std::fs::write(marker, "")?;
        }
    }
    match optional(&repository, SHARD_INDEX_FILE).await? {
        Some(index) => {
            for shard in shard_files(&index)? {
                repository.get(&shard).await?;
            }
        }
        None => drop(repository.get(WEIGHTS_FILE).await?),
    }
    Ok(folder.to_owned())
}

async fn optional(repository: &ApiRepo, file: &str) -> Result<Option<PathBuf>> {
    match repository.get(file).await {
        Err(ApiError::RequestError(error))
            if error.status().is_some_and(|status| status == 404) =>
        {
            Ok(None)
        }
        found => Ok(Some(found.with_context(|| format!("cannot download {file}"))?)),
    }
}
