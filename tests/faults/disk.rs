//! `dyad up` on a small disk of its own, which fills.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::{Signal, geteuid};
use serde_json::json;

use super::cluster::signal_postgres;
use crate::support::learning::{desks, messages, quick, unseen};
use crate::support::{Process, dyad, eventually, fails, stored_key};

/// Runs `dyad up` with a tmpfs over `folder`. Returns it, and a way into that tmpfs from here.
fn on_small_disk(folder: &Path) -> (Process, PathBuf) {
    let (up, mut command) = (dyad("up"), Command::new("unshare"));
    if !geteuid().is_root() {
        command.args(["--user", "--map-current-user", "--keep-caps"]);
    }
    command.args(["--mount", "sh", "-c", r#"mount -t tmpfs -o size=160m tmpfs "$0" && exec "$@""#]);
    command.arg(folder).arg(up.get_program()).args(["up", "--data-dir"]).arg(folder);
    for (name, value) in up.get_envs() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    let process = Process::start(&mut command);
    let inside = format!("/proc/{}/root{}", process.child.id(), folder.display());
    (process, inside.into())
}

#[tokio::test]
async fn a_full_disk_is_named_and_corrupts_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let (mut process, disk) = on_small_disk(folder.path());
    let api = process.anonymous.with_key(&stored_key(&disk, "api_key"));
    api.define("desks", &desks()).await;
    api.add_examples("desks", &messages(0..80)).await;
    let mut acknowledged = api.decide_all("desks", &unseen(), json!({"effort": "fast"})).await;

    let filler = disk.join("filler");
    std::io::copy(&mut std::io::repeat(1), &mut File::create(&filler).unwrap()).unwrap_err();
    eventually("a decision finds no room", async || {
        let reply = api.decide("desks", json!({"state": "My parcel", "effort": "fast"})).await;
        let is_full = reply.text.contains("full disk");
        match reply.status {
            200 => acknowledged.push(reply.body),
            _ => reply.refused(503, "database"),
        }
        is_full
    })
    .await;
    let mut doctor = dyad("doctor");
    doctor.arg("--skip=models").arg("--data-dir").arg(folder.path().join("none"));
    fails(doctor.arg("--blob-url").arg(&disk), "FAILED  disk");
    signal_postgres(&disk, Signal::QUIT);
    process.await_log("is full");

    fs::remove_file(filler).unwrap();
    api.await_ready().await;
    for decision in &acknowledged {
        assert_eq!(api.logged(decision).await["probabilities"], decision["probabilities"]);
    }
    api.train("desks", quick("always")).await;
    assert_eq!(api.accuracy("desks", &unseen(), "fast").await, 1.0);
    let check = dyad_datastores::run_program("pg_amcheck", |command| {
        command.args(["--install-missing", "--heapallindexed", "--port=5432", "--username=dyad"]);
        command.args(["postgres", "--host"]).arg(disk.join("postgres"));
    });
    check.await.unwrap();
}
