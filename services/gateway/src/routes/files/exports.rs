use axum::body::Body;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use dyad_domain::{DefinitionSpec, EnvironmentName, LogFilter, Result};
use dyad_files::export::{self, BYTE_ORDER_MARK, DefinitionFormat, Record, RowFormat};
use dyad_service::{Path, Problem, Query, off_thread};
use dyad_store::Page;
use futures::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use utoipa::IntoParams;

use super::File;
use super::edit::latest;
use crate::auth::{READ, Tenant};
use crate::parameters::Parameters;
use crate::routes::Shared;

const PAGE_ROWS: u16 = 2_000;
const CSV: (&str, &str) = ("text/csv; charset=utf-8", "csv");

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct DefinitionExport {
    /// The default is `json`.
    #[param(inline)]
    format: Option<DefinitionFormat>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct RowExport {
    /// The default is `csv`.
    #[param(inline)]
    format: Option<RowFormat>,
}

/// Export an environment's definition
///
/// It has no ids, so it can be imported into this environment or into a new one.
#[utoipa::path(
    get, path = "/v1/environments/{name}/export", tag = "environments",
    params(("name" = String, Path), DefinitionExport),
    responses((status = OK, content((DefinitionSpec = "application/json"), (DefinitionSpec = "application/yaml"), (File = "text/csv")))),
)]
pub(super) async fn export_environment(
    gateway: Shared,
    Tenant(tenant): Tenant<READ>,
    Path(name): Path<EnvironmentName>,
    Query(query): Query<DefinitionExport>,
) -> Result<Response, Problem> {
    let (definition, format) =
        (latest(&gateway, tenant, &name).await?.definition, query.format.unwrap_or_default());
    let file = off_thread(move || export::definition(&definition, format)).await?;
    let kind = match format {
        DefinitionFormat::Json => ("application/json", "json"),
        DefinitionFormat::Yaml => ("application/yaml", "yaml"),
        DefinitionFormat::Csv => CSV,
    };
    Ok(attachment(name.as_str(), kind, file.into()))
}

/// Export the labelled states: imported examples, and decisions with a `correct_action`
#[utoipa::path(
    get, path = "/v1/environments/{name}/examples/export", tag = "learning",
    params(("name" = String, Path), RowExport),
    responses((status = OK, content((File = "text/csv"), (File = "application/jsonl")))),
)]
pub(super) async fn export_examples(
    gateway: Shared,
    Tenant(tenant): Tenant<READ>,
    Path(name): Path<EnvironmentName>,
    Query(query): Query<RowExport>,
) -> Result<Response, Problem> {
    let environment = latest(&gateway, tenant, &name).await?;
    let page = move |after| {
        let (database, definition) = (gateway.views.clone(), environment.definition.clone());
        let id = environment.summary.id;
        async move {
            database.tenant(tenant).await?.labelled_page((id, &definition), after, PAGE_ROWS).await
        }
    };
    Ok(stream_pages(&format!("{name}-examples"), query, page)?)
}

/// Export the log, the newest first
#[utoipa::path(
    get, path = "/v1/environments/{name}/decisions/export", tag = "decisions",
    params(("name" = String, Path), RowExport, LogFilter),
    responses((status = OK, content((File = "text/csv"), (File = "application/jsonl")))),
)]
pub(super) async fn export_decisions(
    gateway: Shared,
    Tenant(tenant): Tenant<READ>,
    Path(name): Path<EnvironmentName>,
    mut parameters: Parameters,
) -> Result<Response, Problem> {
    let (query, filter): (RowExport, LogFilter) = (parameters.take()?, parameters.finish()?);
    filter.check()?;
    let id = gateway.views.environment(tenant, &name).await?.1.id;
    let page = move |before| {
        let (database, filter) = (gateway.views.clone(), filter.clone());
        async move { database.tenant(tenant).await?.search_log(id, &filter, before, PAGE_ROWS).await }
    };
    Ok(stream_pages(&format!("{name}-decisions"), query, page)?)
}

/// A page is fetched, in a transaction of its own, only when the client has taken the one before. A
/// failure breaks the connection before the last chunk, so the client sees that the file is not whole.
fn stream_pages<R: Record, Cursor: Send + 'static, Fetch>(
    stem: &str,
    query: RowExport,
    page: impl Fn(Option<Cursor>) -> Fetch + Send + 'static,
) -> Result<Response>
where
    Fetch: Future<Output = Result<Page<R, Cursor>>> + Send + 'static,
{
    let format = query.format.unwrap_or_default();
    let (kind, mark) = match format {
        RowFormat::Csv => (CSV, BYTE_ORDER_MARK),
        RowFormat::Jsonl => (("application/jsonl", "jsonl"), ""),
    };
    let header = [mark.as_bytes(), &format.header(R::COLUMNS)?].concat();
    let pages = stream::try_unfold(Some(None), move |cursor| {
        let fetch = cursor.map(&page);
        async move {
            let Some(fetch) = fetch else { return Result::<_>::Ok(None) };
            let Page { items, next } = fetch.await?;
            Ok(Some((format.rows(&items)?, next.map(Some))))
        }
    });
    let pages = pages.inspect_err(|error| tracing::error!("an export failed midway: {error}"));
    Ok(attachment(stem, kind, Body::from_stream(stream::iter([Ok(header)]).chain(pages))))
}

fn attachment(stem: &str, (content_type, extension): (&str, &str), body: Body) -> Response {
    let disposition = format!("attachment; filename=\"{stem}.{extension}\"");
    ([(CONTENT_TYPE, content_type), (CONTENT_DISPOSITION, &disposition)], body).into_response()
}
