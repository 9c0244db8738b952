//! Errors as RFC 9457 problem documents.

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use dyad_domain::{Error, ErrorKind};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// An error on its way to a caller.
#[derive(Debug)]
pub struct Problem(pub Error);

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Problem)]
pub struct ProblemDocument {
    /// Always `about:blank`: `code` tells the kinds apart.
    pub r#type: String,
    pub title: String,
    pub status: u16,
    pub code: ErrorKind,
    /// What went wrong, and how to mend it.
    pub detail: String,
    /// The part of the request that is at fault.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<ProblemDocument> for Error {
    fn from(document: ProblemDocument) -> Self {
        Self { field: document.field, ..Self::new(document.code, document.detail) }
    }
}

impl From<Error> for ProblemDocument {
    fn from(Error { kind, detail, field, .. }: Error) -> Self {
        let status = status_of(kind);
        let title = status.canonical_reason().unwrap_or_default().into();
        Self {
            r#type: "about:blank".into(),
            title,
            status: status.as_u16(),
            code: kind,
            detail,
            field,
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let kind = self.0.kind;
        if let Some(cause) = &self.0.cause {
            tracing::error!(?kind, "{cause:#}");
        }
        let (status, document) = (status_of(kind), ProblemDocument::from(self.0.clone()));
        let mut response =
            (status, [(header::CONTENT_TYPE, "application/problem+json")], axum::Json(document))
                .into_response();
        let seconds = self.0.retry_after.map_or(1, |wait| wait.as_secs() + 1);
        response.headers_mut().extend(match kind {
            ErrorKind::Unauthenticated => {
                Some((header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")))
            }
            ErrorKind::Overloaded | ErrorKind::Unavailable => {
                Some((header::RETRY_AFTER, seconds.into()))
            }
            _ => None,
        });
        // For routes that have an error shape of their own.
        response.extensions_mut().insert(self.0);
        response
    }
}

fn status_of(kind: ErrorKind) -> StatusCode {
    match kind {
        ErrorKind::Malformed => StatusCode::BAD_REQUEST,
        ErrorKind::Unauthenticated => StatusCode::UNAUTHORIZED,
        ErrorKind::Forbidden | ErrorKind::OverLimit => StatusCode::FORBIDDEN,
        ErrorKind::NotFound => StatusCode::NOT_FOUND,
        ErrorKind::MethodNotAllowed => StatusCode::METHOD_NOT_ALLOWED,
        ErrorKind::Conflict => StatusCode::CONFLICT,
        ErrorKind::Outdated => StatusCode::PRECONDITION_FAILED,
        ErrorKind::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        ErrorKind::Invalid | ErrorKind::TooManyTokens | ErrorKind::Unsupported => {
            StatusCode::UNPROCESSABLE_ENTITY
        }
        ErrorKind::Overloaded => StatusCode::TOO_MANY_REQUESTS,
        ErrorKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        ErrorKind::Internal => StatusCode::INTERNAL_SERVER_ERROR,
    }
}
