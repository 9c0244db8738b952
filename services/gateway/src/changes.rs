//! Lets the gateway keep what it has looked up until the tenant changes something. Redis tells
//! of a change at once, and Postgres for certain.

use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use dyad_domain::{ErrorKind, Result, TenantId};
use dyad_store::Database;

const POLL: Duration = Duration::from_secs(1);
/// The longest that anything outdated is used, whatever fails.
const GRACE: Duration = Duration::from_secs(3);
const KEPT: Duration = Duration::from_secs(600);
const KEPT_ENTRIES: u64 = 100_000;

pub(crate) struct Changes {
    /// When each tenant was last known to change.
    noticed: moka::sync::Cache<TenantId, Instant>,
    /// No change between these two times has been missed.
    followed: Mutex<Option<[Instant; 2]>>,
}

impl Changes {
    pub(crate) fn start(database: Database, cache: dyad_store::Cache) -> Arc<Self> {
        let noticed = moka::sync::Cache::builder().time_to_live(KEPT).build();
        let changes = Arc::new(Self { noticed, followed: Mutex::default() });
        tokio::spawn(changes.clone().poll(database));
        let told = changes.clone();
        tokio::spawn(cache.follow_changes(move |tenant| told.notice(tenant)));
        changes
    }

    /// Has the tenant's next request look again. A caller who was told of a change then gets it.
    pub(crate) fn notice(&self, tenant: TenantId) {
        self.noticed.insert(tenant, Instant::now());
    }

    fn still_holds(&self, tenant: TenantId, asked: Instant) -> bool {
        let followed = *self.followed.lock().unwrap_or_else(PoisonError::into_inner);
        let checked =
            followed.filter(|[from, _]| asked > *from).map_or(asked, |[_, to]| to.max(asked));
        checked.elapsed() < GRACE
            && asked.elapsed() < KEPT
            && self.noticed.get(&tenant).is_none_or(|noticed| asked > noticed)
    }

    async fn poll(self: Arc<Self>, database: Database) {
        let mut last = None;
        loop {
            let began = Instant::now();
            let found = database.changes_since(last.as_ref().map(|(_, snapshot)| snapshot)).await;
            // After a failure it starts afresh, because the database may be a restored one.
            last = found.ok().map(|(tenants, snapshot)| {
                tenants.into_iter().for_each(|tenant| self.notice(tenant));
                let from = last.map_or_else(Instant::now, |(from, _)| from);
                *self.followed.lock().unwrap_or_else(PoisonError::into_inner) = Some([from, began]);
                (from, snapshot)
            });
            tokio::time::sleep(POLL).await;
        }
    }
}

/// What was looked up, each with the time at which it was asked.
pub(crate) struct Answers<K, V> {
    changes: Arc<Changes>,
    kept: moka::future::Cache<K, (V, Instant)>,
}

impl<K: Clone + Eq + Hash + Send + Sync + 'static, V: Clone + Send + Sync + 'static> Answers<K, V> {
    pub(crate) fn new(changes: Arc<Changes>) -> Self {
        let kept = moka::future::Cache::builder().time_to_live(KEPT).max_capacity(KEPT_ENTRIES);
        Self { changes, kept: kept.build() }
    }

    pub(crate) async fn get<F: Future<Output = Result<V>>>(
        &self,
        key: K,
        tenant_of: impl Fn(&V) -> TenantId,
        ask: impl Fn() -> F,
    ) -> Result<V> {
        let began = Instant::now();
        loop {
            let timed = async {
                let asked = Instant::now();
                Box::pin(ask()).await.map(|answer| (answer, asked)).map_err(|error| (error, asked))
            };
            // A question that was under way is shared, though it may be from before a change.
            match self.kept.try_get_with_by_ref(&key, timed).await.map_err(Arc::unwrap_or_clone) {
                Ok((answer, asked))
                    if asked >= began || self.changes.still_holds(tenant_of(&answer), asked) =>
                {
                    return Ok(answer);
                }
                Err((error, asked)) if asked >= began || error.kind != ErrorKind::NotFound => {
                    return Err(error);
                }
                _ => self.kept.invalidate(&key).await,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_answer_holds_only_while_changes_are_followed() {
        let ago = |seconds| Instant::now() - Duration::from_secs(seconds);
        let changes = Changes { noticed: moka::sync::Cache::new(10), followed: Mutex::default() };
        let tenant = TenantId::generate();
        for (followed, asked, holds) in [
            (None, 1, true),
            (None, 5, false),
            (Some([9, 1]), 5, true),
            (Some([9, 4]), 5, false),
            (Some([2, 1]), 5, false),
        ] {
            *changes.followed.lock().unwrap() = followed.map(|times: [u64; 2]| times.map(ago));
            assert_eq!(changes.still_holds(tenant, ago(asked)), holds, "{followed:?}, {asked}");
        }
        changes.notice(tenant);
        assert!(
            !changes.still_holds(tenant, ago(1))
                && changes.still_holds(TenantId::generate(), ago(1))
        );
    }
}
