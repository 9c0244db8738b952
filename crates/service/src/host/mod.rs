//! A service's life: it answers probes while it starts, serves, and drains when told to stop.

mod connections;

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::Request;
use axum::routing::get;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{sleep, timeout};
use tower::ServiceExt;

use self::connections::Port;
use crate::Problem;
use crate::health::{self, Phase};

#[derive(Clone, Copy, clap::Args)]
pub struct HostOptions {
    /// An address for /metrics, /healthz and /readyz. It asks for no key, so keep tenants from it
    #[arg(long, env = "DYAD_METRICS_LISTEN")]
    metrics_listen: Option<SocketAddr>,
    /// How long to go on serving, unready, after SIGTERM, so that load balancers can notice
    #[arg(long, env = "DYAD_SHUTDOWN_DELAY_SECONDS", default_value_t = 0)]
    shutdown_delay_seconds: u16,
    /// How long requests in flight then get to finish
    #[arg(long, env = "DYAD_DRAIN_SECONDS", default_value_t = 10)]
    drain_seconds: u16,
    /// How long a client may be silent: between requests, or within one
    #[arg(long, env = "DYAD_CLIENT_TIMEOUT_SECONDS", default_value_t = 75, value_parser = clap::value_parser!(u16).range(1..))]
    client_timeout_seconds: u16,
}

pub struct Host {
    pub address: SocketAddr,
    options: HostOptions,
    routes: Arc<OnceLock<Router>>,
    port: Port,
    _metrics: Option<Port>,
    stop: BoxFuture<'static, ()>,
}

impl Host {
    /// Call this before anything slow, so that probes are answered and a taken port is told at once.
    pub async fn listen(address: SocketAddr, options: HostOptions) -> Result<Self> {
        let (stop, patience) = (stop_signal()?, seconds(options.client_timeout_seconds));
        let mut metrics = None;
        if let Some(address) = options.metrics_listen {
            let listener = bind(address, "--metrics-listen").await?;
            tracing::info!("metrics are at http://{}", listener.local_addr()?);
            let router = probes().route("/metrics", get(crate::telemetry::metrics));
            metrics = Some(Port::open(listener, patience, move |request: Request| {
                router.clone().oneshot(request)
            }));
        }
        let listener = bind(address, "--listen").await?;
        let address = listener.local_addr()?;
        tracing::info!("listening on http://{address}");
        let routes = Arc::new(OnceLock::new());
        let (started, starting) =
            (routes.clone(), probes().fallback(|| async { Problem(health::starting()) }));
        let port = Port::open(listener, patience, move |request: Request| {
            started.get().unwrap_or(&starting).clone().oneshot(request)
        });
        Ok(Self { address, options, routes, port, _metrics: metrics, stop })
    }

    /// Serves the routes that `start` makes, and returns what else it made. `None` means that the
    /// process was told to stop first.
    pub async fn start<T>(
        &mut self,
        start: impl Future<Output = Result<(Router, T)>>,
    ) -> Result<Option<T>> {
        let (router, made) = tokio::select! {
            started = start => started?,
            () = &mut self.stop => return Ok(None),
        };
        self.routes.set(router.with_state(())).ok();
        health::enter(Phase::Serving);
        tracing::info!("started");
        Ok(Some(made))
    }

    /// Returns when the process has been told to stop, and has drained. `leave` runs at the signal.
    pub async fn serve(self, leave: impl Future<Output = ()>) {
        let Self { stop, options, port, .. } = self;
        stop.await;
        health::enter(Phase::Stopping);
        tracing::info!("stopping");
        let delay = seconds(options.shutdown_delay_seconds);
        let drain = async {
            sleep(delay).await;
            port.close().await;
        };
        let all = futures::future::join(drain, leave);
        if timeout(delay + seconds(options.drain_seconds), all).await.is_err() {
            tracing::warn!("stopping with work still in flight");
        }
    }
}

/// The whole life of a service that has only routes.
pub async fn host(
    address: SocketAddr,
    options: HostOptions,
    start: impl Future<Output = Result<Router>>,
) -> Result<()> {
    let mut host = Host::listen(address, options).await?;
    if host.start(async { Ok((start.await?, ())) }).await?.is_some() {
        host.serve(async {}).await;
    }
    Ok(())
}

/// `/healthz` and `/readyz`.
pub fn probes() -> Router {
    Router::new()
        .route("/healthz", get(|| async { "ok" }))
        .route("/readyz", get(|| async { health::readiness().await.map_err(Problem) }))
}

async fn bind(address: SocketAddr, flag: &str) -> Result<TcpListener> {
    let listener = TcpListener::bind(address).await;
    listener.with_context(|| format!("cannot listen on {address}; choose another with {flag}"))
}

/// Resolves at the first SIGINT or SIGTERM after this call.
fn stop_signal() -> Result<BoxFuture<'static, ()>> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let either = async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    };
    Ok(either.boxed())
}

fn seconds(count: u16) -> Duration {
    Duration::from_secs(count.into())
}
