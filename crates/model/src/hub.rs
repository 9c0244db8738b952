//! Finds a model's folder, and downloads it into the Hugging Face cache the first time.
//!
//! The hf-hub crate downloads through Xet, which mirrors and proxies often lack, so the files are
//! fetched here.

use std::env;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use reqwest::{Client, Method, RequestBuilder};
use tokio::time::{sleep, timeout};

use crate::checkpoint::{SHARD_INDEX_FILE, weight_files};

/// The commits that the shipped alignment was made for. Any edit to a later one would unfit it.
const PINNED: [(&str, &str); 2] = [
    ("HuggingFaceTB/SmolLM2-1.7B-Instruct", "31b70e2e869a7173562077fd711b654946d38674"),
    ("sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"),
];
const SILENCE: Duration = Duration::from_secs(60);
const ATTEMPTS: u32 = 5;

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
            if !snapshot.ensure(&file).await? {
                // A mirror may only be behind, so the next start asks again.
                fs::remove_dir_all(&snapshot.absent).ok();
                bail!("it has no {file}");
            }
        }
        Ok(snapshot.folder)
    };
    fetch.await.with_context(|| format!("{model} is not a folder, and cannot be downloaded"))
}

/// A repository, under the settings that Hugging Face's own clients read.
struct Hub {
    model: String,
    endpoint: String,
    token: Option<String>,
    cache: PathBuf,
}

impl Hub {
    fn new(model: &str) -> Result<Self> {
        let setting = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let home = setting("HF_HOME").map(PathBuf::from);
        let home = home.or_else(|| Some(env::home_dir()?.join(".cache/huggingface")));
        let home = home.context("there is no home folder; set HF_HOME")?;
        let saved_token = || fs::read_to_string(home.join("token")).ok();
        Ok(Self {
            model: model.into(),
            endpoint: setting("HF_ENDPOINT").unwrap_or("https://huggingface.co".into()),
            token: setting("HF_TOKEN").or_else(saved_token),
            cache: home.join(format!("hub/models--{}", model.replace('/', "--"))),
        })
    }

    fn request(&self, method: Method, revision: &str, file: &str) -> Result<RequestBuilder> {
        let (endpoint, model) = (self.endpoint.trim_end_matches('/'), &self.model);
        let client = Client::builder().user_agent("dyad").build()?;
        let request =
            client.request(method, format!("{endpoint}/{model}/resolve/{revision}/{file}"));
        Ok(self.token.iter().fold(request, |request, token| request.bearer_auth(token.trim())))
    }
}

/// One commit of a repository. Once its files are in the cache, it needs no network.
struct Snapshot {
    hub: Hub,
    commit: String,
    folder: PathBuf,
    /// Has an empty file for each one that the commit is known to lack.
    absent: PathBuf,
}

impl Snapshot {
    async fn find(model: &str) -> Result<Self> {
        let hub = Hub::new(model)?;
        let root = &hub.cache;
        let ask = async |revision: &str| {
            let request = hub.request(Method::HEAD, revision, "config.json")?;
            let response = request.timeout(SILENCE).send().await?.error_for_status()?;
            let commit =
                response.headers().get("x-repo-commit").context("the hub named no commit")?;
            anyhow::Ok(commit.to_str()?.to_owned())
        };
        let pinned = PINNED.iter().find(|(name, _)| *name == model).map(|(_, commit)| *commit);
        let commit = match (pinned, fs::read_to_string(root.join("refs/main"))) {
            // Some mirrors have only the latest commit.
            (Some(own), _)
                if root.join("snapshots").join(own).is_dir() || ask(own).await.is_ok() =>
            {
                own.into()
            }
            (_, Ok(commit)) => commit,
            (_, Err(_)) => {
                let commit = ask("main").await?;
                fs::create_dir_all(root.join("refs"))?;
                fs::write(root.join("refs/main"), &commit)?;
                commit
            }
        };
        let [folder, absent] = ["snapshots", ".no_exist"].map(|kind| root.join(kind).join(&commit));
        Ok(Self { hub, commit, folder, absent })
    }

    /// Downloads `file` unless it is cached, and answers whether the commit has it.
    async fn ensure(&self, file: &str) -> Result<bool> {
        let (path, marker) = (self.folder.join(file), self.absent.join(file));
        if path.exists() || marker.exists() {
            return Ok(path.exists());
        }
        for attempt in 1..ATTEMPTS {
            match self.download(file, &path, &marker).await {
                Ok(outcome) => return outcome,
                Err(error) => {
                    tracing::warn!("cannot download {file}, and will try again: {error:#}")
                }
            }
            sleep(Duration::from_millis(500 << attempt)).await;
        }
        self.download(file, &path, &marker).await?
    }

    /// Goes on from what an earlier try has left. The inner error is a refusal, which would not pass.
    async fn download(&self, file: &str, path: &Path, marker: &Path) -> Result<Result<bool>> {
        let partial = path.with_added_extension("partial");
        let target = open(&partial)?;
        // Another process may be fetching the same file.
        let mut target = tokio::task::spawn_blocking(|| target.lock().map(|()| target)).await??;
        if path.exists() {
            return Ok(Ok(true));
        }
        let mut request = self.hub.request(Method::GET, &self.commit, file)?;
        if let held @ 1.. = target.metadata()?.len() {
            request = request.header("range", format!("bytes={held}-"));
        }
        let response = timeout(SILENCE, request.send()).await??;
        match response.status().as_u16() {
            404 => {
                fs::remove_file(&partial).ok();
                return open(marker).map(|_| Ok(false)).map_err(Into::into);
            }
            401 | 403 => return Ok(response.error_for_status().map(|_| false).map_err(Into::into)),
            200 | 416 => target.set_len(0)?,
            _ => {}
        }
        let mut response = response.error_for_status()?;

        let size = response.content_length().unwrap_or(0);
        tracing::info!("downloading {}/{file} ({})", self.hub.model, HumanBytes(size));
        let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left")?;
        let bar = ProgressBar::new(size).with_style(style);
        while let Some(chunk) = timeout(SILENCE, response.chunk()).await?? {
            target.write_all(&chunk)?;
            bar.inc(chunk.len() as u64);
        }
        target.sync_all()?;
        fs::rename(partial, path)?;
        Ok(Ok(true))
    }
}

fn open(path: &Path) -> std::io::Result<File> {
    path.parent().map(fs::create_dir_all).transpose()?;
    File::options().create(true).append(true).open(path)
}
