//! What goes around a dialect's routes: request ids, and errors in the dialect's shape.

use axum::Extension;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use dyad_domain::Error;
use dyad_service::{REQUEST_ID_HEADER, current_request_id};
use uuid::Uuid;

/// Gives an error's status and body, from the status that the native routes would use.
type Shape = fn(&Error, StatusCode) -> (StatusCode, serde_json::Value);

/// A handler finds it among the request's extensions, and may put another among the response's.
#[derive(Clone, Copy)]
pub(in crate::routes) struct RequestId(pub(super) Uuid);

pub(super) type WithId<T> = (Extension<RequestId>, axum::Json<T>);

pub(in crate::routes) async fn envelope(
    State(shape): State<Shape>,
    mut request: Request,
    next: Next,
) -> Response {
    // Decisions' ids come from it, so one that the caller chose will not do.
    let chosen = request.headers().contains_key(REQUEST_ID_HEADER);
    let own = RequestId(if chosen { Uuid::now_v7() } else { current_request_id() });
    request.extensions_mut().insert(own);
    let response = next.run(request).await;
    let id = response.extensions().get().unwrap_or(&own).0.to_string();
    let ids = [(REQUEST_ID_HEADER, id.clone()), ("x-typesafe-request-id", id)];
    let Some(error) = response.extensions().get::<Error>() else {
        return (ids, response).into_response();
    };
    let (status, body) = shape(error, response.status());
    let response = response.map(|_| Body::from(body.to_string()));
    (status, ids, [(CONTENT_TYPE, "application/json")], response).into_response()
}
