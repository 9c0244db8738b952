//! Notices that Postgres has gone silent. sqlx would wait for its answer for ever.
//!
//! A slow query must be left alone, so the sign is a probe on a connection of its own. When that
//! fails, all queries in flight end with an error and the pools start afresh.

use std::io;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use dyad_domain::Result;
use sqlx::postgres::PgConnectOptions;
use sqlx::{Connection, PgConnection, PgPool};
use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

use super::failed;

const PROBE_EVERY: Duration = Duration::from_secs(1);
const SILENCE: Duration = Duration::from_secs(5);

pub(super) struct Link {
    /// How often it has broken.
    breaks: watch::Sender<u64>,
    /// The latest probe: when it began, and how it ended.
    probed: watch::Sender<(Instant, Result<()>)>,
    wanted: Notify,
}

impl Link {
    pub(super) fn watch(options: Arc<PgConnectOptions>) -> Arc<Self> {
        let (breaks, wanted) = Default::default();
        let link =
            Arc::new(Self { breaks, probed: watch::Sender::new((Instant::now(), Ok(()))), wanted });
        let watched = Arc::downgrade(&link);
        tokio::spawn(async move {
            let mut connection = None;
            while let Some(link) = watched.upgrade() {
                let began = Instant::now();
                let outcome = link.probe(&mut connection, &options).await;
                drop(link.probed.send_replace((began, outcome.map_err(failed))));
                // Anyone may ask for a probe, so there is a least pause.
                sleep(PROBE_EVERY / 20).await;
                timeout(PROBE_EVERY, link.wanted.notified()).await.ok();
            }
        });
        link
    }

    /// The outcome of a probe that begins after this call.
    pub(super) async fn check(&self) -> Result<()> {
        let (asked, mut probed) = (Instant::now(), self.probed.subscribe());
        self.wanted.notify_one();
        let probed = probed.wait_for(|(began, _)| *began >= asked).await;
        probed.map_err(dyad_domain::Error::internal)?.1.clone()
    }

    async fn probe(
        &self,
        kept: &mut Option<PgConnection>,
        options: &PgConnectOptions,
    ) -> sqlx::Result<()> {
        let (was_open, old) = (kept.is_some(), kept.take());
        let ping = async {
            match old {
                Some(mut connection) => connection.ping().await.map(|()| connection),
                None => PgConnection::connect_with(options).await,
            }
        };
        let outcome = timeout(SILENCE, ping).await.unwrap_or_else(|_| Err(silent()));
        // When Postgres itself ends a connection, it tells the others too.
        if let Err(sqlx::Error::Io(error)) = &outcome
            && (was_open || error.kind() == io::ErrorKind::TimedOut)
        {
            tracing::warn!(%error, "lost the link to Postgres");
            self.breaks.send_modify(|count| *count += 1);
        }
        outcome.map(|connection| *kept = Some(connection))
    }
}

pub(super) fn silent() -> sqlx::Error {
    io::Error::new(io::ErrorKind::TimedOut, "Postgres does not answer").into()
}

/// A pool that is replaced when the link breaks, because dead connections never give up their places.
pub(super) struct Pool {
    pub(super) link: Arc<Link>,
    current: Mutex<(PgPool, u64)>,
}

impl Pool {
    pub(super) fn new(pool: PgPool, link: Arc<Link>) -> Arc<Self> {
        let current = Mutex::new((pool, *link.breaks.borrow()));
        Arc::new(Self { link, current })
    }

    /// Comes with the guard for its connections. No one query may take longer than `patience`.
    pub(super) fn get(&self, patience: Duration) -> (PgPool, Guard) {
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        let breaks = *self.link.breaks.borrow();
        if current.1 != breaks {
            let fresh = resized(&current.0, current.0.options().get_max_connections());
            let (old, _) = std::mem::replace(&mut *current, (fresh, breaks));
            tokio::spawn(async move { timeout(SILENCE, old.close()).await });
        }
        (current.0.clone(), Guard { link: self.link.clone(), breaks, patience })
    }
}

pub(super) fn resized(pool: &PgPool, connections: u32) -> PgPool {
    let options = pool.options().clone().max_connections(connections);
    options.connect_lazy_with(pool.connect_options().as_ref().clone())
}

pub(super) struct Guard {
    link: Arc<Link>,
    breaks: u64,
    patience: Duration,
}

impl Guard {
    /// Resolves when an answer is no longer worth waiting for.
    pub(super) async fn lost(&self) -> sqlx::Error {
        let mut breaks = self.link.breaks.subscribe();
        let broken = breaks.wait_for(|count| *count != self.breaks);
        if timeout(self.patience, broken).await.is_err() {
            // One connection can die alone, and its place in the pool with it.
            self.link.breaks.send_modify(|count| *count += 1);
        }
        silent()
    }

    pub(super) async fn run<T>(
        &self,
        work: impl Future<Output = sqlx::Result<T>>,
    ) -> sqlx::Result<T> {
        tokio::select! {
            biased;
            done = work => done,
            error = self.lost() => Err(error),
        }
    }
}
