//! `dyad doctor`.

use dyad_model::{LANGUAGE_FILES, hub};
use rustix::process::Signal;
use serde_json::Value;

use crate::support::{Server, dyad, fails, free_address, succeeds};

#[tokio::test]
async fn passes_what_works_and_says_how_to_mend_the_rest() {
    let empty = tempfile::tempdir().unwrap();
    let new = empty.path().join("new");
    let report = succeeds(dyad("doctor").arg("--data-dir").arg(&new));
    assert!(report.contains("from memory") && !new.exists(), "{report}");

    let mut server = Server::start(&[]);
    let doctor = |server: &Server| {
        let mut command = server.command("doctor");
        command.arg("--skip=models");
        command
    };
    assert!(succeeds(&mut doctor(&server)).contains("can become `dyad_service`"));

    let nothing = free_address();
    for (variable, value, words) in [
        ("DYAD_SERVICE_SECRET", "too-short".into(), "at least 32 characters"),
        ("DYAD_DATABASE_URL", format!("postgres://dyad@{nothing}/dyad"), "check that it runs"),
        ("DYAD_REDIS_URL", format!("redis://{nothing}"), "DYAD_REDIS_URL"),
        ("DYAD_BLOB_URL", format!("{}/lock/blobs", server.folder.display()), "DYAD_BLOB_URL"),
    ] {
        assert!(!fails(doctor(&server).env(variable, value), words).contains("too-short"));
    }
    assert!(
        !fails(dyad("scoring").env("DYAD_SERVICE_SECRET", "too-short"), "at least 32")
            .contains("too-short")
    );
    fails(doctor(&server).args(["--device=cuda", "--precision=int8"]), "FAILED  device");
    fails(server.command("doctor").arg("--model=./missing"), "no folder ./missing");

    for statement in [
        "ALTER ROLE dyad_service BYPASSRLS",
        "ALTER SYSTEM SET synchronous_commit = off",
        "INSERT INTO _sqlx_migrations VALUES (9999, 'later', now(), true, '', 0)",
    ] {
        server.sql::<i32>(statement).await;
    }
    server.process.signal(Signal::TERM);
    let report = fails(&mut doctor(&server), "failed: postgres, schema, role\n");
    for mend in ["NOBYPASSRLS", "turn on `fsync`", "run the newer Dyad"] {
        assert!(report.contains(mend), "{report}");
    }
    assert_eq!(server.children(), []);
}

#[tokio::test]
async fn a_model_that_loads_and_is_wrong_fails() {
    let folder = tempfile::tempdir().unwrap();
    rustls::crypto::aws_lc_rs::default_provider().install_default().ok();
    let model = hub::fetch("HuggingFaceTB/SmolLM2-135M-Instruct", LANGUAGE_FILES).await.unwrap();
    for file in ["model.safetensors", "tokenizer.json", "tokenizer_config.json"] {
        std::os::unix::fs::symlink(model.join(file), folder.path().join(file)).unwrap();
    }
    let mut config: Value =
        std::fs::read_to_string(model.join("config.json")).unwrap().parse().unwrap();
    config["rope_theta"] = 100.into();
    std::fs::write(folder.path().join("config.json"), config.to_string()).unwrap();
    let mut doctor = dyad("doctor");
    doctor.arg("--data-dir").arg(folder.path().join("new")).arg("--model").arg(folder.path());
    fails(&mut doctor, "each should be 35% or more");
}
