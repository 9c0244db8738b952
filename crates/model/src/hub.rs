//! Finds a model's folder, and downloads it into the Hugging Face cache the first time.
//!
//! hf-hub knows the settings and the cache. Its own download reads the commit from a ranged
//! request, which mirrors answer without it, so the files are fetched here.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use hf_hub::api::tokio::{Api, ApiBuilder};
use hf_hub::{Cache, Repo, RepoType};
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};

use crate::checkpoint::{SHARD_INDEX_FILE, weight_files};

/// `settings` are the files to fetch beside the weights, where the repository has them.
pub async fn fetch(model: &str, settings: &[&str]) -> Result<PathBuf> {
    if Path::new(model).is_dir() {
        return Ok(model.into());
    }
    ensure!(!model.starts_with(['/', '.']), "there is no folder {model}");
    let fetch = async {
        let snapshot = Snapshot::find(model).await?;
        for file in settings.iter().chain([&SHARD_INDEX_FILE]) {
            snapshot.ensure(file).await?;
        }
        for file in weight_files(&snapshot.folder)? {
            ensure!(snapshot.ensure(&file).await?, "it has no {file}");
        }
        Ok(snapshot.folder)
    };
    fetch.await.with_context(|| format!("{model} is not a folder, and cannot be downloaded"))
}

/// One commit of a repository. Once its files are in the cache, it needs no network.
struct Snapshot {
    api: Api,
    repository: Repo,
    folder: PathBuf,
    /// Has an empty file for each one that the commit is known to lack.
    absent: PathBuf,
}

impl Snapshot {
    async fn find(model: &str) -> Result<Self> {
        let cache = Cache::from_env();
        let api = ApiBuilder::from_env()
            .with_token(std::env::var("HF_TOKEN").ok().or(cache.token()))
            .build()?;
        let root = cache.path().join(Repo::model(model.into()).folder_name());
        let commit = match fs::read_to_string(root.join("refs/main")) {
            Ok(commit) => commit,
            Err(_) => {
                let url = api.model(model.into()).url("config.json");
                let response = api.client().head(url).send().await?.error_for_status()?;
                let commit = response
                    .headers()
                    .get("x-repo-commit")
                    .context("the hub named no commit")?
                    .to_str()?;
                cache.model(model.into()).create_ref(commit)?;
                commit.to_owned()
            }
        };
        let [folder, absent] = ["snapshots", ".no_exist"].map(|kind| root.join(kind).join(&commit));
        Ok(Self {
            api,
            repository: Repo::with_revision(model.into(), RepoType::Model, commit),
            folder,
            absent,
        })
    }

    /// Downloads `file` unless it is cached, and answers whether the commit has it.
    async fn ensure(&self, file: &str) -> Result<bool> {
        let (path, marker) = (self.folder.join(file), self.absent.join(file));
        if path.exists() || marker.exists() {
            return Ok(path.exists());
        }
        let response =
            self.api.client().get(self.api.repo(self.repository.clone()).url(file)).send().await?;
        if response.status() == 404 {
            open(&marker)?;
            return Ok(false);
        }
        let mut response = response.error_for_status()?;
        let partial = path.with_added_extension("partial");
        let mut target = open(&partial)?;
        // Another process may be fetching the same file.
        target.lock()?;
        if path.exists() {
            return Ok(true);
        }
        target.set_len(0)?;

        let size = response.content_length().unwrap_or(0);
        tracing::info!("downloading {}/{file} ({})", self.repository.url(), HumanBytes(size));
        let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left")?;
        let bar = ProgressBar::new(size).with_style(style);
        while let Some(chunk) = response.chunk().await? {
            target.write_all(&chunk)?;
            bar.inc(chunk.len() as u64);
        }
        target.sync_all()?;
        fs::rename(partial, path)?;
        Ok(true)
    }
}

fn open(path: &Path) -> std::io::Result<File> {
    path.parent().map(fs::create_dir_all).transpose()?;
    File::options().create(true).append(true).open(path)
}
