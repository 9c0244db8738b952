use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use dyad_domain::calls::{
    Expect, GetBackbones, GetEnvironment, GetServed, GetVersion, ListEnvironments, PutEnvironment,
    Served,
};
use dyad_domain::{
    ActionId, Definition, DefinitionSpec, Digest, Environment, EnvironmentName, EnvironmentSummary,
    Error, ErrorKind, Result, TenantId, Version,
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
    if spec.backbone.is_some() {
        registry.scoring.call(&GetBackbones {}).await?.find(spec.backbone.as_deref())?;
    }
    let mut tx = registry.database.tenant(tenant).await?;
    let (Version { version, definition, .. }, _) = save(&mut tx, &name, &expect, |_| spec).await?;
    tx.commit().await?;
    registry.version_added.notify_one();

    let summary = registry.await_served(tenant, &name, version, EDIT_PATIENCE).await?;
    if summary.version == version {
        Ok(Environment { summary, definition })
    } else {
        get(registry, GetEnvironment { tenant, name }).await
    }
}

/// Locks the environment and adds a version, unless the latest is the same. `spec` gets the latest.
pub(crate) async fn save(
    tx: &mut TenantTx,
    name: &EnvironmentName,
    expect: &Expect,
    spec: impl FnOnce(Option<&Definition>) -> DefinitionSpec,
) -> Result<(Version, Digest)> {
    let id = tx.lock_environment(name).await?;
    let latest = match tx.environment(name).await? {
        Some(summary) => Some(tx.version(id, summary.version).await?.0),
        None => None,
    };
    let mut version = latest.as_ref().map_or(0, |latest| latest.version);
    expect.check(version)?;

    let previous = latest.as_ref().map(|latest| &*latest.definition);
    let definition = spec(previous).resolve(previous, &tx.known_actions(id).await?)?;
    if previous != Some(&definition) {
        version += 1;
        tx.add_version(id, version, &definition, newly_named(previous, &definition)).await?;
    }
    tx.version(id, version).await
}

pub(crate) async fn get(registry: Arc<Registry>, call: GetEnvironment) -> Result<Environment> {
    let (mut tx, summary) = registry.database.environment(call.tenant, &call.name).await?;
    let definition = tx.version(summary.id, summary.version).await?.0.definition;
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
    let (mut tx, summary) = registry.database.environment(call.tenant, &call.name).await?;
    numbered(&mut tx, &summary, call.version).await.map(|(version, _)| version)
}

pub(crate) async fn served(
    registry: Arc<Registry>,
    GetServed { tenant, name }: GetServed,
) -> Result<Served> {
    if let Some(served) = registry.database.tenant(tenant).await?.served(&name).await? {
        return Ok(served);
    }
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
            let summary = self.database.environment(tenant, name).await?.1;
            if summary.served_version >= Some(version) || Instant::now() >= deadline {
                return Ok(summary);
            }
            timeout_at(deadline.min(Instant::now() + RECHECK), served).await.ok();
        }
    }
}

/// The version that a caller asked for by its number.
pub(crate) async fn numbered(
    tx: &mut TenantTx,
    environment: &EnvironmentSummary,
    version: i32,
) -> Result<(Version, Digest)> {
    if !(1..=environment.version).contains(&version) {
        let detail = format!("`{}` has versions 1 to {}.", environment.name, environment.version);
        return Err(Error::new(ErrorKind::NotFound, detail));
    }
    tx.version(environment.id, version).await
}

fn newly_named(previous: Option<&Definition>, definition: &Definition) -> Vec<(ActionId, String)> {
    let before = previous.into_iter().flat_map(|previous| &previous.actions);
    let before: HashSet<_> = before.map(|action| (action.id, &action.name)).collect();
    let named =
        definition.actions.iter().filter(|action| !before.contains(&(action.id, &action.name)));
    named.map(|action| (action.id, action.name.clone())).collect()
}
