//! A file in a request. A tenant has few in memory at once, however many it sends or gives up on.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{FromRequest, FromRequestParts, Request};
use dyad_domain::limits::IMPORT_BODY_BYTES;
use dyad_domain::{Error, TenantId};
use dyad_service::{Body, Problem};
use moka::sync::Cache;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::Gateway;
use crate::auth::Tenant;

const FILES_AT_ONCE: usize = 2;
const IDLE: Duration = Duration::from_secs(3600);

pub(crate) struct Uploads(Cache<TenantId, Arc<Semaphore>>);

impl Default for Uploads {
    fn default() -> Self {
        Self(Cache::builder().time_to_idle(IDLE).build())
    }
}

pub(super) struct Upload {
    body: Body<IMPORT_BODY_BYTES>,
    _turn: OwnedSemaphorePermit,
}

impl Upload {
    /// A closure that calls this holds the turn too, as one that named the field would not.
    pub(super) fn body(&self) -> &Body<IMPORT_BODY_BYTES> {
        &self.body
    }
}

impl FromRequest<Arc<Gateway>> for Upload {
    type Rejection = Problem;

    async fn from_request(request: Request, gateway: &Arc<Gateway>) -> Result<Self, Problem> {
        let (mut parts, body) = request.into_parts();
        let Tenant(tenant) = Tenant::from_request_parts(&mut parts, gateway).await?;
        let turns = gateway.uploads.0.get_with(tenant, || Arc::new(Semaphore::new(FILES_AT_ONCE)));
        let _turn = turns.acquire_owned().await.map_err(Error::internal)?;
        Ok(Self {
            body: Body::from_request(Request::from_parts(parts, body), gateway).await?,
            _turn,
        })
    }
}
