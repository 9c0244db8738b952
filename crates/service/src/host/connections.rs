//! Serves HTTP on a port. `axum::serve` would let a silent client keep its connection for ever.

use std::convert::Infallible;
use std::pin::pin;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{ConnectInfo, Request};
use axum::response::Response;
use axum::serve::Listener;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use socket2::SockRef;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tower_http::timeout::{DeadlineBody, TimeoutBody};

/// A body that trickles in gets this many times the patience in all.
const WHOLE_BODY: u32 = 8;

/// Dropping it closes it too, but does not wait.
pub(super) struct Port(watch::Sender<()>);

impl Port {
    pub(super) fn open<F: Future<Output = Result<Response, Infallible>> + Send + 'static>(
        mut listener: TcpListener,
        patience: Duration,
        answer: impl Fn(Request) -> F + Clone + Send + 'static,
    ) -> Self {
        let (close, mut closed) = watch::channel(());
        tokio::spawn(async move {
            loop {
                let (stream, client) = tokio::select! {
                    accepted = Listener::accept(&mut listener) => accepted,
                    _ = closed.changed() => return,
                };
                // These fail only on a connection that is closed already. The second drops a
                // client that does not read its answer.
                stream.set_nodelay(true).ok();
                SockRef::from(&stream).set_tcp_user_timeout(Some(patience)).ok();
                let (answer, mut closed) = (answer.clone(), closed.clone());
                let service = service_fn(move |mut request: Request<Incoming>| {
                    request.extensions_mut().insert(ConnectInfo(client));
                    answer(request.map(|body| {
                        let body = TimeoutBody::new(patience, body);
                        Body::new(DeadlineBody::new(WHOLE_BODY * patience, body))
                    }))
                });
                let connection = http1::Builder::new()
                    .timer(TokioTimer::new())
                    .header_read_timeout(patience)
                    .serve_connection(TokioIo::new(stream), service);
                tokio::spawn(async move {
                    let mut connection = pin!(connection);
                    tokio::select! {
                        _ = connection.as_mut() => return,
                        _ = closed.changed() => connection.as_mut().graceful_shutdown(),
                    }
                    connection.await.ok();
                });
            }
        });
        Self(close)
    }

    /// Takes no more requests, and returns when those in flight are answered.
    pub(super) async fn close(self) {
        self.0.send_replace(());
        self.0.closed().await;
    }
}
