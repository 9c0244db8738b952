//! Each tenant's limits, and what it has used.

use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use serde_json::{Value, json};

use crate::support::learning::{desks, messages, quick};
use crate::support::{Client, Server, Services, eventually, many_actions, support};

async fn limit(operator: &Client, tenant: &Client, limits: Value) {
    operator.replace(&format!("{}/limits", tenant.tenant_path().await), limits).await.ok();
}

/// How many of their requests are answered in this time.
async fn answered(clients: &[&Client], time: Duration) -> usize {
    let (began, mut count) = (Instant::now(), 0);
    while began.elapsed() < time {
        for reply in join_all(clients.iter().map(|client| client.get("/v1/session"))).await {
            if reply.status != 200 {
                reply.refused(429, "20 requests a second");
                assert!(reply.headers.contains_key("retry-after"));
            }
            count += usize::from(reply.status == 200);
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    count
}

#[tokio::test]
async fn gateways_share_a_rate_and_each_keeps_to_it_without_redis() {
    let mut services = Services::start().await;
    let second = services.another_gateway().await;
    let (here, operator) = (services.api.clone(), services.operator());
    let there = here.at(&second.anonymous.url);
    limit(&operator, &here, json!({"requests_per_second": 20})).await;
    answered(&[&here, &there], Duration::from_secs(2)).await;
    let shared = answered(&[&here, &there], Duration::from_secs(5)).await;
    assert!((80..125).contains(&shared), "{shared} in 5 s");
    here.get("/v1/keys").await.ok();

    services.redis.take().unwrap().stop().await;
    let apart = answered(&[&here, &there], Duration::from_secs(3)).await;
    assert!((80..150).contains(&apart), "{apart} in 3 s");

    for refused in [here.clone(), here.with_key("wrong"), operator] {
        let (began, mut tries) = (Instant::now(), 0);
        while began.elapsed() < Duration::from_secs(2) {
            tries += join_all((0..8).map(|_| refused.get("/v1/session"))).await.len();
        }
        assert!(tries < 700, "{tries} retries without a pause in 2 s");
    }
}

#[tokio::test]
async fn tokens_requests_and_bytes_under_way_are_limited_for_one_tenant_alone() {
    let server = Server::start(&[]);
    let (api, other) = (&server.api, server.new_tenant().await);
    let state = json!({"state": "My parcel is late. ".repeat(100), "effort": "fast"});
    for tenant in [api, &other] {
        tenant.define("support", &support()).await;
    }
    limit(&server.operator, api, json!({"tokens_per_second": 10})).await;
    api.decide("support", state.clone()).await.ok();
    let large = json!({"state": "Late. ".repeat(150_000)});
    let refused = api.decide("support", large).await;
    refused.refused(429, "10 tokens a second");
    let wait: u32 = refused.headers["retry-after"].to_str().unwrap().parse().unwrap();
    assert!((40..60).contains(&wait), "{wait}");
    let question =
        json!({"state": "Hi", "questions": {"q": {"type": "noul", "instructions": "Is it?"}}});
    api.post("/v1/systemone", question).await.failed(429, "/detail/error_type", "rate_limit_error");
    api.environment("support").await;
    let keyed = api.with_header("idempotency-key", "once");
    keyed.decide("support", json!({"state": "Hello"})).await.refused(429, "tokens");
    limit(&server.operator, api, json!({})).await;
    keyed.decide("support", state.clone()).await.ok();
    other.decide("support", state.clone()).await.ok();

    limit(&server.operator, &other, json!({"concurrent_requests": 2})).await;
    let slow = json!({"states": vec!["My parcel is late."; 30], "effort": "standard"});
    let replies = join_all((0..6).map(|_| other.decide_batch("support", slow.clone()))).await;
    let refused = Vec::from_iter(replies.iter().filter(|reply| reply.status != 200));
    refused.iter().for_each(|reply| reply.refused(429, "2 requests at once"));
    assert_eq!(refused.len(), 4);
    other.decide("support", state).await.ok();

    let mut today = Value::Null;
    eventually("the usage is written", async || {
        today = other.get("/v1/usage").await.ok()["days"][0].clone();
        today["decisions"] == 62
    })
    .await;
    assert!(
        today["refused"] == 4
            && today["tokens"].as_u64() > Some(1000)
            && today["requests"].as_u64() > Some(9)
    );
    let seen = server.operator.get(&format!("{}/usage", other.tenant_path().await)).await.ok();
    assert_eq!((&seen["days"][0]["tokens"], &seen["actions"]), (&today["tokens"], &json!(4)));
    assert_eq!(
        server.operator.metric(r#"dyad_refusals_total{limit="concurrent_requests"}"#).await,
        4.0
    );

    // Each is read whole, and then waits for the language model.
    let third = server.new_tenant().await;
    third.define("support", &support()).await;
    let padded = " ".repeat(8_000_000) + &slow.to_string();
    let path = "/v1/environments/support/decisions/batch";
    let mut burst =
        FuturesUnordered::from_iter((0..40).map(|_| third.send("POST", path, padded.clone())));
    while let Some(reply) = burst.next().await {
        if reply.status != 200 {
            return reply.refused(429, "256 MiB");
        }
    }
    unreachable!("320 MB were taken in");
}

#[tokio::test]
async fn usage_outlasts_a_stop() {
    let server = Server::start(&[]);
    server.api.define("support", &support()).await;
    server.api.decide("support", json!({"state": "Hello", "effort": "fast"})).await.ok();
    let server = server.restart(rustix::process::Signal::TERM);
    assert_eq!(server.api.get("/v1/usage?days=2").await.ok()["days"][0]["decisions"], 1);
}

#[tokio::test]
async fn actions_jobs_and_storage_are_limited_and_can_be_freed() {
    let services = Services::start().await;
    let (api, operator) = (&services.api, services.operator());
    api.define("many", &many_actions(10)).await;
    limit(&operator, api, json!({"actions": 8, "jobs": 2, "storage_mib": 1})).await;
    api.put("desks", &desks()).await.refused(403, "14 actions, and your limit is 8");
    api.get("/v1/environments/desks").await.refused(404, "no environment");
    api.define("many", &many_actions(9)).await;
    api.delete("/v1/environments/many").await.ok();
    api.define("desks", &desks()).await;

    api.add_examples("desks", &messages(0..8)).await;
    let jobs =
        join_all((0..10).map(|_| api.post("/v1/environments/desks/jobs", quick("never")))).await;
    let refused = Vec::from_iter(jobs.iter().filter(|reply| reply.status != 200));
    refused.iter().for_each(|reply| reply.refused(429, "2 unfinished jobs"));
    assert_eq!(refused.len(), 8);

    let state = json!({"state": "My parcel is late.", "effort": "fast"});
    let decision = api.decide("desks", state.clone()).await.ok();
    api.add_examples("desks", &messages(0..20_000)).await;
    eventually("the storage is full", async || {
        api.decide("desks", state.clone()).await.status != 200
    })
    .await;
    api.decide("desks", state.clone()).await.refused(403, "limit of 1 MiB");
    api.post("/v1/feedback", json!({"decision_id": decision["id"], "reward": 1})).await.ok();
    api.get("/v1/environments/desks/examples/export").await.ok();
    api.delete("/v1/environments/desks/examples").await.ok();
    eventually("there is room again", async || {
        api.decide("desks", state.clone()).await.status == 200
    })
    .await;
}

#[tokio::test]
async fn a_tenant_is_served_while_another_has_filled_its_queue() {
    let server = Server::start(&["--queue-tokens=8000"]);
    let (noisy, calm) = (&server.api, server.new_tenant().await);
    for tenant in [noisy, &calm] {
        tenant.define("support", &support()).await;
    }
    let slow = json!({"states": vec!["My parcel is late. ".repeat(20); 200], "effort": "standard"});
    let mut burst =
        FuturesUnordered::from_iter((0..8).map(|_| noisy.decide_batch("support", slow.clone())));
    for _ in 0..4 {
        burst.next().await.unwrap().refused(429, "Too many requests are waiting");
    }
    let waiting =
        async || server.operator.metric(r#"dyad_queue_tokens{lane="language_bulk"}"#).await;
    eventually("the rest wait for the language model", async || waiting().await > 50_000.0).await;
    for effort in ["fast", "standard"] {
        calm.decide("support", json!({"state": "My parcel is late.", "effort": effort})).await.ok();
    }
    calm.decide_batch("support", json!({"states": vec!["Hello"; 20], "effort": "standard"}))
        .await
        .ok();
    calm.get("/readyz").await.ok();
    assert!(futures::poll!(burst.next()).is_pending());
    drop(burst);
    eventually("abandoned requests leave the queue", async || waiting().await == 0.0).await;
}
