//! Starting, serving and stopping.

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::Router;
use axum::http::header::CONNECTION;
use axum::routing::get;
use axum::serve::ListenerExt;
use dyad_domain::{Error, ErrorKind};
use secrecy::SecretString;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use crate::Problem;

/// How long requests in flight get to finish after a stop signal.
const DRAIN: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct LogOptions {
    /// What to log, such as `debug` or `info,dyad_service=debug` (a line for each request)
    #[arg(long, env = "DYAD_LOG", default_value = "info,sqlx=warn,hf_hub=error", global = true)]
    log: String,
    /// Log JSON lines
    #[arg(long, env = "DYAD_LOG_JSON", global = true)]
    log_json: bool,
}

/// Sets up logging and TLS. Every binary calls this first.
pub fn start_process(options: &LogOptions) -> Result<()> {
    // This fails only if a provider is installed already.
    rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
    let logs = tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::try_new(&options.log).context("--log is not a valid filter")?)
        .with_writer(std::io::stderr);
    if options.log_json {
        logs.json().init();
    } else {
        logs.with_ansi(std::io::stderr().is_terminal()).with_target(false).init();
    }
    Ok(())
}

/// Reports a failure as one line with its causes, which is all that a user can act on.
#[expect(clippy::print_stderr, reason = "logging may be what failed")]
pub fn exit_code(outcome: Result<()>) -> ExitCode {
    outcome
        .inspect_err(|error| eprintln!("Error: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

pub fn parse_secret(text: &str) -> Result<SecretString> {
    ensure!(text.len() >= 32, "it needs at least 32 characters; `openssl rand -hex 32` makes one");
    Ok(text.into())
}

pub async fn listen(address: SocketAddr) -> Result<TcpListener> {
    let listener = TcpListener::bind(address).await;
    let listener = listener.with_context(|| {
        format!("cannot listen on {address}; choose another address with --listen")
    })?;
    tracing::info!("listening on http://{}", listener.local_addr()?);
    Ok(listener)
}

/// Resolves at the first SIGINT or SIGTERM after this call.
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

/// Answers with 503 while a service starts, so that probes and early callers do not hang. Drop the
/// future when the service is ready, and serve on the listener that comes with it.
pub fn answer_while_starting(
    listener: TcpListener,
) -> Result<(TcpListener, impl Future<Output = Result<()>>)> {
    let listener = listener.into_std()?;
    let starting = || async {
        // A connection that stayed open would never reach the real routes.
        let problem =
            Problem(Error::new(ErrorKind::Unavailable, "Dyad is starting. Try again shortly."));
        ([(CONNECTION, "close")], problem)
    };
    let router = Router::new()
        .route("/healthz", get(|| async { ([(CONNECTION, "close")], "ok") }))
        .fallback(starting);
    let serving = axum::serve(TcpListener::from_std(listener.try_clone()?)?, router);
    Ok((TcpListener::from_std(listener)?, async { Ok(serving.await?) }))
}

/// Serves until a stop signal, and then lets requests in flight finish.
pub async fn serve(listener: TcpListener, router: Router) -> Result<()> {
    serve_until(listener, router, stop_signal()?).await
}

/// For a process that listens for `stop` from its start: a new listener would miss earlier signals.
pub async fn serve_until(
    listener: TcpListener,
    router: Router,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let listener = listener.tap_io(|stream| {
        // This fails only on a connection that is closed already.
        stream.set_nodelay(true).ok();
    });
    let (drain, draining) = tokio::sync::oneshot::channel::<()>();
    let out_of_time = async {
        stop.await;
        drop(drain);
        tokio::time::sleep(DRAIN).await;
    };
    tokio::select! {
        served = axum::serve(listener, router).with_graceful_shutdown(async { _ = draining.await }) => served?,
        () = out_of_time => tracing::warn!("stopping with requests still in flight"),
    }
    Ok(())
}
