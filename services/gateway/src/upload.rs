//! A file in a request. A tenant has few in memory at once, however many it sends or gives up on.

use anyhow::anyhow;
use axum::extract::{FromRequest, Request};
use dyad_domain::limits::IMPORT_BODY_BYTES;
use dyad_domain::{Digest, Error, Result};
use dyad_service::{Body, Problem};
use serde::de::DeserializeOwned;
use tokio::sync::OwnedSemaphorePermit;

use crate::admission::Attendance;

pub(crate) struct Upload {
    body: Body<IMPORT_BODY_BYTES>,
    _turn: OwnedSemaphorePermit,
}

/// A closure that calls one of these holds the turn too, as one that named the field would not.
impl Upload {
    pub(crate) fn bytes(&self) -> &[u8] {
        &self.body.0
    }

    pub(crate) fn digest(&self) -> Digest {
        Digest::of_bytes(self.bytes())
    }

    pub(crate) fn json<T: DeserializeOwned>(&self) -> Result<T> {
        self.body.json()
    }
}

impl<S: Sync> FromRequest<S> for Upload {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let (parts, body) = request.into_parts();
        let attendance = Attendance::of(&parts)?;
        let pass = attendance
            .pass
            .get()
            .ok_or_else(|| Error::internal(anyhow!("an upload has no tenant")))?;
        let _turn = pass.upload_turn().await?;
        Ok(Self { body: Body::from_request(Request::from_parts(parts, body), state).await?, _turn })
    }
}
