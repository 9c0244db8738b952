//! The routes. Each is registered once, for both the router and the OpenAPI document.

mod adapters;
mod decisions;
mod environments;
mod feedback;
mod imports;
mod jobs;
mod operations;
mod oversight;
mod paging;
mod promotions;
mod tenants;

use std::sync::Arc;

use axum::Router;
use dyad_service::ProblemDocument;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{Content, Ref, ResponseBuilder};
use utoipa::{OpenApi, openapi};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::Gateway;

type Shared = axum::extract::State<Arc<Gateway>>;

#[derive(OpenApi)]
#[openapi(
    info(title = "Dyad", description = "Typed decisions over a tenant's own actions."),
    components(schemas(ProblemDocument)),
    security(("api_key" = [])),
)]
struct Api;

fn api() -> OpenApiRouter<Arc<Gateway>> {
    OpenApiRouter::with_openapi(Api::openapi())
        .routes(routes!(tenants::create_tenant))
        .routes(routes!(environments::list_environments))
        .routes(routes!(environments::put_environment, environments::get_environment))
        .routes(routes!(environments::get_version))
        .routes(routes!(decisions::decide))
        .routes(routes!(decisions::decide_batch))
        .routes(routes!(decisions::get_decision))
        .routes(routes!(feedback::give_feedback))
        .routes(routes!(feedback::give_feedback_batch))
        .routes(routes!(imports::import_examples, imports::delete_examples))
        .routes(routes!(imports::import_logs, imports::delete_logs))
        .routes(routes!(jobs::create_job, jobs::list_jobs))
        .routes(routes!(jobs::get_job))
        .routes(routes!(jobs::cancel_job))
        .routes(routes!(adapters::list_adapters))
        .routes(routes!(adapters::get_adapter))
        .routes(routes!(adapters::download_adapter))
        .routes(routes!(promotions::promote))
        .routes(routes!(promotions::roll_back))
        .routes(routes!(promotions::start_canary, promotions::stop_canary))
        .routes(routes!(promotions::copy_environment))
        .routes(routes!(oversight::get_learning))
        .routes(routes!(oversight::get_review_queue))
        .routes(routes!(oversight::get_shadow_report))
        .routes(routes!(operations::healthz))
        .routes(routes!(operations::readyz))
        .routes(routes!(operations::metrics))
        .routes(routes!(operations::openapi_json))
}

pub(crate) fn router() -> Router<Arc<Gateway>> {
    api().into()
}

pub fn openapi() -> openapi::OpenApi {
    let mut document = api().into_openapi();
    document.info.license = None;
    let bearer = || SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document
        .components
        .get_or_insert_default()
        .add_security_schemes_from_iter([("api_key", bearer()), ("operator_key", bearer())]);

    let problem = ResponseBuilder::new()
        .description("What went wrong, and how to mend it")
        .content("application/problem+json", Content::new(Some(Ref::from_schema_name("Problem"))))
        .build();
    for path in document.paths.paths.values_mut() {
        for operation in
            [&mut path.get, &mut path.put, &mut path.post, &mut path.delete].into_iter().flatten()
        {
            operation.responses.responses.insert("default".into(), problem.clone().into());
        }
    }
    document
}
