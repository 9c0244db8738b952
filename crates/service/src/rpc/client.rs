use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::header::AUTHORIZATION;
use axum::http::{Request, Response};
use dyad_domain::calls::{Call, Score, Scoresheet, Service};
use dyad_domain::{Error, Result};
use reqwest::Url;
use tower::ServiceExt;

use super::identity::CALLER;
use super::{PROOF_HEADER, ServiceSecret};
use crate::ProblemDocument;
use crate::telemetry::{REQUEST_ID_HEADER, current_request_id};

#[derive(Clone)]
enum Transport {
    InProcess(Router),
    Http(reqwest::Client, Url),
}

#[derive(Clone)]
pub struct Client {
    service: Service,
    secret: ServiceSecret,
    transport: Transport,
}

impl Client {
    pub fn in_process(service: Service, secret: ServiceSecret, router: Router) -> Self {
        Self { service, secret, transport: Transport::InProcess(router) }
    }

    pub fn over_http(service: Service, secret: ServiceSecret, url: Url) -> anyhow::Result<Self> {
        // A call may rightly take minutes, so a dead peer is noticed by keep-alive, not by a deadline.
        let http = reqwest::Client::builder()
            .connect_timeout(Duration::from_secs(2))
            .tcp_keepalive(Duration::from_secs(5))
            .no_proxy()
            .build()?;
        Ok(Self { service, secret, transport: Transport::Http(http, url) })
    }

    pub async fn call<C: Call>(&self, call: &C) -> Result<C::Reply> {
        let body = serde_json::to_vec(call).map_err(Error::internal)?;
        let name = self.service.name();
        let response = (self.exchange(C::PATH, body).await).map_err(|cause| {
            Error::unavailable(&format!("The {name} service"), cause.context(name))
        })?;
        if response.status().is_success() {
            serde_json::from_slice(response.body()).map_err(Error::internal)
        } else {
            Err(serde_json::from_slice::<ProblemDocument>(response.body())
                .map_err(Error::internal)?
                .into())
        }
    }

    /// Sends the questions' definitions only if scoring lacks one.
    pub async fn score(&self, mut call: Score) -> Result<Scoresheet> {
        let definitions = Vec::from_iter(call.questions.iter_mut().map(|q| q.definition.take()));
        if let Some(scores) = self.call(&call).await? {
            return Ok(scores);
        }
        call.questions.iter_mut().zip(definitions).for_each(|(q, own)| q.definition = own);
        self.call(&call)
            .await?
            .ok_or_else(|| Error::internal(anyhow!("scoring ignored the definitions")))
    }

    async fn exchange(&self, path: &str, body: Vec<u8>) -> anyhow::Result<Response<Bytes>> {
        let call_id = uuid::Uuid::now_v7().to_string();
        let token = self.secret.sign(self.service.name(), &call_id)?;
        let request = Request::builder()
            .method("POST")
            .header(AUTHORIZATION, format!("Bearer {token}"))
            .header(REQUEST_ID_HEADER, current_request_id().to_string());
        let response: Response<Body> = match &self.transport {
            Transport::InProcess(router) => {
                router.clone().oneshot(request.uri(path).body(Body::from(body))?).await?
            }
            Transport::Http(http, url) => {
                let request = request.uri(url.join(path)?.as_str()).body(body)?;
                Response::from(http.execute(request.try_into()?).await?).map(Body::new)
            }
        };
        let (parts, body) = response.into_parts();
        let proof = parts
            .headers
            .get(PROOF_HEADER)
            .and_then(|proof| self.secret.verify(proof.to_str().ok()?, CALLER));
        ensure!(
            proof == Some(call_id),
            "the answer ({}) is not from a service with the same DYAD_SERVICE_SECRET",
            parts.status
        );
        Ok(Response::from_parts(
            parts,
            axum::body::to_bytes(body, usize::MAX).await.context("the answer broke off")?,
        ))
    }
}
