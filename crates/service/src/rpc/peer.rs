//! One replica of a service. A call may rightly take minutes, so a replica that hangs is noticed by
//! probes beside the calls, and not by a deadline.

use std::net::SocketAddr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::{Result, bail};
use axum::body::Bytes;
use axum::http::{HeaderMap, Response};
use reqwest::Url;
use tokio::sync::watch;

const PROBE_EVERY: Duration = Duration::from_secs(1);
/// Well above what `/readyz` takes when a dependency of the replica hangs.
const SILENCE: Duration = Duration::from_secs(5);

/// From best to worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Condition {
    Ready,
    Unready,
    Silent,
}

pub(super) struct Peer {
    pub(super) url: Url,
    pub(super) address: SocketAddr,
    /// Each call in flight holds a receiver.
    state: watch::Sender<(Condition, reqwest::Client)>,
}

impl Peer {
    /// `address` is one of those of the URL's host.
    pub(super) fn watch(url: Url, address: SocketAddr) -> Result<Arc<Self>> {
        let state = watch::Sender::new((Condition::Unready, connections(&url, address)?));
        let peer = Arc::new(Self { url, address, state });
        tokio::spawn(keep_probing(Arc::downgrade(&peer)));
        Ok(peer)
    }

    pub(super) fn condition(&self) -> Condition {
        self.state.borrow().0
    }

    pub(super) fn calls_in_flight(&self) -> usize {
        self.state.receiver_count()
    }

    pub(super) async fn post(
        &self,
        path: &str,
        headers: HeaderMap,
        body: Bytes,
    ) -> Result<Response<Bytes>> {
        let mut state = self.state.subscribe();
        let request = state.borrow().1.post(self.url.join(path)?).headers(headers).body(body);
        let exchange = async {
            let mut answer = request.send().await?;
            let (status, headers) = (answer.status(), std::mem::take(answer.headers_mut()));
            let mut response = Response::new(answer.bytes().await?);
            (*response.status_mut(), *response.headers_mut()) = (status, headers);
            Ok(response)
        };
        tokio::select! {
            answered = exchange => answered,
            _ = state.wait_for(|state| state.0 == Condition::Silent) => bail!("it has gone silent"),
        }
    }

    /// Until its next probe, it gets calls only if no other replica is ready.
    pub(super) fn doubt(&self) {
        self.state.send_modify(|state| state.0 = state.0.max(Condition::Unready));
    }

    async fn probe(&self) -> Result<()> {
        let request = self.state.borrow().1.get(self.url.join("/readyz")?).timeout(SILENCE);
        let condition =
            match async { request.send().await?.error_for_status()?.bytes().await }.await {
                Ok(_) => Condition::Ready,
                Err(error) if error.is_timeout() && !error.is_connect() => Condition::Silent,
                Err(_) => Condition::Unready,
            };
        if condition == Condition::Silent {
            tracing::warn!("{} ({}) does not answer", self.url.authority(), self.address);
            // The connections that are kept open may be dead for good.
            self.state.send_replace((condition, connections(&self.url, self.address)?));
        } else if condition != self.condition() {
            self.state.send_modify(|state| state.0 = condition);
        }
        Ok(())
    }
}

async fn keep_probing(peer: Weak<Peer>) {
    while let Some(peer) = peer.upgrade() {
        if let Err(error) = peer.probe().await {
            tracing::warn!(%error, "cannot probe {}", peer.address);
        }
        tokio::time::sleep(PROBE_EVERY).await;
    }
}

fn connections(url: &Url, address: SocketAddr) -> reqwest::Result<reqwest::Client> {
    crate::client_for(url)
        .resolve(url.host_str().unwrap_or_default(), address)
        .connect_timeout(Duration::from_secs(2))
        // Behind a load balancer, probes may reach another replica than a call does.
        .tcp_keepalive(SILENCE)
        .tcp_keepalive_interval(PROBE_EVERY)
        .tcp_user_timeout(2 * SILENCE)
        .pool_idle_timeout(2 * SILENCE)
        .no_proxy()
        .build()
}
