//! What Dyad's HTTP services share: errors, extractors, calls between services, and telemetry.

mod extract;
mod problem;
mod process;
pub mod rpc;
mod telemetry;

pub use extract::{Body, Json, Path, Query};
pub use problem::{Problem, ProblemDocument};
pub use process::{
    LogOptions, answer_while_starting, exit_code, listen, parse_secret, serve, serve_until,
    start_process, stop_signal,
};
pub use telemetry::{REQUEST_ID_HEADER, current_request_id, metrics, observed};
