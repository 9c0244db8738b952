use axum::response::Response;
use dyad_domain::calls::GetVersion;
use dyad_domain::{Environment, EnvironmentName, EnvironmentSummary};
use dyad_files::{ActionFile, ActionOptions, Source};
use dyad_service::{Path, Problem};

use super::File;
use super::edit::Edit;
use crate::auth::{Tenant, WRITE};
use crate::headers::{IdempotencyKey, IfMatch};
use crate::parameters::Parameters;
use crate::routes::Shared;
use crate::routes::environments::present;
use crate::routes::imports::begin;
use crate::upload::Upload;

/// Import actions
///
/// The body is a file: CSV, xlsx, JSON or YAML. It may be a whole definition, an MCP `tools/list`
/// result, OpenAI tool definitions or a semantic-router configuration. A new environment is created.
#[utoipa::path(
    post, path = "/v1/environments/{name}/actions", tag = "environments",
    params(("name" = String, Path), ("Idempotency-Key" = Option<String>, Header),
        ("If-Match" = Option<String>, Header, description = "The `ETag` that the edit is based on"),
        ("If-None-Match" = Option<String>, Header, description = "`*`, to create it only if it is new"),
        Source, ActionOptions),
    request_body(content = File, content_type = "application/octet-stream"),
    responses((status = OK, body = Environment)),
)]
pub(super) async fn import_actions(
    gateway: Shared,
    Tenant(tenant): Tenant<WRITE>,
    Path(name): Path<EnvironmentName>,
    key: IdempotencyKey,
    IfMatch(expect): IfMatch,
    mut parameters: Parameters,
    upload: Upload,
) -> Result<Response, Problem> {
    let (source, options): (Source, ActionOptions) = (parameters.take()?, parameters.finish()?);
    let once = key.once("action file", &(&name, &source, &options, upload.digest()));
    let (_turn, mut tx) = begin(&gateway, tenant).await?;
    if let Some(summary) = tx.earlier_reply::<EnvironmentSummary>(once.as_ref()).await? {
        let saved =
            gateway.registry.call(&GetVersion { tenant, name, version: summary.version }).await?;
        let environment = Environment { summary, definition: saved.definition };
        return Ok(present(&gateway, tenant, environment));
    }

    let edit = Edit { tenant, name: &name, expect, may_create: true };
    let edited = edit.apply(&gateway, move |current| {
        let mut file = ActionFile::read(upload.bytes(), &source, &options);
        file.problem.take().map_or(Ok(()), Err)?;
        Ok((Some(file.apply_to(current, options.mode)?), ()))
    });
    let (environment, ()) = edited.await?;
    tx.commit_reply(once.as_ref(), &environment.summary).await?;
    Ok(present(&gateway, tenant, environment))
}
