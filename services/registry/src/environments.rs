use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use dyad_domain::calls::{
    Expect, GetEnvironment, GetServed, GetVersion, ListEnvironments, PutEnvironment, Served,
};
use dyad_domain::{
    ActionId, Definition, Environment, EnvironmentName, EnvironmentSummary, Error, ErrorKind,
    Result, TenantId, Version,
};
use dyad_store::TenantTx;
use tokio::time::{Instant, timeout_at};

use crate::Registry;

/// Most edits are encoded within this, so their answer already says `ready`.
const EDIT_PATIENCE: Duration = Duration::from_secs(3);
const FIRST_VERSION_PATIENCE: Duration = Duration::from_secs(8);
/// Another replica may be the one that finishes an encoding.
const RECHECK: Duration = Duration::from_millis(250);

pub(crate) async fn put(registry: Arc<Registry>, call: PutEnvironment) -> Result<Environment> {
    let PutEnvironment { tenant, name, spec, expect } = call;
    let mut tx = registry.database.tenant(tenant).await?;
    let id = tx.lock_environment(&name).await?;
    let latest = match tx.environment(&name).await? {
        Some(summary) => Some(saved(&mut tx, &summary, summary.version).await?),
        None => None,
    };
    let mut version = latest.as_ref().map_or(0, |latest| latest.version);
    check_expectation(&expect, version)?;

    let previous = latest.as_ref().map(|latest| &*latest.definition);
    let definition = spec.resolve(previous, &tx.known_actions(id).await?)?;
    if previous != Some(&definition) {
        version += 1;
        tx.add_version(id, version, &definition, newly_named(previous, &definition)).await?;
    }
    tx.commit().await?;
    registry.version_added.notify_one();

    let summary = registry.await_served(tenant, &name, version, EDIT_PATIENCE).await?;
    if summary.version == version {
        Ok(Environment { summary, definition: Arc::new(definition) })
    } else {
        get(registry, GetEnvironment { tenant, name }).await
    }
}

pub(crate) async fn get(registry: Arc<Registry>, call: GetEnvironment) -> Result<Environment> {
    let mut tx = registry.database.tenant(call.tenant).await?;
    let summary = existing(&mut tx, &call.name).await?;
    let definition = saved(&mut tx, &summary, summary.version).await?.definition;
    Ok(Environment { summary, definition })
}

pub(crate) async fn list(
    registry: Arc<Registry>,
    call: ListEnvironments,
) -> Result<Vec<EnvironmentSummary>> {
    registry
        .database
        .tenant(call.tenant)
        .await?
        .environments_after(call.after.as_ref(), call.limit)
        .await
}

pub(crate) async fn version(registry: Arc<Registry>, call: GetVersion) -> Result<Version> {
    let mut tx = registry.database.tenant(call.tenant).await?;
    let summary = existing(&mut tx, &call.name).await?;
    saved(&mut tx, &summary, call.version).await
}

pub(crate) async fn served(
    registry: Arc<Registry>,
    GetServed { tenant, name }: GetServed,
) -> Result<Served> {
    let progress = registry.await_served(tenant, &name, 1, FIRST_VERSION_PATIENCE).await?.progress;
    registry.database.tenant(tenant).await?.served(&name).await?.ok_or_else(|| {
        let (done, total) = (progress.done, progress.total);
        Error::new(
            ErrorKind::Unavailable,
            format!("`{name}` is still encoding: {done} of {total} actions are done."),
        )
    })
}

impl Registry {
    /// The environment once it serves `version` or a later one, or as it is when patience runs out.
    async fn await_served(
        &self,
        tenant: TenantId,
        name: &EnvironmentName,
        version: i32,
        patience: Duration,
    ) -> Result<EnvironmentSummary> {
        let deadline = Instant::now() + patience;
        loop {
            let served = self.version_served.notified();
            let summary = existing(&mut self.database.tenant(tenant).await?, name).await?;
            if summary.served_version >= Some(version) || Instant::now() >= deadline {
                return Ok(summary);
            }
            timeout_at(deadline.min(Instant::now() + RECHECK), served).await.ok();
        }
    }
}

async fn existing(tx: &mut TenantTx, name: &EnvironmentName) -> Result<EnvironmentSummary> {
    tx.environment(name).await?.ok_or_else(|| {
        let detail = format!(
            "There is no environment `{name}`. Create it with `PUT /v1/environments/{name}`."
        );
        Error::new(ErrorKind::NotFound, detail)
    })
}

async fn saved(
    tx: &mut TenantTx,
    environment: &EnvironmentSummary,
    version: i32,
) -> Result<Version> {
    let (saved, _) = tx.version(environment.id, version).await?.ok_or_else(|| {
        let detail = format!("`{}` has versions 1 to {}.", environment.name, environment.version);
        Error::new(ErrorKind::NotFound, detail)
    })?;
    Ok(saved)
}

/// `latest` is 0 for a new environment.
fn check_expectation(expect: &Expect, latest: i32) -> Result<()> {
    let detail = match expect {
        Expect::Exists | Expect::OneOf(_) if latest == 0 => {
            "The environment does not exist yet.".into()
        }
        Expect::OneOf(versions) if !versions.contains(&latest) => {
            format!(
                "The environment is now at version {latest}. Fetch it and make your edit again."
            )
        }
        _ => return Ok(()),
    };
    Err(Error::new(ErrorKind::Outdated, detail).at("If-Match"))
}

fn newly_named(previous: Option<&Definition>, definition: &Definition) -> Vec<(ActionId, String)> {
    let before = previous.into_iter().flat_map(|previous| &previous.actions);
    let before: HashSet<_> = before.map(|action| (action.id, &action.name)).collect();
    let named =
        definition.actions.iter().filter(|action| !before.contains(&(action.id, &action.name)));
    named.map(|action| (action.id, action.name.clone())).collect()
}
