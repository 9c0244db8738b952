//! `dyad backup` and `dyad restore`, on folders, outside servers and S3.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::learning::{messages, quick, rewarded, unseen};
use crate::support::s3::{S3, SECRET_KEY};
use crate::support::{Client, Server, assert_same_answer, dyad, fails, sql, succeeds};

fn on_folder(subcommand: &str, archive: &Path, folder: &Path) -> Command {
    let mut command = dyad(subcommand);
    command.arg(archive).arg("--data-dir").arg(folder);
    command
}

/// Trains and uses the desks. Returns some decisions, which must come out the same again.
async fn fill(api: &Client) -> Vec<Value> {
    api.trained_desks("desks", quick("always")).await;
    api.live("desks", &messages(200..230), rewarded).await;
    answers(api).await
}

async fn answers(api: &Client) -> Vec<Value> {
    api.decide_all("desks", &unseen(), json!({"effort": "fast"})).await
}

/// All that the API tells of the desks, and the adapter's file.
async fn contents(api: &Client) -> Vec<String> {
    let adapter = api.environment("desks").await["adapter"].clone();
    let mut paths =
        vec![format!("/v1/adapters/{}/file", adapter.as_str().unwrap()), "/v1/keys".into()];
    let routes = ["versions", "adapters", "jobs", "examples", "decisions?limit=100"];
    paths.extend(routes.map(|route| format!("/v1/environments/desks/{route}")));
    let mut contents = Vec::new();
    for path in paths {
        let reply = api.get(&path).await;
        assert_eq!(reply.status, 200, "{path}: {}", reply.text);
        contents.push(reply.text);
    }
    contents
}

async fn assert_restored(api: &Client, kept: &[String], decided: &[Value]) {
    assert_eq!(contents(api).await, kept);
    for (now, then) in answers(api).await.iter().zip(decided) {
        assert_same_answer(now, then);
        assert!(now["adapter"].is_string() && now["adapter"] == then["adapter"]);
    }
}

/// A copy of the archive with another manifest.
fn with_manifest(archive: &Path, copy: &Path, edit: impl Fn(&mut Value)) {
    let mut old = zip::ZipArchive::new(File::open(archive).unwrap()).unwrap();
    let mut new = zip::ZipWriter::new(File::create(copy).unwrap());
    for index in 0..old.len() {
        let (mut file, mut bytes) = (old.by_index(index).unwrap(), Vec::new());
        file.read_to_end(&mut bytes).unwrap();
        let name = file.name().unwrap();
        if name == "manifest.json" {
            let mut manifest = serde_json::from_slice(&bytes).unwrap();
            edit(&mut manifest);
            bytes = manifest.to_string().into();
        }
        let stored = zip::write::SimpleFileOptions::default()
            .compression_method(zip::CompressionMethod::Stored);
        new.start_file(name, stored).unwrap();
        new.write_all(&bytes).unwrap();
    }
    new.finish().unwrap();
}

#[tokio::test]
async fn a_restored_folder_gives_the_same_answers_adapters_and_log() {
    let (mut server, scratch) = (Server::start(&[]), tempfile::tempdir().unwrap());
    let [running, stopped, bad, folder] =
        ["running.zip", "stopped.zip", "bad.zip", "restored"].map(|name| scratch.path().join(name));
    let (decided, other) = (fill(&server.api).await, server.new_tenant().await);
    let kept = contents(&server.api).await;
    succeeds(&mut on_folder("backup", &running, &server.folder));
    fails(&mut on_folder("backup", &running, &server.folder), "exists");
    assert_eq!(running.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_ne!(server.sql::<i64>("SELECT count(*) FROM changes").await, [0]);
    server.process.signal(Signal::TERM);
    succeeds(&mut on_folder("backup", &stopped, &server.folder));
    assert_eq!(server.children(), []);

    let mut bytes = fs::read(&running).unwrap();
    let middle = bytes.len() / 2;
    bytes[middle] ^= 1;
    for damaged in [&bytes[..], &bytes[..middle]] {
        fs::write(&bad, damaged).unwrap();
        fails(&mut on_folder("restore", &bad, &folder), "damaged");
    }
    for (field, value, words) in [
        ("/format", json!(2), "use the newer Dyad"),
        ("/schema", json!(9999), "run the newer Dyad"),
        ("/files/postgres.dump", json!("0"), "wrong checksum"),
    ] {
        with_manifest(&running, &bad, |all| *all.pointer_mut(field).unwrap() = value.clone());
        fails(&mut on_folder("restore", &bad, &folder), words);
    }
    assert!(!folder.exists());
    // One that fails halfway leaves nothing in the way of the next.
    fails(on_folder("restore", &running, &folder).arg("--blob-url=ftp://x"), "ftp");
    fails(&mut on_folder("restore", &running, &server.folder), "not empty");

    for archive in [running, stopped] {
        succeeds(&mut on_folder("restore", &archive, &folder));
        let restored = Server::start_in(&folder, &[]);
        assert_eq!(restored.sql::<i64>("SELECT count(*) FROM changes").await, [0]);
        assert_restored(&restored.api, &kept, &decided).await;
        let mut other = other.clone();
        other.url = restored.api.url.clone();
        other.get("/v1/environments/desks").await.refused(404, "");
        restored.api.post_to("desks", "rollback", json!({})).await;
        assert!(answers(&restored.api).await[0]["adapter"].is_null());
        drop(restored);
        fs::remove_dir_all(&folder).unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn outside_servers_and_s3_are_served_backed_up_and_restored() {
    let (mut s3, scratch) = (S3::start().await, tempfile::tempdir().unwrap());
    let [archive, folder, cluster] = ["a.zip", "data", "pg"].map(|name| scratch.path().join(name));
    let postgres = dyad_datastores::start_postgres(&cluster).await.unwrap();
    for statement in [
        "CREATE ROLE keeper LOGIN CREATEROLE",
        "CREATE ROLE dyad_backup LOGIN BYPASSRLS IN ROLE pg_read_all_data",
        "CREATE DATABASE first OWNER keeper",
        "CREATE DATABASE second OWNER keeper",
    ] {
        sql::<i32>(&postgres.url, statement).await;
    }
    // Each database has the prefix of its name.
    let on = |command: Command, user: &str, name: &str| {
        let mut command = s3.configure(command, &format!("s3://dyad/some/{name}"));
        let url = postgres.url.replace("dyad@", &format!("{user}:pass%20word@"));
        command.env("DYAD_DATABASE_URL", url.replace("/postgres?", &format!("/{name}?")));
        command
    };
    let tool = |subcommand, user, name| on(on_folder(subcommand, &archive, &folder), user, name);

    let first = Server::start_with(on(dyad("up"), "keeper", "first"), &folder, &["--log=debug"]);
    let decided = fill(&first.api).await;
    let kept = contents(&first.api).await;
    assert!(!folder.join("blobs").exists() && !first.process.log().contains(SECRET_KEY));
    let doctor = || on(first.command("doctor"), "keeper", "first");
    succeeds(doctor().arg("--skip=models"));
    fails(doctor().arg("--skip=models").env("AWS_SECRET_ACCESS_KEY", "wrong"), "failed: blobs");
    fails(&mut tool("backup", "keeper", "first"), "BYPASSRLS");
    succeeds(&mut tool("backup", "dyad_backup", "first"));
    drop(first);

    fails(&mut tool("restore", "keeper", "first"), "not empty");
    succeeds(&mut tool("restore", "keeper", "second"));
    let second = Server::start_with(on(dyad("up"), "keeper", "second"), &folder, &[]);
    assert_restored(&second.api, &kept, &decided).await;

    let up = r#"dyad_dependency_up{dependency="blobs"}"#;
    assert_eq!(second.api.metric(up).await, 1.0);
    s3.server.kill().unwrap();
    let file = format!("/v1/adapters/{}/file", decided[0]["adapter"].as_str().unwrap());
    second.api.get(&file).await.refused(503, "blob store");
    assert_eq!(second.api.metric(up).await, 0.0);
    assert_same_answer(&answers(&second.api).await[0], &decided[0]);
    drop(second);
    postgres.stop().await;
}
