//! The OpenAPI document, with what the routes' own annotations cannot say.

use std::collections::HashMap;

use axum::http::Method;
use utoipa::openapi::path::{Operation, PathItem};
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{
    Content, KnownFormat, Object, OpenApi, Ref, RefOr, ResponseBuilder, Schema, SchemaFormat,
};

use super::api;
use crate::audit::Operations;

pub fn openapi() -> OpenApi {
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

pub(crate) fn operation_names() -> Operations {
    let mut names = HashMap::new();
    for (path, item) in &mut api().into_openapi().paths.paths {
        for (method, operation) in operations_of(item) {
            names.extend(operation.operation_id.take().map(|name| ((method, path.clone()), name)));
        }
    }
    Operations(names)
}

fn operations_of(path: &mut PathItem) -> impl Iterator<Item = (Method, &mut Operation)> {
    let methods = [Method::GET, Method::PUT, Method::POST, Method::DELETE];
    let operations = [&mut path.get, &mut path.put, &mut path.post, &mut path.delete];
    methods.into_iter().zip(operations).filter_map(|(method, own)| Some((method, own.as_mut()?)))
}
