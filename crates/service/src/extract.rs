//! Extractors that refuse with a problem document which names the field.

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::header::CONTENT_ENCODING;
use axum::http::request::Parts;
use dyad_domain::{Error, ErrorKind, limits};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use serde::de::DeserializeOwned;

use crate::Problem;

/// A JSON body of at most `LIMIT` bytes. The content type is not checked, so that a plain
/// `curl -d` works, and no body is an empty object.
pub struct Json<T, const LIMIT: usize = { limits::BODY_BYTES }>(pub T);

impl<S: Sync, T: DeserializeOwned, const LIMIT: usize> FromRequest<S> for Json<T, LIMIT> {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        Ok(Self(Body::<LIMIT>::from_request(request, state).await?.json()?))
    }
}

/// Any body of at most `LIMIT` bytes.
pub struct Body<const LIMIT: usize>(pub Bytes);

impl<const LIMIT: usize> Body<LIMIT> {
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Error> {
        crate::aside(self.0.len(), || parse(&self.0))
    }
}

impl<S: Sync, const LIMIT: usize> FromRequest<S> for Body<LIMIT> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self, Problem> {
        // The gateway takes this header off when it has undone the compression.
        let compressed =
            request.headers().get(CONTENT_ENCODING).is_some_and(|name| name != "identity");
        let body = Limited::new(request.into_body(), LIMIT).collect().await.map_err(|error| {
            // The gateway may refuse a body in the middle.
            let mut causes = std::iter::successors(error.source(), |cause| cause.source());
            if let Some(refusal) = causes.find_map(|cause| cause.downcast_ref::<Error>()) {
                refusal.clone()
            } else if error.is::<LengthLimitError>() {
                Error::new(
                    ErrorKind::TooLarge,
                    match LIMIT >> 20 {
                        0 => format!("The body is over the limit of {} KiB.", LIMIT >> 10),
                        size => format!("The body is over the limit of {size} MiB."),
                    },
                )
            } else {
                Error::new(ErrorKind::Malformed, format!("The body could not be read: {error}."))
            }
        })?;
        if compressed {
            let detail =
                "This `Content-Encoding` is not supported. Use `zstd`, `gzip` or `deflate`.";
            return Err(Error::new(ErrorKind::Unsupported, detail).at("Content-Encoding").into());
        }
        Ok(Self(body.to_bytes()))
    }
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, Error> {
    let malformed = |what, error: &dyn std::error::Error| {
        Error::new(ErrorKind::Malformed, format!("The body is not valid {what}: {error}."))
    };
    let text = str::from_utf8(body).map_err(|error| malformed("UTF-8", &error))?;
    let text = text.trim_start_matches(|c: char| c == '\u{feff}' || c.is_ascii_whitespace());
    let text = if text.is_empty() { "{}" } else { text };
    // Serde would otherwise read an array as an object's fields in order.
    if !text.starts_with('{') {
        return Err(Error::new(ErrorKind::Malformed, "The body must be a JSON object."));
    }
    let mut reader = serde_json::Deserializer::from_str(text);
    let value = serde_path_to_error::deserialize(&mut reader).map_err(|error| {
        match error.path().to_string() {
            _ if !error.inner().is_data() => malformed("JSON", error.inner()),
            path if path == "." => {
                Error::new(ErrorKind::Invalid, format!("The body does not fit: {}.", error.inner()))
            }
            path => Error::invalid(&path, format!("`{path}` does not fit: {}.", error.inner())),
        }
    })?;
    reader.end().map_err(|error| malformed("JSON", &error))?;
    Ok(value)
}

macro_rules! url_part {
    ($name:ident) => {
        pub struct $name<T>(pub T);

        impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for $name<T> {
            type Rejection = Problem;

            async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
                let extracted = axum::extract::$name::from_request_parts(parts, state).await;
                Ok(Self(
                    extracted
                        .map_err(|why| {
                            Error::new(ErrorKind::Invalid, format!("{}.", why.body_text()))
                        })?
                        .0,
                ))
            }
        }
    };
}

url_part!(Path);
url_part!(Query);
