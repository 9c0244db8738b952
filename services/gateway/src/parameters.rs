//! A query that is read part by part, and in which a name may be repeated.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use dyad_domain::{Error, Result};
use dyad_service::{Problem, Query};
use serde::de::DeserializeOwned;
use utoipa::IntoParams;

pub(crate) struct Parameters {
    left: Vec<(String, String)>,
    known: Vec<String>,
}

impl<S: Send + Sync> FromRequestParts<S> for Parameters {
    type Rejection = Problem;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self, Problem> {
        let Query(left) = Query::from_request_parts(request, state).await?;
        Ok(Self { left, known: Vec::new() })
    }
}

impl Parameters {
    pub(crate) fn is_empty(&self) -> bool {
        self.left.is_empty()
    }

    pub(crate) fn take<T: IntoParams + DeserializeOwned>(&mut self) -> Result<T> {
        self.known.extend(T::into_params(|| None).into_iter().map(|parameter| parameter.name));
        let own = Vec::from_iter(self.left.extract_if(.., |(name, _)| self.known.contains(name)));
        let query = serde_html_form::to_string(own).map_err(Error::internal)?;
        let reader = serde_html_form::Deserializer::from_bytes(query.as_bytes());
        serde_path_to_error::deserialize(reader).map_err(|error| match error.path().to_string() {
            path if path == "." => {
                Error::invalid("query", format!("The query does not fit: {}.", error.inner()))
            }
            path => Error::invalid(&path, format!("`{path}` does not fit: {}.", error.inner())),
        })
    }

    /// Takes the last part, and refuses what no part has taken.
    pub(crate) fn finish<T: IntoParams + DeserializeOwned>(mut self) -> Result<T> {
        let last = self.take()?;
        let Some((name, _)) = self.left.first() else { return Ok(last) };
        let detail =
            format!("There is no parameter `{name:.60}`. There are `{}`.", self.known.join("`, `"));
        Err(Error::invalid(name, detail))
    }
}
