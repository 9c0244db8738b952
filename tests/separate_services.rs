//! The services as processes of their own.

use rustix::process::Signal;
use serde_json::json;

use crate::support::{
    Process, SECRET, Services, assert_same_answer, eventually, many_actions, support,
};

#[tokio::test(flavor = "multi_thread")]
async fn work_together_and_trust_only_each_other() {
    let mut services = Services::start().await;
    let another = Process::start(&mut services.command("gateway"));
    let (first, second) = (services.api.clone(), another.anonymous.with_key(&services.api_key));
    let request = json!({"state": "My parcel is late.", "effort": "standard"});
    first.define("support", &support()).await;
    assert_eq!(second.decide("support", request.clone()).await.ok()["action"], "shipping");
    first.define("support", &many_actions(12)).await;
    eventually("the other gateway follows", async || {
        second.decide("support", request.clone()).await.ok()["version"] == 2
    })
    .await;
    let before = second.decide("support", request.clone()).await.ok();

    let calls =
        [(&services.scoring, "/calls/GetBackbones"), (&services.registry, "/calls/CheckRegistry")];
    for (process, call) in calls {
        process.anonymous.post(call, json!({})).await.refused(401, "own services");
        process.anonymous.with_key(SECRET).post(call, json!({})).await.refused(401, "own services");
    }
    let other_secret = "some other secret, of the right length";
    let outsider =
        Process::start(services.command("gateway").env("DYAD_SERVICE_SECRET", other_secret));
    outsider.anonymous.get("/readyz").await.refused(503, "unavailable");

    // A new scoring process, without Redis, rebuilds what it needs.
    services.scoring.signal(Signal::KILL);
    second.decide("support", request.clone()).await.refused(503, "scoring");
    services.redis.take().unwrap().stop().await;
    let address = services.scoring.anonymous.url.trim_start_matches("http://");
    let _scoring = Process::start(services.command("scoring").env("DYAD_LISTEN", address));
    assert_same_answer(&second.decide("support", request.clone()).await.ok(), &before);

    // With no notices, the other gateway learns of changes from Postgres.
    let key = first.post("/v1/keys", json!({"name": "short-lived"})).await.ok();
    let holder = second.with_key(key["api_key"].as_str().unwrap());
    holder.decide("support", request.clone()).await.ok();
    assert_eq!(first.define("support", &support()).await["served_version"], 3);
    first.delete(&format!("/v1/keys/{}", key["id"].as_str().unwrap())).await.ok();
    // Well short of how long an answer is kept while nothing changes.
    eventually("the other gateway follows", async || {
        holder.get("/v1/keys").await.status == 401
            && second.decide("support", request.clone()).await.ok()["version"] == 3
    })
    .await;
}
