//! Rate limits that all gateways share, without a trip to Redis for each request.
//!
//! Whatever is let through adds to a debt, in seconds of the allowed rate, which time pays off. Each
//! gateway decides by the debt that it knows, and exchanges its part with Redis ten times a second.
//! What several let through in between is owed afterwards. Without Redis, each limits by itself.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use dyad_domain::{Digest, Profile, TenantId};
use dyad_store::Cache;

const EXCHANGE: Duration = Duration::from_millis(100);
/// Redis counts in whole ones of these. The rest waits for the next exchange.
const UNIT: Duration = Duration::from_millis(1);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Rate {
    /// With the limit, so that a new one starts without debt.
    Requests(TenantId, NonZeroU32),
    Tokens(TenantId, NonZeroU32),
    /// Without a tenant: of sign-ins, and of credentials that are wrong or lack the scope.
    Refusals(Option<TenantId>),
    /// With an address or a key.
    SignIns(Digest),
}

impl Rate {
    /// With what so many of them cost.
    pub(crate) fn tokens(profile: &Profile, count: usize) -> (Self, Duration) {
        let limit = profile.limits.tokens_per_second;
        (Self::Tokens(profile.id, limit), Duration::from_secs(count as u64) / limit.get())
    }

    fn name(self) -> String {
        match self {
            Self::Requests(tenant, limit) => format!("{tenant}:requests:{limit}"),
            Self::Tokens(tenant, limit) => format!("{tenant}:tokens:{limit}"),
            Self::Refusals(Some(tenant)) => format!("{tenant}:refusals"),
            Self::Refusals(None) => "refusals".into(),
            Self::SignIns(digest) => format!("sign-ins:{digest}"),
        }
    }
}

struct Debt {
    paid_at: Instant,
    unshared: Duration,
}

#[derive(Default)]
pub(crate) struct Rates(Mutex<HashMap<Rate, Debt>>);

impl Rates {
    pub(crate) fn start(cache: Cache) -> Arc<Self> {
        let rates = Arc::new(Self::default());
        let shared = rates.clone();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(EXCHANGE).await;
                shared.exchange(&cache).await;
            }
        });
        rates
    }

    fn debts(&self) -> MutexGuard<'_, HashMap<Rate, Debt>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Adds `cost`, unless the debt would pass `burst`. Then it answers how long to wait.
    pub(crate) fn spend(
        &self,
        rate: Rate,
        cost: Duration,
        burst: Duration,
    ) -> Result<(), Duration> {
        let (mut debts, now) = (self.debts(), Instant::now());
        let debt = debts.entry(rate).or_insert(Debt { paid_at: now, unshared: Duration::ZERO });
        let owed = debt.paid_at.saturating_duration_since(now) + cost;
        if owed > burst {
            return Err(owed - burst);
        }
        *debt = Debt { paid_at: now + owed, unshared: debt.unshared + cost };
        Ok(())
    }

    /// For what is known only afterwards.
    pub(crate) fn charge(&self, rate: Rate, cost: Duration) {
        self.spend(rate, cost, Duration::MAX).ok();
    }

    pub(crate) fn charge_tokens(&self, profile: &Profile, tokens: usize) {
        let (rate, cost) = Rate::tokens(profile, tokens);
        self.charge(rate, cost);
    }

    async fn exchange(&self, cache: &Cache) {
        let (now, mut shared, mut costs) = (Instant::now(), Vec::new(), Vec::new());
        self.debts().retain(|rate, debt| {
            if debt.unshared >= UNIT {
                let whole = Duration::from_millis(debt.unshared.as_millis() as u64);
                debt.unshared -= whole;
                shared.push(*rate);
                costs.push((rate.name(), whole));
            }
            debt.paid_at + EXCHANGE > now
        });
        if costs.is_empty() {
            return;
        }
        let Ok(totals) = cache.spend(&costs).await else { return };
        let mut debts = self.debts();
        for (rate, total) in shared.into_iter().zip(totals) {
            let debt = debts.entry(rate).or_insert(Debt { paid_at: now, unshared: Duration::ZERO });
            debt.paid_at = debt.paid_at.max(now + total + debt.unshared);
        }
    }
}
