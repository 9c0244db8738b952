use dyad_domain::{Error, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde::de::value::{self, StrDeserializer};
use utoipa::IntoParams;

const LARGEST_PAGE: u16 = 1000;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub(super) struct Paging {
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
    #[param(minimum = 1, maximum = 1000, default = 100)]
    limit: Option<u16>,
}

impl Paging {
    pub(super) fn cursor<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let parse = |text| T::deserialize(StrDeserializer::<value::Error>::new(text));
        self.cursor.as_deref().map(parse).transpose().map_err(bad_cursor)
    }

    pub(super) fn numeric_cursor(&self) -> Result<Option<i32>> {
        self.cursor.as_deref().map(str::parse).transpose().map_err(bad_cursor)
    }

    pub(super) fn limit(&self) -> Result<u16> {
        check_limit(self.limit.unwrap_or(100))
    }
}

fn bad_cursor<E>(_: E) -> Error {
    Error::invalid("cursor", "`cursor` must be the `next_cursor` of the page before.")
}

pub(super) fn check_limit(limit: u16) -> Result<u16> {
    if !(1..=LARGEST_PAGE).contains(&limit) {
        return Err(Error::invalid(
            "limit",
            format!("`limit` must be between 1 and {LARGEST_PAGE}."),
        ));
    }
    Ok(limit)
}

/// Cuts `items`, which were fetched with one to spare, and returns the last if there are more.
pub(super) fn cut<T>(items: &mut Vec<T>, limit: u16) -> Option<&T> {
    let more = items.len() > limit.into();
    items.truncate(limit.into());
    items.last().filter(|_| more)
}
