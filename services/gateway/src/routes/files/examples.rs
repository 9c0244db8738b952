use dyad_domain::calls::Expect;
use dyad_domain::limits::IMPORT_ROWS;
use dyad_domain::{Definition, EnvironmentName, Error};
use dyad_files::{ExampleFile, ExampleOptions, Source, is_examples_request};
use dyad_service::{Path, Problem};
use dyad_store::{Imported, ImportedContent};

use super::File;
use super::edit::Edit;
use crate::auth::{Tenant, WRITE};
use crate::catalogue::IndexedDefinition;
use crate::headers::IdempotencyKey;
use crate::parameters::Parameters;
use crate::routes::Shared;
use crate::routes::imports::{Examples, ImportCount, begin, import};
use crate::upload::Upload;

/// Import labelled examples
///
/// The body is `examples`, or a file: CSV, TSV, xlsx, JSON Lines or a JSON array. They replace earlier
/// examples of the same states. If one is refused, none is stored.
#[utoipa::path(
    post, path = "/v1/environments/{name}/examples", tag = "learning",
    params(("name" = String, Path), ("Idempotency-Key" = Option<String>, Header), Source, ExampleOptions),
    request_body(content((Examples = "application/json"), (File = "application/octet-stream"))),
    responses((status = OK, body = ImportCount)),
)]
pub(super) async fn import_examples(
    gateway: Shared,
    Tenant(tenant): Tenant<WRITE>,
    Path(name): Path<EnvironmentName>,
    key: IdempotencyKey,
    mut parameters: Parameters,
    upload: Upload,
) -> Result<axum::Json<ImportCount>, Problem> {
    if parameters.is_empty() && is_examples_request(upload.bytes()) {
        let Examples { examples } = upload.json()?;
        return Ok(axum::Json(import(&gateway, tenant, name, key, examples).await?));
    }
    let (source, options): (Source, ExampleOptions) = (parameters.take()?, parameters.finish()?);
    let once = key.once("example file", &(&name, &source, &options, upload.digest()));
    let (_turn, mut tx) = begin(&gateway, tenant).await?;
    if let Some(reply) = tx.earlier_reply(once.as_ref()).await? {
        return Ok(axum::Json(reply));
    }

    let edit =
        Edit { tenant, name: &name, expect: Expect::Anything, may_create: options.add_actions };
    let edited = edit.apply(&gateway, move |current| {
        current.map(Definition::check_not_agent).transpose()?;
        let mut file = ExampleFile::read(upload.bytes(), &source, &options, current, IMPORT_ROWS);
        file.problem.take().map_or(Ok(()), Err)?;
        Ok((file.extend(current)?, file))
    });
    let (environment, file) = edited.await?;
    gateway.changes.notice(tenant);

    let definition = IndexedDefinition::new(environment.definition);
    let rows = file.examples.into_iter().map(|example| {
        let label = example.action.map(|name| definition.id("action", &name)).transpose()?;
        let (state, digest) = (example.state.0.as_str().into(), example.digest);
        Ok(Imported { state, digest, content: ImportedContent::Example(label) })
    });
    let rows = rows.collect::<Result<Vec<_>, Error>>()?;
    tx.import(environment.summary.id, &rows).await?;
    let count = ImportCount { imported: rows.len(), skipped: file.skipped };
    Ok(axum::Json(tx.commit_reply(once.as_ref(), count).await?))
}
