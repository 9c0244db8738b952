use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{anyhow, ensure};
use axum::Router;
use axum::body::{Body, Bytes};
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, Request, Response};
use dyad_domain::calls::{Call, CheckRegistry, GetBackbones, Score, Scoresheet, Service};
use dyad_domain::{Dependency, Digest, Error, Result};
use reqwest::Url;
use serde::Serialize;
use tower::ServiceExt;

use super::identity::CALLER;
use super::peer::Condition;
use super::peers::Peers;
use super::{PROOF_HEADER, ServiceSecret};
use crate::telemetry::{REQUEST_ID_HEADER, current_request_id};
use crate::{ProblemDocument, traces};

/// The registry's calls whose names begin so change nothing.
const READS: [&str; 4] = ["/calls/Check", "/calls/Find", "/calls/Get", "/calls/List"];

#[derive(Clone)]
enum Transport {
    InProcess(Router),
    /// With the replica to prefer.
    Http(Arc<Peers>, Option<SocketAddr>),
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

    pub(super) async fn over_http(service: Service, secret: ServiceSecret, urls: Vec<Url>) -> Self {
        Self { service, secret, transport: Transport::Http(Peers::follow(urls).await, None) }
    }

    /// A client whose calls go to one replica, as long as that is ready.
    pub fn pinned(&self) -> Self {
        let mut client = self.clone();
        if let Transport::Http(peers, favourite) = &mut client.transport {
            *favourite = peers.ranked(*favourite).first().map(|peer| peer.address);
        }
        client
    }

    /// The same, and it is the same replica for the same `key`, from every caller.
    pub fn sticky(&self, key: &impl Serialize) -> Self {
        let mut client = self.clone();
        if let Transport::Http(peers, favourite) = &mut client.transport {
            let ready =
                peers.ranked(None).into_iter().filter(|peer| peer.condition() == Condition::Ready);
            *favourite =
                ready.map(|peer| peer.address).max_by_key(|at| Digest::of(&(at, key)).number());
        }
        client
    }

    pub async fn call<C: Call>(&self, call: &C) -> Result<C::Reply> {
        let body = serde_json::to_vec(call).map_err(Error::internal)?;
        let name = self.service.name();
        let response = (self.exchange(C::PATH, body.into()).await).map_err(|cause| {
            Error::unavailable(&format!("The {name} service"), cause.context(name))
        })?;
        if response.status().is_success() {
            let reply = response.body();
            crate::aside(reply.len(), || serde_json::from_slice(reply)).map_err(Error::internal)
        } else {
            Err(serde_json::from_slice::<ProblemDocument>(response.body())
                .map_err(Error::internal)?
                .into())
        }
    }

    /// Sends the questions' definitions only if scoring lacks one.
    pub async fn score(&self, mut call: Score) -> Result<Scoresheet> {
        let definitions = Vec::from_iter(call.questions.iter_mut().map(|q| q.definition.take()));
        let scoring = self.pinned();
        if let Some(scores) = scoring.call(&call).await? {
            return Ok(scores);
        }
        call.questions.iter_mut().zip(definitions).for_each(|(q, own)| q.definition = own);
        (scoring.call(&call).await?)
            .ok_or_else(|| Error::internal(anyhow!("scoring ignored the definitions")))
    }

    async fn exchange(&self, path: &str, body: Bytes) -> anyhow::Result<Response<Bytes>> {
        let call_id = uuid::Uuid::now_v7().to_string();
        let (peers, favourite) = match &self.transport {
            Transport::Http(peers, favourite) => (peers, *favourite),
            Transport::InProcess(router) => {
                let mut request = Request::post(path).body(Body::from(body))?;
                *request.headers_mut() = self.headers(&call_id)?;
                let (parts, body) = router.clone().oneshot(request).await?.into_parts();
                let body = axum::body::to_bytes(body, usize::MAX).await?;
                return self.proven(Response::from_parts(parts, body), &call_id);
            }
        };
        // Only once, in case it is the call that kills replicas.
        let mut may_repeat =
            self.service == Service::Scoring || READS.iter().any(|read| path.starts_with(read));
        let mut failure = anyhow!("its name has no address, or none that answers");
        for peer in peers.ranked(favourite) {
            let answer = peer.post(path, self.headers(&call_id)?, body.clone()).await;
            failure = match answer.and_then(|answer| self.proven(answer, &call_id)) {
                Ok(answer) => return Ok(answer),
                Err(error) => error.context(peer.address),
            };
            peer.doubt();
            let unsent = failure.downcast_ref().is_some_and(reqwest::Error::is_connect);
            if !unsent && !std::mem::take(&mut may_repeat) {
                break;
            }
        }
        Err(failure)
    }

    fn headers(&self, call_id: &str) -> anyhow::Result<HeaderMap> {
        let token = self.secret.sign(self.service.name(), call_id)?;
        let mut headers = HeaderMap::new();
        headers.insert(AUTHORIZATION, format!("Bearer {token}").try_into()?);
        headers.insert(REQUEST_ID_HEADER, current_request_id().to_string().try_into()?);
        if let Some(parent) = traces::parent_header() {
            headers.insert(traces::PARENT_HEADER, parent.try_into()?);
        }
        Ok(headers)
    }

    fn proven(&self, answer: Response<Bytes>, call_id: &str) -> anyhow::Result<Response<Bytes>> {
        let proof = answer.headers().get(PROOF_HEADER);
        let proof = proof.and_then(|proof| self.secret.verify(proof.to_str().ok()?, CALLER));
        ensure!(
            proof.as_deref() == Some(call_id),
            "it answered {}: it is starting, or has another DYAD_SERVICE_SECRET",
            answer.status()
        );
        Ok(answer)
    }
}

impl Dependency for Client {
    fn name(&self) -> &'static str {
        self.service.name()
    }

    async fn check(&self) -> Result<()> {
        match self.service {
            Service::Registry => self.call(&CheckRegistry {}).await,
            Service::Scoring => self.call(&GetBackbones {}).await.map(drop),
        }
    }
}
