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
    if let Some(folder) = downloaded(model) {
        return Ok(folder);
    }
    tracing::info!("downloading {model}");
    download(model, settings)
        .await
        .with_context(|| format!("{model} is not a folder, and cannot be downloaded"))
}

/// A finished download needs no network. The weights come last, so they show that it finished.
fn downloaded(model: &str) -> Option<PathBuf> {
    let cache = hf_hub::Cache::from_env().model(model.into());
    let folder = cache.get("tokenizer.json")?.parent()?.to_owned();
    let weights = shard_files(&folder.join(SHARD_INDEX_FILE))
        .unwrap_or_else(|_| [WEIGHTS_FILE.into()].into());
    weights.iter().all(|file| folder.join(file).exists()).then_some(folder)
}

async fn download(model: &str, settings: &[&str]) -> Result<PathBuf> {
    let mut api = ApiBuilder::from_env();
    if let Ok(token) = std::env::var("HF_TOKEN") {
        api = api.with_token(Some(token));
    }
    let repository = api.build()?.model(model.into());
    let config = repository.get("config.json").await?;
    for file in settings {
        optional(&repository, file).await?;
    }
    match optional(&repository, SHARD_INDEX_FILE).await? {
        Some(index) => {
            for shard in shard_files(&index)? {
                repository.get(&shard).await?;
            }
        }
        None => drop(repository.get(WEIGHTS_FILE).await?),
    }
    Ok(config.parent().context("the download has no folder")?.to_owned())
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
