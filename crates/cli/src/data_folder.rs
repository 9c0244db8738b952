//! The folder in which `dyad up` keeps everything.

use std::fs::{DirBuilder, File, TryLockError};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;

#[derive(clap::Args)]
pub(crate) struct DataFolder {
    /// Where `dyad up` keeps its database and credentials
    #[arg(long, env = "DYAD_DATA_DIR", default_value = ".dyad")]
    data_dir: PathBuf,
}

#[derive(Deserialize)]
pub(crate) struct Credentials {
    pub(crate) operator_key: SecretString,
    pub(crate) api_key: SecretString,
}

impl DataFolder {
    pub(crate) fn path(&self) -> &Path {
        &self.data_dir
    }

    pub(crate) fn credentials_path(&self) -> PathBuf {
        self.data_dir.join("credentials.json")
    }

    pub(crate) fn postgres_path(&self) -> PathBuf {
        self.data_dir.join("postgres")
    }

    pub(crate) fn blobs_path(&self) -> PathBuf {
        self.data_dir.join("blobs")
    }

    /// Where a restore builds what this folder will hold.
    pub(crate) fn draft(&self) -> Self {
        Self { data_dir: self.data_dir.join("restoring") }
    }

    /// Creates the folder, and keeps other servers out of it while the result is held.
    pub(crate) fn lock(&self) -> Result<File> {
        let folder = self.data_dir.display();
        let taken = || format!("another `dyad up`, a backup or a restore is using {folder}");
        let lock = self.try_lock()?.with_context(taken)?;
        ensure!(
            !self.draft().path().exists(),
            "a restore into {folder} was interrupted; empty the folder, and restore again"
        );
        Ok(lock)
    }

    pub(crate) fn try_lock(&self) -> Result<Option<File>> {
        let folder = self.data_dir.display();
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&self.data_dir);
        let lock = created.and_then(|()| File::create(self.data_dir.join("lock")));
        let lock = lock.with_context(|| {
            format!("cannot write to {folder}; choose another folder with --data-dir")
        })?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(lock)),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error.into()),
        }
    }

    pub(crate) fn credentials(&self) -> Result<Credentials> {
        let path = self.credentials_path();
        let read = || anyhow::Ok(serde_json::from_slice(&std::fs::read(&path)?)?);
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    /// Writes new keys unless there are some.
    pub(crate) fn ensure_credentials(&self) -> Result<Credentials> {
        if !self.credentials_path().exists() {
            let [operator_key, api_key] = [(); 2].map(|()| dyad_domain::generate_key());
            let keys = json!({"operator_key": operator_key.expose_secret(), "api_key": api_key.expose_secret()});
            // A temporary file has mode 0600, and the rename shows it only when it is whole.
            let mut file = tempfile::NamedTempFile::new_in(&self.data_dir)?;
            writeln!(file, "{keys:#}")?;
            file.as_file().sync_all()?;
            file.persist(self.credentials_path())?;
        }
        self.credentials()
    }
}
