//! Files in and out. The `dyad-files` crate reads and writes them.

mod actions;
mod edit;
mod examples;
mod exports;
mod preview;

use std::sync::Arc;

use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::Gateway;

/// A file, as it is. The content type is not checked.
#[derive(ToSchema)]
#[schema(value_type = String, format = Binary)]
struct File(());

pub(super) fn routes() -> OpenApiRouter<Arc<Gateway>> {
    OpenApiRouter::new()
        .routes(routes!(preview::preview_import))
        .routes(routes!(examples::import_examples))
        .routes(routes!(actions::import_actions))
        .routes(routes!(exports::export_environment))
        .routes(routes!(exports::export_examples))
        .routes(routes!(exports::export_decisions))
}
