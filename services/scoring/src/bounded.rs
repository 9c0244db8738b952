use std::hash::Hash;
use std::time::Duration;

use moka::policy::EvictionPolicy;
use moka::sync::Cache;

/// A replica may miss the notice of a deletion, so nothing stays unused for ever.
const IDLE: Duration = Duration::from_secs(24 * 3600);

/// A cache that drops its least recently used values past a budget. A value that is over the whole
/// budget is kept, alone, because otherwise every decision would make it again.
pub(crate) fn bounded_cache<K, V>(budget_mib: u32, bytes: fn(&V) -> usize) -> Cache<K, V>
where
    K: Hash + Eq + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    bounded_cache_for(budget_mib, IDLE, bytes)
}

/// The same, and a value that is unused for `idle` goes too.
pub(crate) fn bounded_cache_for<K, V>(
    budget_mib: u32,
    idle: Duration,
    bytes: fn(&V) -> usize,
) -> Cache<K, V>
where
    K: Hash + Eq + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    let budget_kib = budget_mib.saturating_mul(1024).max(1);
    Cache::builder()
        .eviction_policy(EvictionPolicy::lru())
        .time_to_idle(idle)
        .max_capacity(budget_kib.into())
        .weigher(move |_, value| bytes(value).div_ceil(1024).clamp(1, budget_kib as usize) as u32)
        .build()
}

pub(crate) fn drop_where<K, V>(cache: &Cache<K, V>, unwanted: impl Fn(&K) -> bool)
where
    K: Hash + Eq + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    cache.iter().filter(|(key, _)| unwanted(key)).for_each(|(key, _)| cache.invalidate(&*key));
    cache.run_pending_tasks();
}
