use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::http::header::AUTHORIZATION;
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use dyad_domain::calls::{Call, Service};
use dyad_domain::{Error, ErrorKind, Result, limits};

use super::identity::CALLER;
use super::{PROOF_HEADER, ServiceSecret};
use crate::{Json, Problem};

/// A definition, grown by its actions' ids, and a batch of states.
const BODY_BYTES: usize = 2 * limits::DEFINITION_BODY_BYTES;

/// Builds a service's router from its handlers.
pub struct Server<S> {
    state: Arc<S>,
    router: Router,
}

impl<S: Send + Sync + 'static> Server<S> {
    pub fn new(state: Arc<S>) -> Self {
        Self { state, router: Router::new() }
    }

    pub fn on<C: Call, F: Future<Output = Result<C::Reply>> + Send + 'static>(
        self,
        handler: impl Fn(Arc<S>, C) -> F + Copy + Send + Sync + 'static,
    ) -> Self {
        let state = self.state.clone();
        let route = post(move |Json(call): Json<C, BODY_BYTES>| async move {
            handler(state, call).await.map(axum::Json).map_err(Problem)
        });
        Self { router: self.router.route(C::PATH, route), ..self }
    }

    pub fn finish(self, service: Service, secret: ServiceSecret) -> Router {
        let guard = middleware::from_fn(move |request, next| {
            authenticate(service, secret.clone(), request, next)
        });
        crate::observed(self.router.route_layer(guard), service.name()).merge(crate::probes())
    }
}

async fn authenticate(
    service: Service,
    secret: ServiceSecret,
    request: Request,
    next: Next,
) -> Result<Response, Problem> {
    let header = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok());
    let call_id = header
        .and_then(|header| secret.verify(header.strip_prefix("Bearer ")?, service.name()))
        .ok_or_else(|| {
            Error::new(ErrorKind::Unauthenticated, "Only Dyad's own services may call this.")
        })?;
    let response = next.run(request).await;
    let proof = secret.sign(CALLER, &call_id).map_err(Error::internal)?;
    Ok(([(PROOF_HEADER, proof)], response).into_response())
}
