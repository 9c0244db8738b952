//! The replicas of a service: every address of every URL, as DNS tells them from time to time.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use anyhow::{Result, ensure};
use reqwest::Url;

use super::peer::{Condition, Peer};

const LOOK_UP_EVERY: Duration = Duration::from_secs(2);

pub(super) fn parse_url(text: &str) -> Result<Url> {
    let url = Url::parse(text.trim())?;
    ensure!(matches!(url.scheme(), "http" | "https"), "it must begin with http:// or https://");
    Ok(url)
}

#[derive(Default)]
pub(super) struct Peers {
    known: RwLock<Vec<Arc<Peer>>>,
    turn: AtomicUsize,
}

impl Peers {
    pub(super) async fn follow(urls: Vec<Url>) -> Arc<Self> {
        let peers = Arc::new(Self::default());
        peers.look_up(&urls).await;
        let followed = Arc::downgrade(&peers);
        tokio::spawn(async move {
            while let Some(peers) = followed.upgrade() {
                tokio::time::sleep(LOOK_UP_EVERY).await;
                peers.look_up(&urls).await;
            }
        });
        peers
    }

    /// Those worth a try, in order: the ready ones, and of those the least busy. Equals take turns.
    pub(super) fn ranked(&self, favourite: Option<SocketAddr>) -> Vec<Arc<Peer>> {
        let mut peers = self.known.read().unwrap_or_else(PoisonError::into_inner).clone();
        peers.retain(|peer| peer.condition() != Condition::Silent);
        let first = self.turn.fetch_add(1, Ordering::Relaxed) % peers.len().max(1);
        peers.rotate_left(first);
        peers.sort_by_cached_key(|peer| {
            (peer.condition(), Some(peer.address) != favourite, peer.calls_in_flight())
        });
        peers
    }

    async fn look_up(&self, urls: &[Url]) {
        for url in urls {
            let name = url.clone();
            let found = tokio::task::spawn_blocking(move || name.socket_addrs(|| None)).await;
            // While DNS is away, the last addresses are the best guess.
            if let Err(error) = (|| self.update(url, &found??))() {
                tracing::debug!(%error, "cannot look up {}", url.authority());
            }
        }
    }

    fn update(&self, url: &Url, addresses: &[SocketAddr]) -> Result<()> {
        let mut known = self.known.write().unwrap_or_else(PoisonError::into_inner);
        known.retain(|peer| peer.url != *url || addresses.contains(&peer.address));
        for &address in addresses {
            if !known.iter().any(|peer| peer.url == *url && peer.address == address) {
                known.push(Peer::watch(url.clone(), address)?);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use axum::http::HeaderMap;
    use axum::routing::{get, post};

    use super::*;

    #[tokio::test]
    async fn a_name_is_spread_over_the_addresses_that_it_has_now() {
        rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
        let mut addresses = Vec::new();
        for name in ["a", "b"] {
            let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
            addresses.push(listener.local_addr().unwrap());
            let router = axum::Router::new().route("/readyz", get(|| async {}));
            let router = router.route("/name", post(move || async move { name }));
            tokio::spawn(axum::serve(listener, router).into_future());
        }
        let (peers, url) = (Peers::default(), parse_url("http://scoring.invalid").unwrap());
        for (addresses, expected) in [(&addresses[..], "aabb"), (&addresses[1..], "bbbb")] {
            peers.update(&url, addresses).unwrap();
            while peers.ranked(None).iter().any(|peer| peer.condition() != Condition::Ready) {
                tokio::task::yield_now().await;
            }
            let mut names = Vec::new();
            for _ in 0..4 {
                let peer = peers.ranked(None).remove(0);
                let answer = peer.post("/name", HeaderMap::new(), "".into()).await.unwrap();
                names.extend_from_slice(answer.body());
            }
            names.sort();
            assert_eq!(names, expected.as_bytes());
        }
    }
}
