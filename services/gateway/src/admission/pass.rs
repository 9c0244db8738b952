use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::http::Method;
use dyad_domain::{Error, ErrorKind, Limits, Profile, Result, Scope, TenantId};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::accounts::{Account, Held};
use crate::rates::{Rate, Rates};

/// A tenant that has been quiet may use this much of its rates at once.
pub(super) const BURST: Duration = Duration::from_secs(2);
const TURN_PATIENCE: Duration = Duration::from_secs(120);
/// Well within the burst, so that one mistake does not get the next request refused.
const DEAREST_FAILURE: Duration = Duration::from_millis(500);
const BYTES_PER_TOKEN: usize = 4;

/// A request's part of its tenant's limits, which it holds until this is dropped.
pub(crate) struct Pass {
    profile: Arc<Profile>,
    pub(super) account: Arc<Account>,
    rates: Arc<Rates>,
    scope: Option<Scope>,
    stores: bool,
    pub(super) body: Held,
    succeeded: AtomicBool,
    turn: Mutex<Option<OwnedSemaphorePermit>>,
}

fn too_many(limit: &str, what: String, wait: Option<Duration>) -> Error {
    let detail = format!("Your limit is {what}. Slow down, or ask the operator for more.");
    Error { retry_after: wait, ..Error::new(ErrorKind::Overloaded, detail).at(limit) }
}

async fn wait_for(turns: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit> {
    let turn = tokio::time::timeout(TURN_PATIENCE, turns.clone().acquire_owned()).await;
    let detail = "Your earlier requests are still running. Try again shortly.";
    turn.map_err(|_| Error::new(ErrorKind::Overloaded, detail))?.map_err(Error::internal)
}

impl Pass {
    pub(crate) fn new(
        (profile, account): (Arc<Profile>, Arc<Account>),
        rates: Arc<Rates>,
        scope: Option<Scope>,
        method: &Method,
    ) -> Self {
        account.requests.fetch_add(1, Relaxed);
        account.count(|used| used.counts.requests += 1);
        let stores = matches!(scope, Some(Scope::Decide | Scope::Write))
            && matches!(*method, Method::POST | Method::PUT);
        let (body, (succeeded, turn)) = (account.hold(), Default::default());
        Self { profile, account, rates, scope, stores, body, succeeded, turn }
    }

    /// Keys and settings can be managed whatever a runaway client has used up.
    pub(crate) async fn admit(&self) -> Result<()> {
        let (Profile { id, limits, .. }, account) = (&*self.profile, &self.account);
        let Limits { requests_per_second, tokens_per_second, concurrent_requests, .. } = *limits;
        let spare = if self.scope == Some(Scope::Admin) { 2 } else { 1 };
        if account.requests.load(Relaxed) > i64::from(concurrent_requests.get()) * i64::from(spare)
        {
            let what = format!("{concurrent_requests} requests at once");
            return Err(too_many("concurrent_requests", what, None));
        }
        if self.scope == Some(Scope::Decide) {
            let (rate, nothing) = Rate::tokens(&self.profile, 0);
            self.rates.spend(rate, nothing, BURST).map_err(|wait| {
                let what = format!("{tokens_per_second} tokens a second");
                too_many("tokens_per_second", what, Some(wait))
            })?;
        }
        let cost = Duration::from_secs(1) / requests_per_second.get();
        self.rates.spend(Rate::Requests(*id, requests_per_second), cost, BURST * spare).map_err(
            |wait| {
                let what = format!("{requests_per_second} requests a second");
                too_many("requests_per_second", what, Some(wait))
            },
        )?;
        if self.stores && account.stored_bytes.load(Relaxed) >= i64::from(limits.storage_mib) << 20
        {
            let detail = format!(
                "You have stored your limit of {} MiB. Delete something, set a shorter \
                 `retention_days`, or ask the operator for more.",
                limits.storage_mib
            );
            return Err(Error::new(ErrorKind::OverLimit, detail).at("storage_mib"));
        }
        if matches!(self.scope, Some(Scope::Read | Scope::Write)) {
            self.set_turn(Some(wait_for(&account.turns).await?));
            self.body.add(0)?;
        }
        Ok(())
    }

    fn set_turn(&self, turn: Option<OwnedSemaphorePermit>) {
        *self.turn.lock().unwrap_or_else(PoisonError::into_inner) = turn;
    }

    /// It takes the place of the request's turn, so that slow uploads hold up nothing else.
    pub(crate) async fn upload_turn(&self) -> Result<OwnedSemaphorePermit> {
        self.set_turn(None);
        wait_for(&self.account.uploads).await
    }

    pub(super) fn tenant(&self) -> TenantId {
        self.profile.id
    }

    pub(super) fn settle(&self, succeeded: bool, refused: bool) {
        self.succeeded.store(succeeded, Relaxed);
        // Decisions are counted where they are logged.
        let stored = succeeded && self.stores && self.scope != Some(Scope::Decide);
        self.account.count(|used| {
            used.counts.refused += i64::from(refused);
            used.bytes += i64::from(stored) * self.body.bytes();
        });
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        self.account.requests.fetch_sub(1, Relaxed);
        // Otherwise large requests that fail, or are abandoned, would keep the cores busy for free.
        let tokens = self.body.bytes() as usize / BYTES_PER_TOKEN;
        if self.scope == Some(Scope::Decide) && tokens > 0 && !*self.succeeded.get_mut() {
            let (rate, cost) = Rate::tokens(&self.profile, tokens);
            self.rates.charge(rate, cost.min(DEAREST_FAILURE));
        }
    }
}
