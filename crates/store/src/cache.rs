//! Redis: vectors that took a forward pass to make, and notices between replicas.

use anyhow::{Context, Result};
use dyad_domain::{Dependency, Digest, Error, TenantId};
use futures::{Stream, StreamExt};
use redis::{AsyncCommands, Client, Expiry};
use secrecy::{ExposeSecret, SecretString};

use crate::redis_link::RedisLink;

/// Vectors of actions that were edited away go after this long. Reading one renews it.
const VECTOR_SECONDS: u64 = 90 * 24 * 3600;
const LIFE_KEY: &str = "dyad:life";
const CHANGES_CHANNEL: &str = "dyad:changes";

/// Every method fails quickly while Redis is away, and callers go on without it.
#[derive(Clone)]
pub struct Cache {
    client: Client,
    pub(crate) connection: RedisLink,
}

#[derive(clap::Args)]
pub struct CacheOptions {
    /// Redis 6.2 or later, such as redis://host:6379
    #[arg(long, env = "DYAD_REDIS_URL", hide_env_values = true)]
    pub redis_url: SecretString,
}

impl CacheOptions {
    /// Connects on first use, so a service can start while Redis is away.
    pub fn open(&self) -> Result<Cache> {
        let client =
            Client::open(self.redis_url.expose_secret()).context("the Redis URL is not valid")?;
        Ok(Cache { connection: RedisLink::watch(client.clone())?, client })
    }
}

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

    /// Runs the newest command that Dyad needs.
    pub async fn try_out(&self) -> Result<()> {
        let read = redis::cmd("GETEX").arg(LIFE_KEY).to_owned();
        Ok(read.exec_async(&mut self.client.get_multiplexed_async_connection().await?).await?)
    }

    /// A token that changes whenever Redis has lost its data.
    pub async fn life(&self) -> Result<String> {
        let mut pipeline = redis::pipe();
        pipeline.set_nx(LIFE_KEY, uuid::Uuid::now_v7().to_string()).ignore().get(LIFE_KEY);
        let (life,) = pipeline.query_async(&mut self.connection.clone()).await?;
        Ok(life)
    }

    /// Tells gateways that something else now decides for the tenant.
    pub async fn announce(&self, tenant: TenantId) {
        let notice = tenant.to_string();
        let sent = self.connection.clone().publish::<_, _, ()>(CHANGES_CHANNEL, notice).await;
        if let Err(error) = sent {
            tracing::debug!(%error, "gateways will learn of the change from Postgres");
        }
    }

    /// Ends when the connection does.
    pub async fn changes(&self) -> Result<impl Stream<Item = TenantId> + use<>> {
        let notices = self.subscribe(CHANGES_CHANNEL).await?;
        Ok(notices.filter_map(async |tenant| tenant.parse().ok()))
    }

    pub(crate) async fn subscribe(
        &self,
        channel: &str,
    ) -> Result<impl Stream<Item = String> + use<>> {
        let subscribe = |_| async {
            let mut subscription = self.client.get_async_pubsub().await?;
            subscription.subscribe(channel).await.map(|()| subscription)
        };
        let messages = self.connection.run(subscribe).await?.into_on_message();
        let messages = messages.take_until(self.connection.lost());
        Ok(messages.filter_map(async |message| message.get_payload().ok()))
    }
}

impl Dependency for Cache {
    fn name(&self) -> &'static str {
        "redis"
    }

    async fn check(&self) -> dyad_domain::Result<()> {
        let pinged = crate::redis_link::probe().exec_async(&mut self.connection.clone()).await;
        pinged.map_err(|error| Error::unavailable("Redis", error))
    }
}

fn vector_key(tenant: TenantId, features: Digest, content: Digest) -> String {
    format!("dyad:vector:{tenant}:{features}:{content}")
}
