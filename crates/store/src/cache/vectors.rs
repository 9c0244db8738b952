//! Actions' vectors, which took a forward pass to make.

use anyhow::Result;
use dyad_domain::{Digest, TenantId};
use redis::{AsyncCommands, Expiry};

use super::{Cache, away};

/// Vectors of actions that were edited away go after this long. Reading one renews it.
const VECTOR_SECONDS: u64 = 90 * 24 * 3600;

impl Cache {
    /// The vector of each of `contents` under the model with these `features`, where there is one.
    pub async fn vectors(
        &self,
        tenant: TenantId,
        features: Digest,
        contents: &[Digest],
    ) -> Result<Vec<Option<Vec<f32>>>> {
        let mut pipeline = redis::pipe();
        for content in contents {
            pipeline.get_ex(vector_key(tenant, features, *content), Expiry::EX(VECTOR_SECONDS));
        }
        let found: Vec<Option<Vec<u8>>> =
            pipeline.query_async(&mut self.connection.clone()).await?;
        let floats =
            |bytes: Vec<u8>| bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect();
        Ok(found.into_iter().map(|bytes| bytes.map(floats)).collect())
    }

    pub async fn store_vectors(
        &self,
        tenant: TenantId,
        features: Digest,
        vectors: &[(Digest, &[f32])],
    ) -> Result<()> {
        let mut pipeline = redis::pipe();
        for (content, vector) in vectors {
            let bytes: Vec<u8> = vector.iter().flat_map(|value| value.to_le_bytes()).collect();
            pipeline.set_ex(vector_key(tenant, features, *content), bytes, VECTOR_SECONDS).ignore();
        }
        Ok(pipeline.exec_async(&mut self.connection.clone()).await?)
    }

    /// Drops the tenant's vectors, but for those that `stays` picks by their features and content.
    pub async fn drop_vectors(
        &self,
        tenant: TenantId,
        stays: impl Fn(Digest, Digest) -> bool,
    ) -> dyad_domain::Result<()> {
        let stays = |key: &String| {
            let mut digests = key.rsplit(':').map(|hex| Digest::try_from(hex.to_owned()));
            matches!((digests.next(), digests.next()), (Some(Ok(content)), Some(Ok(features))) if stays(features, content))
        };
        let (mut connection, mut cursor) = (self.connection.clone(), 0u64);
        loop {
            let mut scan = redis::cmd("SCAN");
            scan.arg(cursor).arg("MATCH").arg(tenant_prefix(tenant) + "*");
            let mut keys: Vec<String>;
            (cursor, keys) =
                scan.arg("COUNT").arg(2_000).query_async(&mut connection).await.map_err(away)?;
            keys.retain(|key| !stays(key));
            if !keys.is_empty() {
                connection.unlink::<_, ()>(keys).await.map_err(away)?;
            }
            if cursor == 0 {
                return Ok(());
            }
        }
    }
}

fn tenant_prefix(tenant: TenantId) -> String {
    format!("dyad:vector:{tenant}:")
}

fn vector_key(tenant: TenantId, features: Digest, content: Digest) -> String {
    format!("{}{features}:{content}", tenant_prefix(tenant))
}
