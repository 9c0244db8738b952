//! Which definition each environment serves, cached so that a decision need not ask the registry.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use dyad_domain::calls::{DefinitionKey, GetServed, GetVersion, Served};
use dyad_domain::{Definition, EnvironmentName, EnvironmentSummary, Error, Result, TenantId};
use dyad_service::rpc::Client;
use dyad_store::EnvironmentChanged;
use futures::StreamExt;
use moka::future::Cache;
use moka::ops::compute::Op;
use moka::policy::EvictionPolicy;

/// The longest that an old version is served when the notice of a new one is lost.
const SERVED_LIFETIME: Duration = Duration::from_secs(3);
const DEFINITIONS_BYTES: u64 = 512 << 20;

/// A definition whose actions can be found by name.
pub(crate) struct IndexedDefinition {
    pub(crate) definition: Arc<Definition>,
    positions: HashMap<String, usize>,
}

impl IndexedDefinition {
    fn new(definition: Arc<Definition>) -> Self {
        let positions =
            definition.actions.iter().map(|action| action.name.clone()).zip(0..).collect();
        Self { definition, positions }
    }

    /// The ascending positions of the `allowed` actions.
    pub(crate) fn positions(&self, allowed: &[String]) -> Result<Vec<usize>> {
        if allowed.is_empty() {
            return Err(Error::invalid(
                "allowed",
                "`allowed` is empty. Name an action, or leave it out to allow all.",
            ));
        }
        let found = allowed.iter().enumerate().map(|(index, name)| {
            let unknown = || {
                Error::invalid(
                    format!("allowed[{index}]"),
                    format!("There is no action `{name:.255}`."),
                )
            };
            self.positions.get(name).copied().ok_or_else(unknown)
        });
        let mut positions = found.collect::<Result<Vec<_>>>()?;
        positions.sort_unstable();
        positions.dedup();
        Ok(positions)
    }
}

pub(crate) struct Catalogue {
    registry: Client,
    served: Cache<(TenantId, EnvironmentName), Served>,
    definitions: Cache<DefinitionKey, Arc<IndexedDefinition>>,
}

impl Catalogue {
    pub(crate) fn start(registry: Client, cache: dyad_store::Cache) -> Arc<Self> {
        let definitions = Cache::builder()
            .eviction_policy(EvictionPolicy::lru())
            .max_capacity(DEFINITIONS_BYTES)
            .weigher(|_, indexed: &Arc<IndexedDefinition>| {
                indexed.definition.approximate_bytes().min(DEFINITIONS_BYTES as usize / 2) as u32
            })
            .build();
        let served = Cache::builder().time_to_live(SERVED_LIFETIME).build();
        let catalogue = Arc::new(Self { registry, served, definitions });
        tokio::spawn(catalogue.clone().follow_changes(cache));
        catalogue
    }

    pub(crate) async fn resolve(
        &self,
        tenant: TenantId,
        name: &EnvironmentName,
    ) -> Result<(Served, Arc<IndexedDefinition>)> {
        let served = match self.served.get(&(tenant, name.clone())).await {
            Some(served) => served,
            None => self.refresh(tenant, name).await?,
        };
        let fetch = async {
            let version = self
                .registry
                .call(&GetVersion { tenant, name: name.clone(), version: served.version })
                .await?;
            Ok::<_, Error>(Arc::new(IndexedDefinition::new(version.definition)))
        };
        let definition = self
            .definitions
            .try_get_with(DefinitionKey { tenant, digest: served.digest }, fetch)
            .await;
        Ok((served, definition.map_err(Arc::unwrap_or_clone)?))
    }

    /// Makes sure that a caller who was told of a served version gets it from the next decision.
    pub(crate) async fn catch_up(
        &self,
        tenant: TenantId,
        environment: &EnvironmentSummary,
    ) -> Result<()> {
        let known = self.served.get(&(tenant, environment.name.clone())).await;
        if known.map(|served| served.version) < environment.served_version {
            self.refresh(tenant, &environment.name).await?;
        }
        Ok(())
    }

    async fn refresh(&self, tenant: TenantId, name: &EnvironmentName) -> Result<Served> {
        let served = self.registry.call(&GetServed { tenant, name: name.clone() }).await?;
        // Lookups can overtake each other, and the slower one must not bring an old version back.
        let entry = self.served.entry((tenant, name.clone()));
        entry
            .and_compute_with(async |known| match known {
                Some(known) if known.value().version > served.version => Op::Nop,
                _ => Op::Put(served),
            })
            .await;
        Ok(served)
    }

    async fn follow_changes(self: Arc<Self>, cache: dyad_store::Cache) {
        loop {
            if let Ok(changes) = cache.changes().await {
                let mut changes = pin!(changes);
                while let Some(EnvironmentChanged { tenant, name }) = changes.next().await {
                    if self.served.contains_key(&(tenant, name.clone()))
                        && let Err(error) = self.refresh(tenant, &name).await
                    {
                        tracing::debug!(%error, "cannot follow a change");
                    }
                }
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}
