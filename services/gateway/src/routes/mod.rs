//! The routes. Each is registered once, for both the router and the OpenAPI document.

mod account;
mod activity;
mod adapters;
mod backbones;
mod browse;
mod decisions;
mod dialects;
mod environments;
mod episodes;
mod feedback;
mod files;
mod imports;
mod jobs;
mod keys;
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
use axum::http::{Method, StatusCode};
use axum::middleware::{from_fn_with_state, map_request};
use dyad_service::ProblemDocument;
pub use tenants::ensure_first_tenant;
use tower_http::decompression::RequestDecompressionLayer;
use utoipa::openapi::path::{Operation, PathItem};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{
    Content, KnownFormat, Object, Ref, RefOr, ResponseBuilder, Schema, SchemaFormat,
};
use utoipa::{OpenApi, openapi};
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
        .routes(routes!(browse::get_neighbours))
        .routes(routes!(activity::get_activity))
        .routes(routes!(decisions::decide_inline))
        .routes(routes!(decisions::decide_batch))
        .routes(routes!(decisions::get_decision, decisions::delete_decision))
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

pub(crate) fn operations_of(path: &mut PathItem) -> impl Iterator<Item = (Method, &mut Operation)> {
    let methods = [Method::GET, Method::PUT, Method::POST, Method::DELETE];
    let operations = [&mut path.get, &mut path.put, &mut path.post, &mut path.delete];
    methods.into_iter().zip(operations).filter_map(|(method, own)| Some((method, own.as_mut()?)))
}

pub fn openapi() -> openapi::OpenApi {
    let mut document = api().into_openapi();
    document.info.license = None;
    let bearer = || SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document
        .components
        .get_or_insert_default()
        .add_security_schemes_from_iter([("api_key", bearer()), ("operator_key", bearer())]);

    document
        .components
        .iter_mut()
        .flat_map(|own| own.schemas.values_mut())
        .for_each(widen_unsigned);

    let problem = ResponseBuilder::new()
        .description("What went wrong, and how to mend it")
        .content("application/problem+json", Content::new(Some(Ref::from_schema_name("Problem"))))
        .build();
    let dialect_error = ResponseBuilder::new()
        .description("What went wrong, in the dialect's own shape")
        .content("application/json", Content::new(Some(Object::new())))
        .build();
    for path in document.paths.paths.values_mut() {
        for (_, operation) in operations_of(path) {
            let is_dialect = operation.tags.iter().flatten().any(|tag| tag == "dialects");
            let error = if is_dialect { &dialect_error } else { &problem };
            operation.responses.responses.insert("default".into(), error.clone().into());
        }
    }
    document
}

/// utoipa calls a `u32` an `int32`, which has only half of its range.
fn widen_unsigned(schema: &mut RefOr<Schema>) {
    match schema {
        RefOr::T(Schema::AllOf(parts)) => parts.items.iter_mut().for_each(widen_unsigned),
        RefOr::T(Schema::Object(own)) => {
            own.properties.values_mut().for_each(widen_unsigned);
            let is_int32 = own.format == Some(SchemaFormat::KnownFormat(KnownFormat::Int32));
            if is_int32 && own.minimum.is_some() && own.maximum.is_none() {
                own.format = Some(SchemaFormat::KnownFormat(KnownFormat::Int64));
                own.maximum = Some(u32::MAX.into());
            }
        }
        _ => {}
    }
}
