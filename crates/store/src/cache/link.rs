//! A connection to Redis that fails at once while Redis is away or silent, so that nobody waits for it.

use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::FutureExt;
use redis::aio::{ConnectionLike, ConnectionManager, ConnectionManagerConfig};
use redis::{Client, Cmd, Pipeline, RedisFuture, RedisResult, Value};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

const PROBE_EVERY: Duration = Duration::from_millis(250);
const SILENCE: Duration = Duration::from_millis(750);
/// A new connection takes several round trips.
const CONNECT_PATIENCE: Duration = Duration::from_secs(2);

type State = watch::Sender<Option<ConnectionManager>>;

#[derive(Clone)]
pub(super) struct RedisLink(Arc<State>);

impl RedisLink {
    /// Connects on first use, so a service can start while Redis is away.
    pub(super) fn watch(client: Client) -> RedisResult<Self> {
        let state = Arc::new(State::new(Some(connection(&client)?)));
        tokio::spawn(keep_probing(Arc::downgrade(&state), client));
        Ok(Self(state))
    }

    /// Runs `work` unless Redis is away, and for no longer than it is there.
    pub(super) async fn run<T, F: Future<Output = RedisResult<T>>>(
        &self,
        work: impl FnOnce(ConnectionManager) -> F,
    ) -> RedisResult<T> {
        let away = || io::Error::new(io::ErrorKind::NotConnected, "Redis does not answer").into();
        let connection = self.0.borrow().clone().ok_or_else(away)?;
        tokio::select! {
            biased;
            done = work(connection) => done,
            () = self.lost() => Err(away()),
        }
    }

    pub(super) fn lost(&self) -> impl Future<Output = ()> + use<> {
        let mut state = self.0.subscribe();
        async move { drop(state.wait_for(Option::is_none).await) }
    }
}

fn connection(client: &Client) -> RedisResult<ConnectionManager> {
    let config = ConnectionManagerConfig::new()
        .set_number_of_retries(0)
        .set_connection_timeout(Some(CONNECT_PATIENCE))
        .set_response_timeout(Some(Duration::from_secs(2)));
    ConnectionManager::new_lazy_with_config(client.clone(), config)
}

/// It counts as a write. A primary that a failover has made a replica would still answer `PING`.
pub(super) fn probe() -> redis::Cmd {
    redis::cmd("GETEX").arg("dyad:probe").clone()
}

async fn keep_probing(state: Weak<State>, client: Client) {
    let ping = async |connection: &mut ConnectionManager, patience| {
        anyhow::Ok(timeout(patience, probe().exec_async(connection)).await??)
    };
    while let Some(state) = state.upgrade() {
        let current = state.borrow().clone();
        if let Some(mut current) = current {
            if let Err(error) = ping(&mut current, SILENCE).await {
                tracing::warn!("Redis is away, and Dyad goes on without it: {error}");
                state.send_replace(None);
                continue;
            }
        } else if let Ok(mut fresh) = connection(&client)
            && ping(&mut fresh, CONNECT_PATIENCE).await.is_ok()
            // One that is this slow would hold up every decision.
            && ping(&mut fresh, SILENCE / 3).await.is_ok()
        {
            tracing::info!("Redis is back");
            state.send_replace(Some(fresh));
        }
        sleep(PROBE_EVERY).await;
    }
}

impl ConnectionLike for RedisLink {
    fn req_packed_command<'a>(&'a mut self, command: &'a Cmd) -> RedisFuture<'a, Value> {
        self.run(move |mut redis| async move { redis.req_packed_command(command).await }).boxed()
    }

    fn req_packed_commands<'a>(
        &'a mut self,
        pipeline: &'a Pipeline,
        offset: usize,
        count: usize,
    ) -> RedisFuture<'a, Vec<Value>> {
        self.run(move |mut redis| async move {
            redis.req_packed_commands(pipeline, offset, count).await
        })
        .boxed()
    }

    fn get_db(&self) -> i64 {
        self.0.borrow().as_ref().map_or(0, ConnectionLike::get_db)
    }
}
