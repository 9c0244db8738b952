use std::cmp::Reverse;

use dyad_domain::limits::{IMPORT_ROWS, TRAINED_ACTIONS};
use dyad_domain::{ActionSpec, Environment, EnvironmentName, Error, Result};
use dyad_files::{
    ActionFile, ActionOptions, ExampleFile, ExampleOptions, LabelCount, Layout, Mapping, Source,
};
use dyad_service::{Problem, ProblemDocument, off_thread};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::File;
use super::edit::{latest, or_new};
use crate::auth::{READ, Within};
use crate::parameters::Parameters;
use crate::routes::Shared;
use crate::routes::imports::Example;
use crate::upload::Upload;

const SHOWN: usize = 10;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Target {
    #[param(inline)]
    kind: ImportKind,
    /// The environment that the file is for. Without it, the file is for a new one.
    #[param(value_type = Option<String>)]
    environment: Option<EnvironmentName>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum ImportKind {
    Examples,
    Actions,
}

#[derive(Default, Serialize, ToSchema)]
pub(super) struct ImportPreview {
    #[serde(flatten)]
    layout: Layout,
    mapping: Mapping,
    /// The first few.
    examples: Vec<Example>,
    /// The first few.
    actions: Vec<ActionSpec>,
    /// The most frequent first, and at most 10,000.
    labels: Vec<LabelCount>,
    /// Why the import would be refused.
    #[schema(required)]
    problem: Option<ProblemDocument>,
}

/// Preview an import
///
/// It takes the import's parameters and stores nothing. A file that would be refused is still shown as
/// far as it can be read.
#[utoipa::path(
    post, path = "/v1/imports/preview", tag = "environments",
    params(Target, Source, ExampleOptions, ActionOptions),
    request_body(content = File, content_type = "application/octet-stream"),
    responses((status = OK, body = ImportPreview)),
)]
pub(super) async fn preview_import(
    gateway: Shared,
    Within(tenant, reach): Within<READ>,
    mut parameters: Parameters,
    upload: Upload,
) -> Result<axum::Json<ImportPreview>, Problem> {
    let (target, source): (Target, Source) = (parameters.take()?, parameters.take()?);
    reach.check(target.environment.as_ref().map(EnvironmentName::as_str))?;
    let (mut examples, actions): (ExampleOptions, ActionOptions) =
        (parameters.take()?, parameters.finish()?);
    examples.add_actions |= target.environment.is_none();
    let _turn = gateway.imports.acquire().await.map_err(Error::internal)?;
    let current = match &target.environment {
        Some(name) => or_new(latest(&gateway, tenant, name).await, true)?,
        None => None,
    };
    let preview = off_thread(move || {
        Ok(match target.kind {
            ImportKind::Examples => of_examples(upload.bytes(), &source, &examples, current),
            ImportKind::Actions => of_actions(upload.bytes(), &source, &actions, current),
        })
    });
    Ok(axum::Json(preview.await?))
}

fn of_examples(
    bytes: &[u8],
    source: &Source,
    options: &ExampleOptions,
    current: Option<Environment>,
) -> ImportPreview {
    let current = current.as_ref().map(|current| &*current.definition);
    let mut file = ExampleFile::read(bytes, source, options, current, IMPORT_ROWS);
    let problem = file.problem.take().or_else(|| file.extend(current).err());
    file.labels.sort_by_key(|label| Reverse(label.rows));
    file.labels.truncate(TRAINED_ACTIONS);
    let examples = file.examples.into_iter().take(SHOWN);
    ImportPreview {
        layout: file.layout,
        mapping: file.mapping,
        examples: examples.map(|row| Example { state: row.state, action: row.action }).collect(),
        labels: file.labels,
        problem: problem.map(Into::into),
        ..ImportPreview::default()
    }
}

fn of_actions(
    bytes: &[u8],
    source: &Source,
    options: &ActionOptions,
    current: Option<Environment>,
) -> ImportPreview {
    let current = current.as_ref().map(|current| &*current.definition);
    let mut file = ActionFile::read(bytes, source, options);
    let problem = file.problem.take().or_else(|| file.apply_to(current, options.mode).err());
    ImportPreview {
        layout: file.layout,
        mapping: file.mapping,
        actions: file.actions.into_iter().take(SHOWN).map(|(_, action)| action).collect(),
        problem: problem.map(Into::into),
        ..ImportPreview::default()
    }
}
