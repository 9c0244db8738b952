//! Files that never change, each named by its tenant and its digest.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use dyad_domain::{Dependency, Digest, Error, Result, TenantId};
use futures::{StreamExt, TryStreamExt, stream};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{ClientConfigKey, ObjectStore, ObjectStoreExt, RetryConfig};

const NAME: &str = "The blob store";
/// No tenant's id.
const PROBE: &str = "probe";

#[derive(clap::Args)]
pub struct BlobOptions {
    /// Where adapters are kept: s3://bucket/prefix (with the usual AWS_* variables), or a folder
    /// that the gateway, scoring and fine-tuning share
    #[arg(long, env = "DYAD_BLOB_URL")]
    pub blob_url: String,
}

impl BlobOptions {
    pub fn open(&self) -> anyhow::Result<Blobs> {
        let store = match self.blob_url.split_once("://") {
            Some(("s3", place)) => open_bucket(place),
            Some(("file", folder)) => open_folder(folder),
            None => open_folder(&self.blob_url),
            Some((scheme, _)) => {
                bail!("--blob-url is a folder or s3://..., and not {scheme}://...")
            }
        };
        store.map(Blobs).with_context(|| format!("cannot use {}", self.blob_url))
    }
}

fn open_folder(folder: &str) -> anyhow::Result<Arc<dyn ObjectStore>> {
    std::fs::create_dir_all(folder)?;
    Ok(Arc::new(LocalFileSystem::new_with_prefix(folder)?.with_fsync(true)))
}

fn open_bucket(place: &str) -> anyhow::Result<Arc<dyn ObjectStore>> {
    let (bucket, prefix) = place.split_once('/').unwrap_or((place, ""));
    // The default is to keep trying for three minutes, while a caller waits.
    let retry =
        RetryConfig { max_retries: 3, retry_timeout: Duration::from_secs(5), ..Default::default() };
    let s3 = AmazonS3Builder::from_env().with_bucket_name(bucket).with_retry(retry);
    let endpoint = s3.get_config_value(&AmazonS3ConfigKey::Endpoint).unwrap_or_default();
    let s3 = if endpoint.starts_with("http://") { s3.with_allow_http(true) } else { s3 };
    // The default, 30 s, is for a whole transfer, and the largest adapter has over 100 MB.
    let timeout = AmazonS3ConfigKey::Client(ClientConfigKey::Timeout);
    let s3 = if std::env::var_os("AWS_TIMEOUT").is_some() {
        s3
    } else {
        s3.with_config(timeout, "180s")
    };
    Ok(Arc::new(PrefixStore::new(s3.build()?, Path::parse(prefix)?)))
}

#[derive(Clone)]
pub struct Blobs(Arc<dyn ObjectStore>);

impl Blobs {
    /// The file appears whole or not at all, and is durable on return.
    pub async fn put(&self, tenant: TenantId, bytes: Vec<u8>) -> Result<Digest> {
        let digest = Digest::of_bytes(&bytes);
        self.0.put(&path(tenant, digest), bytes.into()).await.map(|_| digest).map_err(unavailable)
    }

    pub async fn get(&self, tenant: TenantId, digest: Digest) -> Result<Vec<u8>> {
        let missing = || Error::internal(anyhow!("{} is missing", path(tenant, digest)));
        self.find(tenant, digest).await?.ok_or_else(missing)
    }

    pub async fn find(&self, tenant: TenantId, digest: Digest) -> Result<Option<Vec<u8>>> {
        let bytes = match async { self.0.get(&path(tenant, digest)).await?.bytes().await }.await {
            Err(object_store::Error::NotFound { .. }) => return Ok(None),
            read => read.map_err(unavailable)?,
        };
        if Digest::of_bytes(&bytes) != digest {
            return Err(Error::internal(anyhow!("{} is damaged", path(tenant, digest))));
        }
        Ok(Some(bytes.into()))
    }

    /// Removes these of the tenant's files, or with `None`, all of them.
    pub async fn delete(&self, tenant: TenantId, digests: Option<&[Digest]>) -> Result<()> {
        let paths = match digests {
            Some(digests) => {
                stream::iter(Vec::from_iter(digests.iter().map(|own| Ok(path(tenant, *own)))))
                    .boxed()
            }
            None => {
                self.0.list(Some(&tenant.to_string().into())).map_ok(|file| file.location).boxed()
            }
        };
        let mut outcomes = self.0.delete_stream(paths);
        while let Some(outcome) = outcomes.next().await {
            match outcome {
                Ok(_) | Err(object_store::Error::NotFound { .. }) => {}
                Err(error) => return Err(unavailable(error)),
            }
        }
        Ok(())
    }

    pub async fn bytes(&self, tenant: TenantId) -> Result<u64> {
        let files = self.0.list(Some(&tenant.to_string().into()));
        let sum = files.try_fold(0, async |sum, file| Ok(sum + file.size));
        sum.await.map_err(unavailable)
    }

    /// Every tenant's files, for a backup.
    pub async fn inventory(&self) -> Result<Vec<(TenantId, Digest)>> {
        let name = |path: &Path| {
            let (tenant, digest) = path.as_ref().split_once('/')?;
            Some((tenant.parse().ok()?, digest.to_owned().try_into().ok()?))
        };
        let files: Vec<_> = self.0.list(None).try_collect().await.map_err(unavailable)?;
        Ok(files.iter().filter_map(|file| name(&file.location)).collect())
    }

    /// Writes a file, reads it and deletes it.
    pub async fn try_out(&self) -> Result<()> {
        let path = Path::from(format!("{PROBE}-{}", uuid::Uuid::now_v7()));
        let tried = async {
            self.0.put(&path, PROBE.into()).await?;
            self.0.get(&path).await?.bytes().await?;
            self.0.delete(&path).await
        };
        tried.await.map_err(unavailable)
    }
}

impl Dependency for Blobs {
    fn name(&self) -> &'static str {
        "blobs"
    }

    async fn check(&self) -> Result<()> {
        self.0.list(Some(&PROBE.into())).next().await.transpose().map(drop).map_err(unavailable)
    }
}

fn path(tenant: TenantId, digest: Digest) -> Path {
    format!("{tenant}/{digest}").into()
}

fn unavailable(error: object_store::Error) -> Error {
    let error = anyhow::Error::from(error);
    let is_full = |cause: &std::io::Error| cause.kind() == std::io::ErrorKind::StorageFull;
    if error.chain().filter_map(|cause| cause.downcast_ref()).any(is_full) {
        return Error::disk_full(NAME, error);
    }
    Error::unavailable(NAME, error)
}
