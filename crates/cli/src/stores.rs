//! Where the state is: in the data folder, unless it is given a URL.

use std::fs::File;

use anyhow::{Result, ensure};
use dyad_datastores::{Datastore, postgres_url, start_postgres, start_redis};
use dyad_store::{BlobOptions, Blobs, Cache, CacheOptions, DatabaseOptions, PoolOptions};
use secrecy::SecretString;

use crate::data_folder::DataFolder;

#[derive(clap::Args)]
pub(crate) struct StoreOptions {
    #[command(flatten)]
    pub(crate) data: DataFolder,
    /// Use this Postgres, in place of the data folder's
    #[arg(long, env = "DYAD_DATABASE_URL", hide_env_values = true)]
    pub(crate) database_url: Option<SecretString>,
    /// Use this Redis, in place of the data folder's
    #[arg(long, env = "DYAD_REDIS_URL", hide_env_values = true)]
    pub(crate) redis_url: Option<SecretString>,
    /// Keep adapters in s3://bucket/prefix or in this folder, in place of the data folder
    #[arg(long, env = "DYAD_BLOB_URL")]
    pub(crate) blob_url: Option<String>,
    #[command(flatten)]
    pool: PoolOptions,
}

/// The servers that this process has started in the data folder.
#[derive(Default)]
pub(crate) struct Children {
    running: Vec<Datastore>,
    /// The folder's lock, or the handle through which another process's Postgres is reached.
    held: Option<File>,
}

impl Children {
    /// Runs `work`, and then stops the servers that it started.
    pub(crate) async fn during<T>(work: impl AsyncFnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let mut children = Self::default();
        let outcome = work(&mut children).await;
        futures::future::join_all(children.running.into_iter().map(Datastore::stop)).await;
        outcome
    }

    fn keep(&mut self, child: Datastore) -> SecretString {
        let url = child.url.as_str().into();
        self.running.push(child);
        url
    }
}

impl StoreOptions {
    /// For the holder of the folder's lock.
    pub(crate) async fn start_database(&self, children: &mut Children) -> Result<DatabaseOptions> {
        let database_url = match &self.database_url {
            Some(url) => url.clone(),
            None => children.keep(start_postgres(&self.data.postgres_path()).await?),
        };
        Ok(DatabaseOptions { database_url, pool: self.pool })
    }

    /// For the holder of the folder's lock.
    pub(crate) async fn start_cache(&self, children: &mut Children) -> Result<Cache> {
        let redis_url = match &self.redis_url {
            Some(url) => url.clone(),
            None => children.keep(start_redis(&self.data.path().join("redis")).await?),
        };
        CacheOptions { redis_url }.open()
    }

    /// A database that exists, whether `dyad up` is running on it or not.
    pub(crate) async fn reach_database(&self, children: &mut Children) -> Result<DatabaseOptions> {
        let path = self.data.postgres_path();
        if self.database_url.is_none() {
            let folder = self.data.path().display();
            ensure!(path.exists(), "{folder} has no database; give --data-dir or --database-url");
            children.held = self.data.try_lock()?;
            if children.held.is_none() {
                let handle = children.held.insert(File::open(path)?);
                return Ok(DatabaseOptions::new(postgres_url(handle)));
            }
        }
        self.start_database(children).await
    }

    pub(crate) fn blobs(&self) -> Result<Blobs> {
        let own = || self.data.blobs_path().to_string_lossy().into();
        BlobOptions { blob_url: self.blob_url.clone().unwrap_or_else(own) }.open()
    }
}
