//! Whether this process should be sent work. Like its metrics, that is one state for the process.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::anyhow;
use dyad_domain::{Dependency, Error, ErrorKind, Result};
use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use prometheus::{IntGaugeVec, register_int_gauge_vec};

/// A probe is answered within this, whatever hangs.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Phase {
    Starting,
    Serving,
    Stopping,
}

#[derive(Clone)]
struct Check {
    needed: bool,
    run: Arc<dyn Fn() -> BoxFuture<'static, Result<()>> + Send + Sync>,
}

struct Health {
    phase: Phase,
    checks: BTreeMap<&'static str, Check>,
}

static UP: LazyLock<IntGaugeVec> = LazyLock::new(|| {
    register_int_gauge_vec!("dyad_dependency_up", "Whether a dependency answers", &["dependency"])
        .expect("a new metric")
});

fn health() -> MutexGuard<'static, Health> {
    static HEALTH: Mutex<Health> =
        Mutex::new(Health { phase: Phase::Starting, checks: BTreeMap::new() });
    HEALTH.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The process is unready while this is away.
pub fn needs<D: Dependency>(dependency: D) -> D {
    register(dependency, true)
}

/// The process goes on without this, and only its metrics tell.
pub fn uses<D: Dependency>(dependency: D) -> D {
    register(dependency, false)
}

fn register<D: Dependency>(dependency: D, needed: bool) -> D {
    let kept = dependency.clone();
    let run = move || {
        let dependency = kept.clone();
        async move { dependency.check().await }.boxed()
    };
    health().checks.insert(dependency.name(), Check { needed, run: Arc::new(run) });
    dependency
}

pub(crate) fn enter(phase: Phase) {
    health().phase = phase;
}

pub(crate) fn starting() -> Error {
    Error::new(ErrorKind::Unavailable, "Dyad is starting. Try again shortly.")
}

/// The answer to `/readyz`.
pub async fn readiness() -> Result<&'static str> {
    let phase = health().phase;
    match phase {
        Phase::Starting => Err(starting()),
        Phase::Stopping => Err(Error::new(ErrorKind::Unavailable, "This process is stopping.")),
        // Probes come every second, and the cause is logged by whatever work fails.
        Phase::Serving => match check(|check| check.needed).await {
            Ok(()) => Ok("ready"),
            Err(error) => {
                tracing::debug!(%error, "not ready");
                Err(Error { cause: None, ..error })
            }
        },
    }
}

/// Brings `dyad_dependency_up` up to date.
pub(crate) async fn measure() {
    check(|_| true).await.ok();
}

async fn check(wanted: fn(&Check) -> bool) -> Result<()> {
    let checks = health().checks.clone().into_iter().filter(|(_, check)| wanted(check));
    let outcomes = checks.map(|(name, check)| async move {
        let silent = |_| Err(Error::unavailable(&format!("`{name}`"), anyhow!("{name} is silent")));
        let outcome = tokio::time::timeout(PATIENCE, (check.run)()).await.unwrap_or_else(silent);
        UP.with_label_values(&[name]).set(outcome.is_ok().into());
        outcome
    });
    join_all(Vec::from_iter(outcomes)).await.into_iter().collect()
}
