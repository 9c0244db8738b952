//! The routes. Each is registered once, for both the router and the OpenAPI document.

mod account;
mod activity;
mod adapters;
mod backbones;
mod browse;
mod decisions;
mod dialects;
mod document;
mod environments;
mod episodes;
mod feedback;
mod files;
mod imports;
mod jobs;
mod keys;
mod logged;
mod operations;
mod oversight;
mod paging;
mod promotions;
mod sessions;
mod streaming;
mod tenants;
mod users;

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::middleware::{from_fn_with_state, map_request};
pub use document::openapi;
pub(crate) use document::operation_names;
use dyad_service::ProblemDocument;
pub use tenants::ensure_first_tenant;
use tower_http::decompression::RequestDecompressionLayer;
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::{Gateway, admission, mcp};

type Shared = axum::extract::State<Arc<Gateway>>;

#[derive(OpenApi)]
#[openapi(
    info(title = "Dyad", description = "Typed decisions over a tenant's own actions."),
    components(schemas(ProblemDocument)),
    security(("api_key" = [])),
)]
struct Api;

fn api() -> OpenApiRouter<Arc<Gateway>> {
    use dialects::{envelope, openai, systemone};
    let system_one = OpenApiRouter::new()
        .routes(routes!(systemone::system_one))
        .routes(routes!(systemone::list_models))
        .route_layer(from_fn_with_state(systemone::error as _, envelope));
    let openai = OpenApiRouter::new()
        .routes(routes!(openai::openai_decisions))
        .route_layer(from_fn_with_state(openai::error as _, envelope));
    OpenApiRouter::with_openapi(Api::openapi())
        .merge(system_one)
        .merge(openai)
        .merge(files::routes())
        .merge(episodes::routes())
        .routes(routes!(tenants::create_tenant, tenants::list_tenants))
        .routes(routes!(tenants::get_tenant, tenants::delete_tenant))
        .routes(routes!(tenants::set_limits))
        .routes(routes!(tenants::get_tenant_usage))
        .routes(routes!(tenants::create_tenant_key))
        .routes(routes!(account::get_own_tenant))
        .routes(routes!(account::set_settings))
        .routes(routes!(account::get_usage))
        .routes(routes!(account::get_audit_trail))
        .routes(routes!(users::list_users, users::create_user))
        .routes(routes!(users::remove_user))
        .routes(routes!(users::set_role))
        .routes(routes!(users::create_user_link))
        .routes(routes!(sessions::set_password))
        .routes(routes!(keys::create_sign_in_link))
        .routes(routes!(keys::rotate_key))
        .routes(routes!(sessions::sign_in, sessions::get_session, sessions::sign_out))
        .routes(routes!(sessions::refresh_session))
        .routes(routes!(keys::list_keys, keys::create_key))
        .routes(routes!(keys::revoke_key))
        .routes(routes!(backbones::list_backbones))
        .routes(routes!(environments::list_environments))
        .routes(routes!(
            environments::put_environment,
            environments::get_environment,
            environments::delete_environment
        ))
        .routes(routes!(environments::list_versions))
        .routes(routes!(environments::get_version))
        .routes(routes!(environments::get_confusable))
        .routes(routes!(decisions::decide))
        .routes(routes!(browse::list_decisions))
        .routes(routes!(browse::list_examples))
        .routes(routes!(logged::get_neighbours))
        .routes(routes!(activity::get_activity))
        .routes(routes!(decisions::decide_inline))
        .routes(routes!(decisions::decide_batch))
        .routes(routes!(logged::get_decision, logged::delete_decision))
        .routes(routes!(feedback::give_feedback))
        .routes(routes!(feedback::give_feedback_batch))
        .routes(routes!(imports::delete_examples))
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
        .routes(routes!(operations::openapi_json))
}

pub(crate) fn router(gateway: Arc<Gateway>) -> Router {
    admission::export_metrics();
    let attended =
        |routes: Router| routes.layer(from_fn_with_state(gateway.clone(), admission::attend));
    let api = attended(Router::from(api()).with_state(gateway.clone()));
    api.clone()
        .merge(attended(mcp::router(gateway.clone(), api)))
        .layer(RequestDecompressionLayer::new().pass_through_unaccepted(true))
        .layer(map_request(admission::drained))
}

fn deletion_status(gone: bool) -> StatusCode {
    if gone { StatusCode::NO_CONTENT } else { StatusCode::ACCEPTED }
}
