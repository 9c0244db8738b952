pub mod agent;
mod client;
pub mod identity;
pub mod learning;
pub mod proxy;
pub mod s3;
mod server;
mod services;
pub mod systemone;

use std::net::{SocketAddr, TcpListener};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

pub use client::{Client, Reply};
use serde_json::{Value, json};
pub use server::{Process, Server, dyad, stored_key};
pub use services::{OPERATOR_KEY, SECRET, Services, sql};

pub fn in_repository(path: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

/// The example environment, with four teams.
pub fn support() -> Value {
    serde_json::from_str(include_str!("../../examples/support.json")).unwrap()
}

/// The example's teams and made-up tools, `count` actions in all.
pub fn many_actions(count: usize) -> Value {
    let mut definition = support();
    let tool = |n| json!({"name": format!("survey_{n}"), "description": format!("Count the birds on island {n}")});
    definition["actions"].as_array_mut().unwrap().extend((4..count).map(tool));
    definition
}

/// Polls until `check` holds.
pub async fn eventually(what: &str, mut check: impl AsyncFnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !check().await {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

/// Runs a command that must succeed, and returns what it printed.
#[track_caller]
pub fn succeeds(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let [printed, errors] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{command:?} failed:\n{printed}{errors}");
    printed
}

/// Runs a command that must fail with the `words`, and returns all that it said.
#[track_caller]
pub fn fails(command: &mut Command, words: &str) -> String {
    let output = command.output().unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(!output.status.success() && said.contains(words), "no failure with `{words}`: {said}");
    said
}

/// Runs a command that must fail with the `words` on standard error.
#[track_caller]
pub fn complains(command: &mut Command, words: &str) {
    fails(command.stdout(Stdio::null()), words);
}

/// An address on this machine at which nothing listens.
pub fn free_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
}

/// The tolerance that `docs/model.md` publishes for the CPU.
#[track_caller]
pub fn assert_same_answer(a: &Value, b: &Value) {
    let (ours, theirs) =
        (a["probabilities"].as_object().unwrap(), b["probabilities"].as_object().unwrap());
    assert_eq!(
        (&a["action"], &a["abstain"], ours.len()),
        (&b["action"], &b["abstain"], theirs.len())
    );
    for (name, p) in ours {
        assert!(
            (p.as_f64().unwrap() - theirs[name].as_f64().unwrap()).abs() < 1e-9,
            "{a} is not {b}"
        );
    }
}
