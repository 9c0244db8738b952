//! Schemathesis against the OpenAPI document that the server gives.

use serde_json::{Value, json};

use crate::support::agent::agent;
use crate::support::identity::id;
use crate::support::learning::quick;
use crate::support::{Server, in_repository, stored_key};

/// Runs all of its checks, with `known` ids for the routes that need something to exist.
fn run(server: &Server, key: &str, known: &Value, selection: &[&str]) {
    let folder = tempfile::tempdir().unwrap();
    let mut command = std::process::Command::new(in_repository(".tools/python/bin/schemathesis"));
    command.current_dir(folder.path()).env_clear().env("KEY", key);
    command.envs(known.as_object().unwrap().iter().map(|(name, id)| (name, id.as_str().unwrap())));
    command.arg("--config-file").arg(in_repository("tests/contract.toml"));
    command.args(["run", &format!("{}/openapi.json", server.api.url)]).args(selection);
    // For a longer search, such as `--max-examples=200 --seed=2`.
    command.args(std::env::var("SCHEMATHESIS_OPTIONS").unwrap_or_default().split_whitespace());
    let output = command.output().expect("`cargo xtask test` installs it");
    let report = String::from_utf8_lossy(&output.stdout);
    eprintln!("{report}");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[tokio::test]
async fn generated_requests_get_no_server_error_and_only_documented_answers() {
    let server = Server::start(&[]);
    let api = &server.api;
    let job = api.trained_desks("desks", quick("always")).await;
    let decision = api.decide("desks", json!({"state": "Hello"})).await.ok();
    let user =
        api.post("/v1/users", json!({"email": "viewer@example.com", "role": "viewer"})).await.ok();
    let tenant = server.operator.post("/v1/tenants", json!({"name": "spare"})).await.ok();
    api.define("agent", &agent()).await;
    let episode = api.post_to("agent", "episodes", json!({})).await;
    let known = json!({
        "EPISODE": id(&episode),
        "JOB": id(&job), "ADAPTER": job["adapter"], "DECISION": id(&decision), "USER": id(&user),
        "SPARE_KEY": id(&api.new_key(json!({})).await.0), "TENANT": id(&tenant),
    });
    let [own, operators] =
        &["api_key", "operator_key"].map(|name| stored_key(&server.folder, name));

    run(&server, own, &known, &["--exclude-tag=tenants", "--exclude-method=DELETE"]);
    run(&server, own, &known, &["--exclude-tag=tenants", "--include-method=DELETE"]);
    run(&server, operators, &known, &["--include-tag=tenants"]);
    // Otherwise much of the run may have seen only refusals.
    api.get("/v1/session").await.ok();
}
