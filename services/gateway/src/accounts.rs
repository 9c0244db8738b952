//! What each tenant has under way at this gateway, and what it has used since that was last written.

use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use dyad_domain::{Error, ErrorKind, Profile, Result, TenantId};
use dyad_store::{Database, Metered};
use moka::sync::Cache;
use tokio::sync::Semaphore;

use crate::changes::{Answers, Changes};

const METERING: Duration = Duration::from_secs(1);
const IDLE: Duration = Duration::from_secs(3600);
const OTHER_REQUESTS_AT_ONCE: usize = 8;
const FILES_AT_ONCE: usize = 2;
const BUSY_REQUESTS: i64 = 32;
const HELD_BYTES: i64 = 256 << 20;

pub(crate) struct Account {
    pub(crate) requests: AtomicI64,
    held_bytes: AtomicI64,
    /// For all but decisions and feedback, because those may be slow or have large answers.
    pub(crate) turns: Arc<Semaphore>,
    pub(crate) uploads: Arc<Semaphore>,
    pub(crate) stored_bytes: AtomicI64,
    used: Mutex<Metered>,
}

/// Memory that counts against the tenant's share until this is dropped.
pub(crate) struct Held {
    account: Arc<Account>,
    bytes: AtomicI64,
}

impl Held {
    /// Fails if the share was used up before. The bytes count even so.
    pub(crate) fn add(&self, bytes: usize) -> Result<()> {
        self.bytes.fetch_add(bytes as i64, Ordering::Relaxed);
        if self.account.held_bytes.fetch_add(bytes as i64, Ordering::Relaxed) > HELD_BYTES {
            let detail = format!(
                "{} MiB of your requests and answers are under way. Slow down.",
                HELD_BYTES >> 20
            );
            return Err(Error::new(ErrorKind::Overloaded, detail).at("bytes_under_way"));
        }
        Ok(())
    }

    pub(crate) fn bytes(&self) -> i64 {
        self.bytes.load(Ordering::Relaxed)
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.account.held_bytes.fetch_sub(self.bytes(), Ordering::Relaxed);
    }
}

impl Account {
    pub(crate) fn is_busy(&self) -> bool {
        self.requests.load(Ordering::Relaxed) > BUSY_REQUESTS
    }

    pub(crate) fn hold(self: &Arc<Self>) -> Held {
        Held { account: self.clone(), bytes: AtomicI64::new(0) }
    }

    pub(crate) fn count<T>(&self, change: impl FnOnce(&mut Metered) -> T) -> T {
        change(&mut self.used.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

pub(crate) struct Accounts {
    database: Database,
    profiles: Answers<TenantId, Arc<Profile>>,
    open: Cache<TenantId, Arc<Account>>,
}

impl Accounts {
    pub(crate) fn start(database: Database, changes: Arc<Changes>) -> Arc<Self> {
        let open = Cache::builder().time_to_idle(IDLE).build();
        let accounts = Arc::new(Self { database, profiles: Answers::new(changes), open });
        let metered = accounts.clone();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(METERING).await;
                metered.write_usage().await;
            }
        });
        accounts
    }

    pub(crate) async fn of(&self, tenant: TenantId) -> Result<(Arc<Profile>, Arc<Account>)> {
        let read = || async { self.database.tenant(tenant).await?.profile().await.map(Arc::new) };
        let profile = self.profiles.get(tenant, |_| tenant, read).await?;
        let account = self.open.get_with(tenant, || {
            Arc::new(Account {
                requests: AtomicI64::new(0),
                held_bytes: AtomicI64::new(0),
                turns: Arc::new(Semaphore::new(OTHER_REQUESTS_AT_ONCE)),
                uploads: Arc::new(Semaphore::new(FILES_AT_ONCE)),
                stored_bytes: profile.stored_bytes.into(),
                used: Mutex::default(),
            })
        });
        Ok((profile, account))
    }

    /// What cannot be written now is kept for the next time.
    pub(crate) async fn write_usage(&self) {
        let taken =
            self.open.iter().map(|(tenant, account)| (*tenant, account.count(std::mem::take)));
        let used = Vec::from_iter(taken.filter(|(_, used)| *used != Metered::default()));
        if used.is_empty() {
            return;
        }
        match self.database.meter(&used).await {
            Ok(stored) => stored.into_iter().for_each(|(tenant, bytes)| {
                self.open
                    .get(&tenant)
                    .inspect(|own| own.stored_bytes.store(bytes, Ordering::Relaxed));
            }),
            Err(error) => {
                tracing::debug!(%error, "cannot write the usage");
                for (tenant, unwritten) in used {
                    self.open.get(&tenant).inspect(|own| own.count(|used| *used += unwritten));
                }
            }
        }
    }
}
