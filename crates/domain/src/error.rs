use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What a caller can do about an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    Malformed,
    Unauthenticated,
    Forbidden,
    NotFound,
    MethodNotAllowed,
    Conflict,
    Outdated,
    TooLarge,
    Invalid,
    /// For the model's context, or for the time that the caller has.
    TooManyTokens,
    /// The request is well formed, and asks for what Dyad cannot do.
    Unsupported,
    /// The tenant has as much of something as it may.
    OverLimit,
    Overloaded,
    Unavailable,
    Internal,
}

/// `detail` and `field` are for the caller. `cause` is for the log alone.
#[derive(Clone, Debug)]
pub struct Error {
    pub kind: ErrorKind,
    pub detail: String,
    pub field: Option<String>,
    /// When it is worth trying again, if that is known.
    pub retry_after: Option<std::time::Duration>,
    pub cause: Option<std::sync::Arc<anyhow::Error>>,
}

impl Error {
    pub fn new(kind: ErrorKind, detail: impl Into<String>) -> Self {
        Self { kind, detail: detail.into(), field: None, retry_after: None, cause: None }
    }

    pub fn invalid(field: impl Into<String>, detail: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, detail).at(field)
    }

    pub fn unavailable(what: &str, cause: impl Into<anyhow::Error>) -> Self {
        Self::new(ErrorKind::Unavailable, format!("{what} is unavailable. Try again shortly."))
            .because(cause)
    }

    pub fn disk_full(what: &str, cause: impl Into<anyhow::Error>) -> Self {
        let detail =
            format!("{what} has a full disk. It will go on when its operator frees space.");
        Self::new(ErrorKind::Unavailable, detail).because(cause)
    }

    pub fn internal(cause: impl Into<anyhow::Error>) -> Self {
        Self::new(ErrorKind::Internal, "Dyad failed. The cause is in the server's log.")
            .because(cause)
    }

    /// `what` is a kind of thing that has ids, such as `job`.
    pub fn missing(what: &str) -> Self {
        Self::new(ErrorKind::NotFound, format!("There is no {what} with this id."))
    }

    pub fn idempotency_key_reused() -> Self {
        Self::invalid(
            "Idempotency-Key",
            "This key was used for a different request. Use a new key.",
        )
    }

    pub fn at(self, field: impl Into<String>) -> Self {
        Self { field: Some(field.into()), ..self }
    }

    fn because(self, cause: impl Into<anyhow::Error>) -> Self {
        Self { cause: Some(cause.into().into()), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.cause {
            Some(cause) => write!(f, "{cause:#}"),
            None => f.write_str(&self.detail),
        }
    }
}

impl std::error::Error for Error {}
