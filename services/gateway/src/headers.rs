//! The headers that make requests safe to repeat.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use dyad_domain::calls::{Expect, Once};
use dyad_domain::limits::check_name;
use dyad_domain::{Digest, Error, Result};
use dyad_service::Problem;
use serde::Serialize;

pub(crate) struct IdempotencyKey(pub(crate) Option<String>);

impl IdempotencyKey {
    /// The key, tied to this request on this route.
    pub(crate) fn once(self, route: &str, request: &impl Serialize) -> Option<Once> {
        self.0.map(|key| Once { key, request: Digest::of(&(route, request)) })
    }
}

pub(crate) struct IfMatch(pub(crate) Expect);

fn header<'a>(request: &'a Parts, name: &str) -> Result<Option<&'a str>> {
    let text = request.headers.get(name).map(|value| value.to_str()).transpose();
    text.map_err(|_| Error::invalid(name, format!("`{name}` must be ASCII text.")))
}

impl<S: Sync> FromRequestParts<S> for IdempotencyKey {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Problem> {
        let key = header(request, "Idempotency-Key")?;
        key.map(|key| check_name("Idempotency-Key", key)).transpose()?;
        Ok(Self(key.map(String::from)))
    }
}

impl<S: Sync> FromRequestParts<S> for IfMatch {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Problem> {
        Ok(Self(match header(request, "If-Match")? {
            None => match header(request, "If-None-Match")? {
                None => Expect::Anything,
                Some("*") => Expect::Absent,
                Some(_) => {
                    let detail =
                        "`If-None-Match` takes `*`, to create an environment only if it is new.";
                    return Err(Error::invalid("If-None-Match", detail).into());
                }
            },
            Some("*") => Expect::Exists,
            Some(tags) => {
                // A compressing proxy marks tags as weak, but they still name the version.
                let versions = tags
                    .split(',')
                    .map(|tag| tag.trim().trim_start_matches("W/").trim_matches('"').parse());
                Expect::OneOf(versions.collect::<Result<_, _>>().map_err(|_| {
                    Error::invalid(
                        "If-Match",
                        "`If-Match` takes the environment's `ETag`, such as \"3\".",
                    )
                })?)
            }
        }))
    }
}
