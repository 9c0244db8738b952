//! The three services as processes of their own.

use std::process::Command;

use dyad_datastores::{start_postgres, start_redis};
use rustix::process::Signal;
use serde_json::json;

use crate::support::{Process, assert_same_answer, dyad, eventually, many_actions, support};

const OPERATOR_KEY: &str = "an operator key for this test only";
const SECRET: &str = "a service secret for this test only";

#[tokio::test(flavor = "multi_thread")]
async fn work_together_and_trust_only_each_other() {
    let folder = tempfile::tempdir().unwrap();
    let postgres = start_postgres(&folder.path().join("postgres")).await.unwrap();
    let redis = start_redis(&folder.path().join("redis")).await.unwrap();
    let service = |name: &str| -> Command {
        let mut command = dyad(name);
        command.envs([("DYAD_DATABASE_URL", &postgres.url), ("DYAD_REDIS_URL", &redis.url)]);
        command.envs([("DYAD_SERVICE_SECRET", SECRET), ("DYAD_OPERATOR_KEY", OPERATOR_KEY)]);
        command
    };
    let mut scoring = Process::start(&mut service("scoring"));
    let scoring_url = scoring.anonymous.url.clone();
    let registry = Process::start(service("registry").args(["--scoring-url", &scoring_url]));
    registry.anonymous.get("/healthz").await.ok();
    let gateway = |secret: &str| {
        let urls = ["--scoring-url", &scoring_url, "--registry-url", &registry.anonymous.url];
        Process::start(service("gateway").args(urls).env("DYAD_SERVICE_SECRET", secret))
    };
    let gateways = [gateway(SECRET), gateway(SECRET)];
    gateways[0].anonymous.await_ready().await;

    let tenant = gateways[0]
        .anonymous
        .with_key(OPERATOR_KEY)
        .post("/v1/tenants", json!({"name": "Harbour"}))
        .await
        .ok();
    let [first, second] = gateways
        .each_ref()
        .map(|gateway| gateway.anonymous.with_key(tenant["api_key"].as_str().unwrap()));
    let request = json!({"state": "My parcel is late.", "effort": "standard"});
    first.define("support", &support()).await;
    assert_eq!(second.decide("support", request.clone()).await.ok()["action"], "shipping");
    first.define("support", &many_actions(12)).await;
    eventually("the other gateway follows", async || {
        second.decide("support", request.clone()).await.ok()["version"] == 2
    })
    .await;
    let before = second.decide("support", request.clone()).await.ok();

    for (process, call) in [(&scoring, "/calls/GetFeatures"), (&registry, "/calls/CheckRegistry")] {
        process.anonymous.post(call, json!({})).await.refused(401, "own services");
        process.anonymous.with_key(SECRET).post(call, json!({})).await.refused(401, "own services");
    }
    let outsider = gateway("some other secret, of the right length");
    outsider.anonymous.get("/readyz").await.refused(503, "unavailable");

    // A new scoring process, without Redis, rebuilds what it needs.
    scoring.signal(Signal::KILL);
    second.decide("support", request.clone()).await.refused(503, "scoring");
    let mut again = service("scoring");
    redis.stop().await;
    let _scoring =
        Process::start(again.env("DYAD_LISTEN", scoring_url.trim_start_matches("http://")));
    assert_same_answer(&second.decide("support", request).await.ok(), &before);
    assert_eq!(first.define("support", &support()).await["served_version"], 3);
    postgres.stop().await;
}
