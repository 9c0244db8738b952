//! Removing what was deleted from the blob store, from Redis, and from the services' memory.

use std::time::Duration;

use dyad_domain::calls::Forget;
use dyad_domain::{Digest, Error, Result, TenantId};
use futures::{StreamExt, TryStreamExt, stream};
use redis::AsyncCommands;

use crate::blobs::{path, unavailable};
use crate::{Blobs, Cache};

const FORGET_CHANNEL: &str = "dyad:forget";
const RECONNECT: Duration = Duration::from_secs(1);

impl Blobs {
    /// These of the tenant's files, or with `None`, all of them.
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
}

impl Cache {
    /// Drops all of the tenant's vectors: they are keyed by content, and not by environment.
    pub async fn drop_vectors(&self, tenant: TenantId) -> Result<()> {
        let (mut connection, mut cursor) = (self.connection.clone(), 0u64);
        loop {
            let mut scan = redis::cmd("SCAN");
            scan.arg(cursor).arg("MATCH").arg(format!("dyad:vector:{tenant}:*"));
            let keys: Vec<String>;
            (cursor, keys) =
                scan.arg("COUNT").arg(2_000).query_async(&mut connection).await.map_err(away)?;
            if !keys.is_empty() {
                connection.unlink::<_, ()>(keys).await.map_err(away)?;
            }
            if cursor == 0 {
                return Ok(());
            }
        }
    }

    pub async fn tell_to_forget(&self, notice: &Forget) -> Result<()> {
        let notice = serde_json::to_string(notice).map_err(Error::internal)?;
        self.connection.clone().publish(FORGET_CHANNEL, notice).await.map_err(away)
    }

    /// Calls `forget` for each notice, for ever.
    pub async fn follow_deletions(self, forget: impl Fn(Forget)) {
        loop {
            if let Ok(notices) = self.subscribe(FORGET_CHANNEL).await {
                let mut notices = std::pin::pin!(notices);
                while let Some(notice) = notices.next().await {
                    if let Ok(notice) = serde_json::from_str(&notice) {
                        forget(notice);
                    }
                }
            }
            tokio::time::sleep(RECONNECT).await;
        }
    }
}

fn away(error: redis::RedisError) -> Error {
    Error::unavailable("Redis", error)
}
