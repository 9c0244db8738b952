//! `dyad up` and its children.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use rustix::process::{Signal, kill_process};
use serde_json::json;

use crate::support::{
    Process, Server, complains, dyad, eventually, free_address, succeeds, support,
};

#[tokio::test]
async fn the_printed_commands_work_from_an_awkward_folder() {
    let temporary = tempfile::tempdir().unwrap();
    let folder = temporary.path().join("it's longer than a socket's path may be ".repeat(3));
    let server = Server::start_in(&folder, &[]);
    let commands: Vec<_> = server.welcome.lines().filter(|line| line.starts_with("  ")).collect();
    let printed = succeeds(Command::new("sh").args(["-ec", &commands.join("\n")]));
    assert!(printed.contains(r#""action":"billing""#), "{printed}");
    assert_eq!(
        folder.join("credentials.json").metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );

    complains(dyad("up").arg("--data-dir").arg(&folder), "another `dyad up`");
}

#[tokio::test]
async fn no_child_outlives_it() {
    let mut server = Server::start(&[]);
    for signal in [Signal::TERM, Signal::INT] {
        assert!(server.children().len() >= 2);
        assert!(server.process.signal(signal).success());
        assert_eq!(server.children(), []);
        server = server.restart(signal);
    }
    server.process.signal(Signal::KILL);
    eventually("the children are gone", async || server.children().is_empty()).await;
}

#[tokio::test]
async fn a_child_that_dies_is_restarted() {
    let server = Server::start(&[]);
    let api = &server.api;
    api.define("support", &support()).await;
    let state = json!({"state": "My parcel is late."});
    let before = api.decide("support", state.clone()).await.ok();
    for program in ["redis-server", "postgres"] {
        let running = || {
            server.children().into_iter().filter(|(_, name)| name == program).map(|(pid, _)| pid)
        };
        let killed: Vec<_> = running().collect();
        assert!(!killed.is_empty());
        killed.iter().for_each(|&pid| _ = kill_process(pid, Signal::KILL));
        let status = api.decide("support", state.clone()).await.status;
        assert!(status == 200 || status == 503 && program == "postgres", "{status}");
        eventually("it runs again", async || running().any(|pid| !killed.contains(&pid))).await;
        api.await_ready().await;
    }
    assert_eq!(api.logged(&before).await["action"], "shipping");
    api.decide("support", state).await.ok();
}

#[test]
fn downloads_its_models_and_then_needs_no_network() {
    let folder = tempfile::tempdir().unwrap();
    let scoring = |hub: Option<&str>| {
        let mut command = dyad("scoring");
        command.env("HF_HOME", folder.path()).envs(hub.map(|url| ("HF_ENDPOINT", url)));
        Process::start(command.arg("--blob-url").arg(folder.path().join("blobs")).args([
            "--redis-url=redis+unix:///none",
            "--service-secret",
            &"x".repeat(32),
        ]))
    };
    drop(scoring(None));
    let no_hub = format!("http://{}", free_address());
    assert!(scoring(Some(&no_hub)).child.try_wait().unwrap().is_none());
}

#[test]
fn an_unusable_model_is_refused_by_name() {
    let folder = tempfile::tempdir().unwrap();
    for (model, words) in
        [("./missing", "no folder ./missing"), ("sentence-transformers/all-MiniLM-L6-v2", "`bert`")]
    {
        complains(dyad("up").arg("--data-dir").arg(folder.path()).args(["--model", model]), words);
    }
}
