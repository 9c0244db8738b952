//! Flags, variables and the settings file.

use std::path::Path;
use std::process::Command;

use crate::support::{Process, SECRET, dyad, fails, free_address, succeeds};

fn with_file(mut command: Command, folder: &Path, text: &str) -> Command {
    let path = folder.join("dyad.toml");
    std::fs::write(&path, text).unwrap();
    command.env("DYAD_CONFIG", path);
    command
}

/// A binary that links no other service. `cargo build --bins` makes them.
fn slim(name: &str) -> Command {
    let mut command = Command::new(Path::new(env!("CARGO_BIN_EXE_dyad")).with_file_name(name));
    command.env_clear().env("DYAD_METRICS_LISTEN", "127.0.0.1:0");
    command
}

#[test]
fn flags_come_before_variables_and_variables_before_the_file() {
    let folder = tempfile::tempdir().unwrap();
    let [shared, own, variable, flag, nothing] = [(); 5].map(|()| free_address());
    let file = format!(
        r#"listen = "{shared}"
           database_url = "postgres://dyad@{nothing}/dyad"
           redis_url = "redis://{nothing}"
           scoring_url = ["http://{nothing}", "http://{nothing}/"]
           registry_url = "http://{nothing}"
           blob_url = "{}"
           service_secret = "{SECRET}"
           operator_key = "{SECRET}"
           queue_tokens = 4096
           [gateway]
           listen = "{own}""#,
        folder.path().display()
    );
    let listens = |name, variables: &[_], flags: &[String]| {
        let mut command = with_file(slim(name), folder.path(), &file);
        let variables = variables.iter().map(|address| ("DYAD_LISTEN", format!("{address}")));
        command.envs(variables).args(flags).env("DYAD_MODEL", "another service's");
        command.envs([("DYAD_URL", "http://x"), ("DYAD_TOOLS", "x"), ("DYAD_CHROMIUM", "x")]);
        command.envs([("DYAD_GATEWAY_PORT", "tcp://x"), ("DYAD_GATEWAY_SERVICE_HOST", "x")]);
        Process::spawn(&mut command).anonymous.url["http://".len()..].parse()
    };
    assert_eq!(listens("dyad-registry", &[], &[]), Ok(shared));
    assert_eq!(listens("dyad-gateway", &[], &[]), Ok(own));
    assert_eq!(listens("dyad-gateway", &[variable], &[]), Ok(variable));
    assert_eq!(listens("dyad-gateway", &[variable], &[format!("--listen={flag}")]), Ok(flag));
}

#[test]
fn mistakes_are_refused_with_the_mend() {
    let folder = tempfile::tempdir().unwrap();
    let commands: [fn() -> Command; 3] =
        [|| dyad("gateway"), || slim("dyad-gateway"), || slim("dyad-registry")];
    for command in commands {
        fails(command().env("DYAD_BLOB_DIR", "x"), "did you mean `DYAD_BLOB_URL`?");
        fails(command().env("DYAD_MODLE", "x"), "did you mean `DYAD_MODEL`?");
        fails(command().env("DYAD_SCORING_URL", "scoring:8082"), "must begin with http");
        fails(command().arg("--config=missing.toml"), "cannot use missing.toml");
        for (text, words) in [
            ("databse_url = 'x'", "did you mean `database_url`?"),
            ("[scoring]\nqueue-tokens = 4", "did you mean `queue_tokens`?"),
            ("[scorer]", "is not one of"),
            ("drain_seconds = -1", "--drain-seconds"),
            ("\nservice_secret = unquoted-secret", "line 2"),
        ] {
            let said = fails(&mut with_file(command(), folder.path(), text), words);
            assert!(!said.contains("unquoted-secret"), "{said}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_migration_needs_only_the_database() {
    let folder = tempfile::tempdir().unwrap();
    let postgres = dyad_datastores::start_postgres(&folder.path().join("postgres")).await.unwrap();
    succeeds(slim("dyad-registry").arg("--migrate-only").env("DYAD_DATABASE_URL", &postgres.url));
    let version = crate::support::sql(&postgres.url, "SELECT max(version) FROM _sqlx_migrations");
    assert_eq!(version.await as Vec<i64>, [dyad_store::schema_version()]);
    postgres.stop().await;
}
