//! Files that never change, each named by its tenant and its digest.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, anyhow};
use dyad_domain::{Digest, Error, Result, TenantId};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};

const NAME: &str = "The blob store";

#[derive(clap::Args)]
pub struct BlobOptions {
    /// The folder for adapters. The gateway, scoring and fine-tuning must share it
    #[arg(long, env = "DYAD_BLOB_DIR")]
    pub blob_dir: PathBuf,
}

impl BlobOptions {
    pub fn open(&self) -> anyhow::Result<Blobs> {
        let open = || {
            std::fs::create_dir_all(&self.blob_dir)?;
            anyhow::Ok(LocalFileSystem::new_with_prefix(&self.blob_dir)?.with_fsync(true))
        };
        let folder = open().with_context(|| format!("cannot use {}", self.blob_dir.display()))?;
        Ok(Blobs(Arc::new(folder)))
    }
}

#[derive(Clone)]
pub struct Blobs(Arc<dyn ObjectStore>);

impl Blobs {
    /// The file appears whole or not at all, and is durable on return.
    pub async fn put(&self, tenant: TenantId, bytes: Vec<u8>) -> Result<Digest> {
        let digest = Digest::of_bytes(&bytes);
        let stored = self.0.put(&path(tenant, digest), bytes.into()).await;
        stored.map(|_| digest).map_err(|error| Error::unavailable(NAME, error))
    }

    pub async fn get(&self, tenant: TenantId, digest: Digest) -> Result<Vec<u8>> {
        let read = async { self.0.get(&path(tenant, digest)).await?.bytes().await };
        let bytes = read.await.map_err(|error| match error {
            object_store::Error::NotFound { .. } => Error::internal(error),
            _ => Error::unavailable(NAME, error),
        })?;
        if Digest::of_bytes(&bytes) != digest {
            return Err(Error::internal(anyhow!("{} is damaged", path(tenant, digest))));
        }
        Ok(bytes.into())
    }
}

fn path(tenant: TenantId, digest: Digest) -> Path {
    format!("{tenant}/{digest}").into()
}
