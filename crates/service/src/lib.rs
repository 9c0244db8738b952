//! What Dyad's HTTP services share: settings, serving, errors, calls between services, and telemetry.

mod aside;
mod client;
mod extract;
mod health;
mod host;
mod problem;
mod process;
pub mod rpc;
mod settings;
mod telemetry;
mod traces;

pub use aside::{aside, off_thread};
pub use client::client_for;
pub use extract::{Body, Json, Path, Query};
pub use health::{needs, readiness, uses};
pub use host::{Host, HostOptions, host, probes};
pub use problem::{Problem, ProblemDocument};
pub use process::{ProcessOptions, end_log, exit_code, report, run_process};
pub use settings::{SecretParser, parse_settings, unlisted_settings};
pub use telemetry::{REQUEST_ID_HEADER, current_request_id, observed};
