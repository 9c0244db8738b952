//! What was learned elsewhere: labelled examples, and another system's log.

use std::sync::Arc;

use dyad_domain::limits::{IMPORT_ROWS, check_entries};
use dyad_domain::{Digest, EnvironmentName, Error, Result, State, TenantId};
use dyad_service::{Path, Problem, off_thread};
use dyad_store::{Imported, ImportedContent, Origin, TenantTx};
use serde::{Deserialize, Serialize};
use tokio::sync::SemaphorePermit;
use utoipa::ToSchema;

use super::Shared;
use crate::Gateway;
use crate::auth::{Tenant, WRITE};
use crate::catalogue::IndexedDefinition;
use crate::headers::IdempotencyKey;
use crate::upload::Upload;

/// A smaller propensity would make an estimate overflow, and is surely a mistake.
const LEAST_PROPENSITY: f64 = 1e-9;

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Example {
    pub(super) state: State,
    /// Null when no action fits.
    #[serde(deserialize_with = "Option::deserialize")]
    #[schema(required)]
    pub(super) action: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct LogRow {
    state: State,
    action: String,
    reward: f64,
    /// The probability with which the action was drawn, if every action had a chance.
    #[schema(exclusive_minimum = 0, maximum = 1)]
    propensity: Option<f64>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Examples {
    pub(super) examples: Vec<Example>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Logs {
    logs: Vec<LogRow>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(super) struct ImportCount {
    pub(super) imported: usize,
    /// Rows without a label, with `blank=skip`.
    #[serde(default)]
    #[schema(required)]
    pub(super) skipped: usize,
}

#[derive(Serialize, ToSchema)]
pub(super) struct DeleteCount {
    deleted: u64,
}

pub(super) trait Row: Serialize + Send + 'static {
    /// The field that lists them.
    const LIST: &str;
    fn state(&self) -> &State;
    fn content(&self, path: &str, definition: &IndexedDefinition) -> Result<ImportedContent>;
}

impl Row for Example {
    const LIST: &str = "examples";

    fn state(&self) -> &State {
        &self.state
    }

    fn content(&self, path: &str, definition: &IndexedDefinition) -> Result<ImportedContent> {
        let id = self.action.as_ref().map(|name| definition.id(&format!("{path}.action"), name));
        id.transpose().map(ImportedContent::Example)
    }
}

impl Row for LogRow {
    const LIST: &str = "logs";

    fn state(&self) -> &State {
        &self.state
    }

    fn content(&self, path: &str, indexed: &IndexedDefinition) -> Result<ImportedContent> {
        if self.propensity.is_some_and(|chance| !(LEAST_PROPENSITY..=1.0).contains(&chance)) {
            let field = format!("{path}.propensity");
            return Err(Error::invalid(
                &field,
                format!("`{field}` must be above 0 and at most 1."),
            ));
        }
        let unit = indexed.definition.unit_reward(&format!("{path}.reward"), self.reward)?;
        Ok(ImportedContent::Log {
            action: indexed.id(&format!("{path}.action"), &self.action)?,
            reward: [self.reward, unit],
            propensity: self.propensity.filter(|chance| *chance < 1.0),
        })
    }
}

/// Import another system's log
///
/// Every row is added, so send an `Idempotency-Key` if you may retry. If one is refused, none is stored.
#[utoipa::path(
    post, path = "/v1/environments/{name}/logs", tag = "learning",
    params(("name" = String, Path), ("Idempotency-Key" = Option<String>, Header)),
    request_body = Logs, responses((status = OK, body = ImportCount)),
)]
pub(super) async fn import_logs(
    gateway: Shared,
    Tenant(tenant): Tenant<WRITE>,
    Path(name): Path<EnvironmentName>,
    key: IdempotencyKey,
    upload: Upload,
) -> Result<axum::Json<ImportCount>, Problem> {
    let Logs { logs } = upload.json()?;
    Ok(axum::Json(import(&gateway, tenant, name, key, logs).await?))
}

/// Waits for the import's turn, which must be held for as long as its transaction.
pub(super) async fn begin(
    gateway: &Gateway,
    tenant: TenantId,
) -> Result<(SemaphorePermit<'_>, TenantTx)> {
    let turn = gateway.imports.acquire().await.map_err(Error::internal)?;
    Ok((turn, gateway.database.tenant(tenant).await?))
}

pub(super) async fn import<R: Row>(
    gateway: &Gateway,
    tenant: TenantId,
    name: EnvironmentName,
    key: IdempotencyKey,
    rows: Vec<R>,
) -> Result<ImportCount> {
    check_entries(R::LIST, rows.len(), IMPORT_ROWS)?;
    let once = key.once(R::LIST, &(&name, &rows));
    let (_turn, mut tx) = begin(gateway, tenant).await?;
    if let Some(reply) = tx.earlier_reply(once.as_ref()).await? {
        return Ok(reply);
    }
    let (environment, definition) = gateway.catalogue.version(&mut tx, tenant, &name, None).await?;
    definition.definition.check_not_agent()?;
    let rows = off_thread(move || check(rows, definition)).await?;
    tx.import(environment, &rows).await?;
    tx.commit_reply(once.as_ref(), ImportCount { imported: rows.len(), skipped: 0 }).await
}

fn check<R: Row>(rows: Vec<R>, definition: Arc<IndexedDefinition>) -> Result<Vec<Imported>> {
    let checked = rows.into_iter().enumerate().map(|(index, row)| {
        let path = format!("{}[{index}]", R::LIST);
        Ok(Imported {
            digest: Digest::of(&row.state().text(&format!("{path}.state"))?),
            state: row.state().0.as_str().into(),
            content: row.content(&path, &definition)?,
        })
    });
    checked.collect()
}

/// Delete all imported examples
///
/// Adapters that were trained on them stay as they are.
#[utoipa::path(
    delete, path = "/v1/environments/{name}/examples", tag = "learning",
    params(("name" = String, Path)), responses((status = OK, body = DeleteCount)),
)]
pub(super) async fn delete_examples(
    gateway: Shared,
    Tenant(tenant): Tenant<WRITE>,
    Path(name): Path<EnvironmentName>,
) -> Result<axum::Json<DeleteCount>, Problem> {
    Ok(axum::Json(forget(&gateway, tenant, &name, Origin::Example).await?))
}

/// Delete all imported logs
#[utoipa::path(
    delete, path = "/v1/environments/{name}/logs", tag = "learning",
    params(("name" = String, Path)), responses((status = OK, body = DeleteCount)),
)]
pub(super) async fn delete_logs(
    gateway: Shared,
    Tenant(tenant): Tenant<WRITE>,
    Path(name): Path<EnvironmentName>,
) -> Result<axum::Json<DeleteCount>, Problem> {
    Ok(axum::Json(forget(&gateway, tenant, &name, Origin::Log).await?))
}

async fn forget(
    gateway: &Gateway,
    tenant: TenantId,
    name: &EnvironmentName,
    origin: Origin,
) -> Result<DeleteCount> {
    let (mut tx, environment) = gateway.database.environment(tenant, name).await?;
    let deleted = tx.forget_imports(environment.id, origin).await?;
    tx.commit().await.map(|()| DeleteCount { deleted })
}
