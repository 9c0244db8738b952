//! What replicas tell each other. A notice is lost on any that is not listening just then.

use std::pin::pin;
use std::time::Duration;

use dyad_domain::calls::Forget;
use dyad_domain::{Error, Result, TenantId};
use futures::{Stream, StreamExt};
use redis::{AsyncCommands, RedisResult};

use super::{Cache, away};

const CHANGES_CHANNEL: &str = "dyad:changes";
const FORGET_CHANNEL: &str = "dyad:forget";
const RECONNECT: Duration = Duration::from_secs(1);

impl Cache {
    /// Tells gateways that something else now decides for the tenant.
    pub async fn announce(&self, tenant: TenantId) {
        let notice = tenant.to_string();
        let sent = self.connection.clone().publish::<_, _, ()>(CHANGES_CHANNEL, notice).await;
        if let Err(error) = sent {
            tracing::debug!(%error, "gateways will learn of the change from Postgres");
        }
    }

    /// Calls `changed` for each tenant that is announced, for ever.
    pub async fn follow_changes(self, changed: impl Fn(TenantId)) {
        self.follow(CHANGES_CHANNEL, |text| text.parse().ok(), changed).await
    }

    pub async fn tell_to_forget(&self, notice: &Forget) -> Result<()> {
        let notice = serde_json::to_string(notice).map_err(Error::internal)?;
        self.connection.clone().publish(FORGET_CHANNEL, notice).await.map_err(away)
    }

    /// Calls `forget` for each notice, for ever.
    pub async fn follow_deletions(self, forget: impl Fn(Forget)) {
        self.follow(FORGET_CHANNEL, |text| serde_json::from_str(text).ok(), forget).await
    }

    async fn follow<T>(&self, channel: &str, read: fn(&str) -> Option<T>, act: impl Fn(T)) {
        loop {
            if let Ok(notices) = self.subscribe(channel).await {
                let mut notices = pin!(notices);
                while let Some(text) = notices.next().await {
                    if let Some(notice) = read(&text) {
                        act(notice);
                    }
                }
            }
            tokio::time::sleep(RECONNECT).await;
        }
    }

    /// Ends when the connection does.
    async fn subscribe(&self, channel: &str) -> RedisResult<impl Stream<Item = String> + use<>> {
        let subscribe = |_| async {
            let mut subscription = self.client.get_async_pubsub().await?;
            subscription.subscribe(channel).await.map(|()| subscription)
        };
        let messages = self.connection.run(subscribe).await?.into_on_message();
        let messages = messages.take_until(self.connection.lost());
        Ok(messages.filter_map(async |message| message.get_payload().ok()))
    }
}
