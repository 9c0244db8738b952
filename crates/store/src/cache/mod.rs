//! Redis: actions' vectors, rate limits, and notices between replicas.

mod link;
mod notices;
mod rates;
mod vectors;

use anyhow::{Context, Result};
use dyad_domain::{Dependency, Error};
use redis::Client;
use secrecy::{ExposeSecret, SecretString};

use self::link::RedisLink;

const LIFE_KEY: &str = "dyad:life";

/// Every method fails quickly while Redis is away, and callers go on without it.
#[derive(Clone)]
pub struct Cache {
    client: Client,
    connection: RedisLink,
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
}

impl Dependency for Cache {
    fn name(&self) -> &'static str {
        "redis"
    }

    async fn check(&self) -> dyad_domain::Result<()> {
        link::probe().exec_async(&mut self.connection.clone()).await.map_err(away)
    }
}

fn away(error: redis::RedisError) -> Error {
    Error::unavailable("Redis", error)
}
