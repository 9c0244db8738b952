//! Edits that start from an environment's latest definition.

use std::sync::Arc;

use dyad_domain::calls::{Expect, GetEnvironment, PutEnvironment};
use dyad_domain::{
    Definition, DefinitionSpec, Environment, EnvironmentName, ErrorKind, Result, TenantId,
};
use dyad_service::off_thread;

use crate::Gateway;

/// An attempt fails only because another edit succeeded.
const ATTEMPTS: usize = 30;

pub(super) async fn latest(
    gateway: &Gateway,
    tenant: TenantId,
    name: &EnvironmentName,
) -> Result<Environment> {
    gateway.registry.call(&GetEnvironment { tenant, name: name.clone() }).await
}

/// `None` for an environment that does not exist, if the import may create it.
pub(super) fn or_new(found: Result<Environment>, may_create: bool) -> Result<Option<Environment>> {
    match found {
        Err(error) if may_create && error.kind == ErrorKind::NotFound => Ok(None),
        found => found.map(Some),
    }
}

pub(super) struct Edit<'a> {
    pub(super) tenant: TenantId,
    pub(super) name: &'a EnvironmentName,
    /// What the caller requires.
    pub(super) expect: Expect,
    pub(super) may_create: bool,
}

impl Edit<'_> {
    /// Saves the definition that `change` makes, if it makes one, on top of the very version that it
    /// was given. If another edit comes first, `change` runs again on that.
    pub(super) async fn apply<T: Send + 'static>(
        &self,
        gateway: &Gateway,
        change: impl Fn(Option<&Definition>) -> Result<(Option<DefinitionSpec>, T)>
        + Send
        + Sync
        + 'static,
    ) -> Result<(Environment, T)> {
        let (&Self { tenant, name, .. }, change, mut attempt) = (self, Arc::new(change), 0);
        loop {
            let current = or_new(latest(gateway, tenant, name).await, self.may_create)?;
            let version = current.as_ref().map(|current| current.summary.version);
            let (change, base) = (change.clone(), current.as_ref().map(|c| c.definition.clone()));
            let (spec, outcome) = off_thread(move || change(base.as_deref())).await?;
            let spec = match (spec, current) {
                (None, Some(current)) => return Ok((current, outcome)),
                (spec, _) => spec.unwrap_or_default(),
            };
            let is_as_expected = self.expect.check(version.unwrap_or(0)).is_ok();
            // The registry words the refusal of an expectation that is not met.
            let expect = match version {
                _ if !is_as_expected => self.expect.clone(),
                Some(version) => Expect::OneOf(vec![version]),
                None => Expect::Absent,
            };
            attempt += 1;
            match gateway
                .registry
                .call(&PutEnvironment { tenant, name: name.clone(), spec, expect })
                .await
            {
                Err(error)
                    if error.kind == ErrorKind::Outdated
                        && is_as_expected
                        && attempt < ATTEMPTS => {}
                saved => return Ok((saved?, outcome)),
            }
        }
    }
}
