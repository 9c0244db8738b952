//! What every binary does first and last.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tracing_subscriber::filter::{FilterExt, dynamic_filter_fn};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{EnvFilter, Layer};

use crate::traces::Traces;

static LOGGING: AtomicBool = AtomicBool::new(true);

#[derive(clap::Args)]
pub struct ProcessOptions {
    /// A TOML file of settings, such as `listen = "0.0.0.0:8080"`. Flags and variables override it
    #[arg(long, env = "DYAD_CONFIG", global = true)]
    config: Option<PathBuf>,
    /// What to log, such as `debug` or `info,dyad_service=debug` (a line for each request)
    #[arg(long, env = "DYAD_LOG", default_value = "info,sqlx=warn,tk_encode=error", global = true)]
    log: String,
    /// Log JSON lines
    #[arg(long, env = "DYAD_LOG_JSON", global = true)]
    log_json: bool,
}

/// Runs `main` with logs, traces and TLS set up. Traces know the process by `name`.
pub fn run_process<T>(
    name: &'static str,
    options: &ProcessOptions,
    main: impl Future<Output = Result<T>>,
) -> Result<T> {
    // This fails only if a provider is installed already.
    rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
    let filter = EnvFilter::try_new(&options.log).context("--log is not a valid filter")?;
    let filter = filter.and(dynamic_filter_fn(|_, _| LOGGING.load(Ordering::Relaxed)));
    let logs = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
    let logs = if options.log_json {
        logs.json().boxed()
    } else {
        logs.with_ansi(std::io::stderr().is_terminal()).with_target(false).boxed()
    };
    let traces = Traces::from_environment(name)?;
    let layers = [logs.with_filter(filter).boxed()].into_iter();
    let layers = Vec::from_iter(layers.chain(traces.as_ref().map(|traces| traces.layer().boxed())));
    tracing_subscriber::registry().with(layers).init();

    // One tenant's connections alone could use up the usual 1,024.
    let most = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most }).ok();

    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(main);
    // A model may still be loading, and nothing needs it now.
    runtime.shutdown_background();
    if let Some(traces) = traces {
        traces.flush();
    }
    outcome
}

/// For a process whose work is done. Its background tasks would report the stores that it now stops.
pub fn end_log() {
    LOGGING.store(false, Ordering::Relaxed);
}

/// Reports a failure as one line with its causes, which is all that a user can act on.
#[expect(clippy::print_stderr, reason = "logging may be what failed")]
pub fn report(error: &anyhow::Error) {
    eprintln!("Error: {error:#}");
}

pub fn exit_code(outcome: Result<()>) -> ExitCode {
    outcome.inspect_err(report).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
