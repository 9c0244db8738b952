//! What decides in each environment, cached so that a decision need not ask the registry.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use dyad_domain::calls::{
    DefinitionKey, FindServed, Forget, GetPinned, GetServed, GetVersion, Pin, Served,
};
use dyad_domain::{
    ActionId, Definition, EnvironmentId, EnvironmentName, Error, Inline, Result, TenantId,
};
use dyad_service::rpc::Client;
use dyad_store::TenantTx;
use moka::future::Cache;
use moka::policy::EvictionPolicy;

use crate::changes::{Answers, Changes};

const DEFINITIONS_BYTES: u64 = 512 << 20;
/// In case the notice of a deletion is missed.
const IDLE: Duration = Duration::from_secs(24 * 3600);

/// A definition whose actions can be found by name.
pub(crate) struct IndexedDefinition {
    pub(crate) definition: Arc<Definition>,
    positions: HashMap<String, usize>,
}

impl IndexedDefinition {
    pub(crate) fn new(definition: Arc<Definition>) -> Self {
        let positions =
            definition.actions.iter().map(|action| action.name.clone()).zip(0..).collect();
        Self { definition, positions }
    }

    pub(crate) fn position(&self, field: &str, name: &str) -> Result<usize> {
        let unknown = || Error::invalid(field, format!("There is no action `{name:.255}`."));
        self.positions.get(name).copied().ok_or_else(unknown)
    }

    pub(crate) fn id(&self, field: &str, name: &str) -> Result<ActionId> {
        Ok(self.definition.actions[self.position(field, name)?].id)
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
            self.position("", name).map_err(|error| error.at(format!("allowed[{index}]")))
        });
        let mut positions = found.collect::<Result<Vec<_>>>()?;
        positions.sort_unstable();
        positions.dedup();
        Ok(positions)
    }
}

type Environment = (TenantId, EnvironmentName);

pub(crate) struct Catalogue {
    registry: Client,
    served: Answers<(Environment, Pin), Arc<Served>>,
    /// The same for inline questions, most of which have no environment.
    adopted: Answers<Environment, Option<Arc<Served>>>,
    definitions: Cache<DefinitionKey, Arc<IndexedDefinition>>,
}

impl Catalogue {
    pub(crate) fn new(registry: Client, changes: Arc<Changes>) -> Self {
        let definitions = Cache::builder()
            .eviction_policy(EvictionPolicy::lru())
            .time_to_idle(IDLE)
            .support_invalidation_closures()
            .max_capacity(DEFINITIONS_BYTES)
            .weigher(|_, indexed: &Arc<IndexedDefinition>| {
                indexed.definition.approximate_bytes().min(DEFINITIONS_BYTES as usize / 2) as u32
            })
            .build();
        let (served, adopted) = (Answers::new(changes.clone()), Answers::new(changes));
        Self { registry, served, adopted, definitions }
    }

    pub(crate) fn forget(&self, notice: Forget) {
        self.definitions.invalidate_entries_if(move |key, _| notice.covers(*key)).ok();
    }

    pub(crate) async fn resolve(
        &self,
        tenant: TenantId,
        name: &EnvironmentName,
        pin: Pin,
    ) -> Result<(Arc<Served>, Arc<IndexedDefinition>)> {
        let lookup = || async {
            let name = name.clone();
            Ok::<_, Error>(Arc::new(if pin == Pin::default() {
                self.registry.call(&GetServed { tenant, name }).await?
            } else {
                self.registry.call(&GetPinned { tenant, name, pin }).await?
            }))
        };
        let served = self.served.get(((tenant, name.clone()), pin), |_| tenant, lookup).await?;
        let key = DefinitionKey { tenant, digest: served.digest };
        let definition = self.definition(key, name, served.version).await?;
        Ok((served, definition))
    }

    /// The environment that feedback has made of the question, if it can answer it.
    pub(crate) async fn adopted(
        &self,
        tenant: TenantId,
        question: &Inline,
    ) -> Result<Option<(Arc<Served>, Arc<IndexedDefinition>)>> {
        let name = question.name();
        let lookup = || async {
            let found = self.registry.call(&FindServed { tenant, name: name.clone() }).await?;
            Ok::<_, Error>(found.map(Arc::new))
        };
        let served = self.adopted.get((tenant, name.clone()), |_| tenant, lookup).await?;
        let Some(served) = served else { return Ok(None) };
        let key = DefinitionKey { tenant, digest: served.digest };
        let indexed = self.definition(key, &name, served.version).await?;
        Ok(question.is_answered_by(&indexed.definition).then_some((served, indexed)))
    }

    /// A version's definition, or the latest, whether it is served or not.
    pub(crate) async fn version(
        &self,
        tx: &mut TenantTx,
        tenant: TenantId,
        name: &EnvironmentName,
        version: Option<i32>,
    ) -> Result<(EnvironmentId, Arc<IndexedDefinition>)> {
        let environment = tx.existing_environment(name).await?;
        let version = version.unwrap_or(environment.version);
        let digest = tx.version_digest(environment.id, version).await?;
        Ok((
            environment.id,
            self.definition(DefinitionKey { tenant, digest }, name, version).await?,
        ))
    }

    async fn definition(
        &self,
        key: DefinitionKey,
        name: &EnvironmentName,
        version: i32,
    ) -> Result<Arc<IndexedDefinition>> {
        let fetch = async {
            let call = GetVersion { tenant: key.tenant, name: name.clone(), version };
            let definition = self.registry.call(&call).await?.definition;
            Ok::<_, Error>(Arc::new(IndexedDefinition::new(definition)))
        };
        self.definitions.try_get_with(key, fetch).await.map_err(Arc::unwrap_or_clone)
    }
}
