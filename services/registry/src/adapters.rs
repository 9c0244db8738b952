//! Changes what decides in an environment. Scoring builds the new policy first, so that no
//! request waits for it and a policy that cannot be built is never served.

use std::sync::Arc;

use dyad_domain::calls::{
    AdapterChange, ChangeAdapter, CopyEnvironment, DefinitionKey, Encode, Expect, GetBackbones,
    GetPinned, GetServed, Served,
};
use dyad_domain::{
    AdapterId, DefinitionSpec, EnvironmentId, EnvironmentSummary, Error, ErrorKind, Result,
    TenantId, Version,
};
use dyad_store::TenantTx;

use crate::Registry;
use crate::environments::{numbered, save, served};

pub(crate) async fn pinned(registry: Arc<Registry>, call: GetPinned) -> Result<Served> {
    let GetPinned { tenant, name, pin } = call;
    let mut pinned = served(registry.clone(), GetServed { tenant, name: name.clone() }).await?;
    let mut tx = registry.database.tenant(tenant).await?;
    pinned.canary = None;
    if let Some(version) = pin.version {
        let environment = tx.existing_environment(&name).await?;
        let found = numbered(&mut tx, &environment, version).await;
        (pinned.version, pinned.digest) = (version, found.map_err(|error| error.at("version"))?.1);
    }
    if pin.adapter.is_some() || pin.untrained {
        check_own(&mut tx, pinned.environment, pin.adapter).await?;
        pinned.adapter = tx.adapter_files(pin.adapter).await?;
    }
    if let Some(id) = pinned
        .adapter
        .first()
        .map(|file| file.id)
        .filter(|_| pin.adapter.is_some() || pin.version.is_some())
    {
        let definition = tx.version(pinned.environment, pinned.version).await?.0.definition;
        drop(tx);
        let backbones = registry.scoring.call(&GetBackbones {}).await?;
        let features = backbones.find(definition.backbone.as_deref())?.features;
        if pinned.adapter.iter().all(|file| file.features != features) {
            return Err(for_another_model(id).at(if pin.adapter.is_some() {
                "adapter"
            } else {
                "version"
            }));
        }
    }
    Ok(pinned)
}

pub(crate) async fn change(
    registry: Arc<Registry>,
    ChangeAdapter { tenant, name, change, once }: ChangeAdapter,
) -> Result<EnvironmentSummary> {
    let mut tx = registry.database.tenant(tenant).await?;
    if let Some(reply) = tx.earlier_reply(once.as_ref()).await? {
        return Ok(reply);
    }
    let environment = tx.existing_environment(&name).await?;
    let adapter = target(&mut tx, environment.id, environment.adapter, change).await?;
    registry.prepare(tx, tenant, &environment, adapter).await?;

    let mut tx = registry.database.tenant(tenant).await?;
    if let Some(reply) = tx.earlier_reply(once.as_ref()).await? {
        return Ok(reply);
    }
    let (id, current) = (environment.id, tx.lock_adapter(environment.id).await?);
    let adapter = target(&mut tx, id, current, change).await?;
    match change {
        AdapterChange::Promote(_) => tx.promote(id, adapter).await?,
        AdapterChange::RollBack => tx.serve_adapter(id, adapter).await?,
        AdapterChange::StopCanary => tx.stop_canaries(id).await?,
        AdapterChange::StartCanary { adapter, share } => {
            tx.stop_canaries(id).await?;
            tx.queue_canary(id, adapter, share).await?;
        }
    }
    // A follow-up would undo the tenant's choice, unless that was its own job's adapter.
    if adapter.is_none() || adapter != tx.adapters_from(id, None, 1).await?.pop() {
        tx.cancel_follow_ups(id).await?;
    }
    let summary = tx.existing_environment(&name).await?;
    let summary = tx.commit_reply(once.as_ref(), summary).await?;
    registry.cache.announce(tenant).await;
    Ok(summary)
}

/// The adapter that the change puts to work.
async fn target(
    tx: &mut TenantTx,
    environment: EnvironmentId,
    current: Option<AdapterId>,
    change: AdapterChange,
) -> Result<Option<AdapterId>> {
    let conflict = |detail: &str| Error::new(ErrorKind::Conflict, detail);
    let adapter = match change {
        AdapterChange::Promote(adapter) => adapter,
        AdapterChange::StopCanary => None,
        AdapterChange::StartCanary { adapter, .. } if current == Some(adapter) => {
            return Err(conflict("This adapter is promoted already.").at("adapter"));
        }
        AdapterChange::StartCanary { adapter, .. } => Some(adapter),
        AdapterChange::RollBack => {
            tx.previous_adapter(environment, current).await?.ok_or_else(|| {
                conflict("The untrained model decides, and there is nothing to go back to.")
            })?
        }
    };
    check_own(tx, environment, adapter).await.map(|()| adapter)
}

/// The target gets the source's served version and adapter, both in one step.
pub(crate) async fn copy(
    registry: Arc<Registry>,
    CopyEnvironment { tenant, name, to, once }: CopyEnvironment,
) -> Result<EnvironmentSummary> {
    let (tx, source) = registry.database.environment(tenant, &name).await?;
    if to == name {
        return Err(Error::invalid("to", "`to` is the environment itself. Name another."));
    }
    // The copy has the same texts, so this leaves nothing to encode for it.
    registry.prepare(tx, tenant, &source, source.adapter).await?;

    let mut tx = registry.database.tenant(tenant).await?;
    if let Some(reply) = tx.earlier_reply(once.as_ref()).await? {
        return Ok(reply);
    }
    let (original, _) =
        tx.version(source.id, source.served_version.unwrap_or(source.version)).await?;
    let spec = |target: Option<&_>| DefinitionSpec::copy_of(&original.definition, target);
    let saved = save(&mut tx, &to, &Expect::Anything, spec).await?;
    let (target, version) = (tx.existing_environment(&to).await?.id, saved.0.version);
    tx.serve_version(target, version).await?;
    tx.promote(target, source.adapter).await?;
    tx.cancel_follow_ups(target).await?;

    let summary = tx.existing_environment(&to).await?;
    let summary = tx.commit_reply(once.as_ref(), summary).await?;
    registry.cache.announce(tenant).await;
    Ok(summary)
}

impl Registry {
    /// Ends the transaction first, so that no lock or connection waits for scoring.
    async fn prepare(
        &self,
        mut tx: TenantTx,
        tenant: TenantId,
        environment: &EnvironmentSummary,
        adapter: Option<AdapterId>,
    ) -> Result<()> {
        // The untrained model needs no check, so a tenant can go back to it whatever is down.
        let Some(id) = adapter else { return Ok(()) };
        let version = environment.served_version.unwrap_or(environment.version);
        let (Version { definition, .. }, digest) = tx.version(environment.id, version).await?;
        let (key, adapter) = (DefinitionKey { tenant, digest }, tx.adapter_files(adapter).await?);
        drop(tx);
        let fits = self.scoring.call(&Encode { key, definition, adapter }).await?;
        fits.then_some(()).ok_or_else(|| for_another_model(id))
    }
}

fn for_another_model(id: AdapterId) -> Error {
    Error::new(ErrorKind::Conflict, format!("{id} was trained for another model. Run a new job."))
}

async fn check_own(
    tx: &mut TenantTx,
    environment: EnvironmentId,
    adapter: Option<AdapterId>,
) -> Result<()> {
    if adapter.is_some() && tx.adapters_from(environment, adapter, 1).await?.pop() != adapter {
        let detail = "There is no adapter with this id in this environment.";
        return Err(Error::new(ErrorKind::NotFound, detail).at("adapter"));
    }
    Ok(())
}
