//! A file in a request. A tenant has few in memory at once, however many it sends or gives up on.

use anyhow::anyhow;
use axum::extract::{FromRequest, Request};
use dyad_domain::Error;
use dyad_domain::limits::IMPORT_BODY_BYTES;
use dyad_service::{Body, Problem};
use tokio::sync::OwnedSemaphorePermit;

use crate::auth::attendance;

pub(crate) struct Upload {
    body: Body<IMPORT_BODY_BYTES>,
    _turn: OwnedSemaphorePermit,
}

impl Upload {
    /// A closure that calls this holds the turn too, as one that named the field would not.
    pub(crate) fn body(&self) -> &Body<IMPORT_BODY_BYTES> {
        &self.body
    }
}

impl<S: Sync> FromRequest<S> for Upload {
    type Rejection = Problem;

    async fn from_request(request: Request, state: &S) -> Result<Self, Problem> {
        let (parts, body) = request.into_parts();
        let attendance = attendance(&parts)?;
        let pass = attendance
            .pass
            .get()
            .ok_or_else(|| Error::internal(anyhow!("an upload has no tenant")))?;
        let _turn = pass.upload_turn().await?;
        Ok(Self { body: Body::from_request(Request::from_parts(parts, body), state).await?, _turn })
    }
}
