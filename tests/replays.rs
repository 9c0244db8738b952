use futures::future::join_all;
use serde_json::json;

use crate::support::{Server, eventually, many_actions};

#[tokio::test]
async fn a_repeated_request_gets_the_first_decision() {
    let server = Server::start(&[]);
    let api = &server.api;
    let mut definition = many_actions(30);
    definition["exploration"] = json!(1);
    api.define("support", &definition).await;

    let keyed = api.with_header("idempotency-key", "once");
    let plain = json!({"state": "My parcel is late.", "effort": "fast"});
    let named = json!({"state": "My parcel is late.", "effort": "fast", "external_id": "ticket 7"});
    for (client, request) in [(&keyed, &plain), (api, &named)] {
        let replies = join_all((0..20).map(|_| client.decide("support", request.clone()))).await;
        let later = client.decide("support", request.clone()).await.ok();
        replies.into_iter().for_each(|reply| assert_eq!(reply.ok(), later));
    }
    keyed.decide("support", json!({"state": "Another"})).await.refused(422, "Idempotency-Key");
    api.decide("support", json!({"state": "Another", "external_id": "ticket 7"}))
        .await
        .refused(409, "ticket 7");

    let earlier = api.decide("support", named.clone()).await.ok();
    let batch = json!({"states": ["New", "My parcel is late."], "external_ids": ["ticket 8", "ticket 7"], "effort": "fast"});
    let decisions = &api.decide_batch("support", batch).await.ok()["decisions"];
    assert_eq!(decisions[1], earlier);
    assert_eq!(api.logged(&decisions[0]).await["external_id"], "ticket 8");

    let other = server.new_tenant().await;
    other.define("support", &definition).await;
    assert_ne!(
        other.with_header("idempotency-key", "once").decide("support", named).await.ok()["id"],
        earlier["id"]
    );
}

#[tokio::test]
async fn a_batch_that_loses_a_race_logs_nothing() {
    let server = Server::start(&[]);
    let api = &server.api;
    api.define("support", &many_actions(4)).await;
    let (states, ids) =
        (vec!["Late parcel ".repeat(150); 8], ["a", "b", "c", "d", "e", "f", "g", "h"]);
    let batch = json!({"states": states, "external_ids": ids, "effort": "standard"});
    let overtake = async {
        let reading = r#"dyad_batch_tokens_count{lane="language"}"#;
        eventually("the batch is being read", async || server.operator.metric(reading).await > 0.0)
            .await;
        api.decide("support", json!({"state": "Other", "external_id": "a", "effort": "fast"}))
            .await
            .ok()
    };
    tokio::join!(api.decide_batch("support", batch), overtake).0.refused(409, "`a`");
    api.decide("support", json!({"state": "Other", "external_id": "b", "effort": "fast"}))
        .await
        .ok();
}

#[tokio::test]
async fn a_repeated_tenant_is_made_once_and_its_key_shown_once() {
    let server = Server::start(&[]);
    let operator = server.operator.with_header("idempotency-key", "once");
    let replies =
        join_all((0..10).map(|_| operator.post("/v1/tenants", json!({"name": "Harbour"})))).await;
    let tenants: Vec<_> = replies.into_iter().map(|reply| reply.ok()).collect();
    assert!(tenants.iter().all(|tenant| tenant["id"] == tenants[0]["id"]));
    let keys: Vec<_> = tenants.iter().filter_map(|tenant| tenant["api_key"].as_str()).collect();
    assert_eq!(keys.len(), 1);
    server.api.with_key(keys[0]).get("/v1/environments").await.ok();
    operator.post("/v1/tenants", json!({"name": "Hill"})).await.refused(422, "Idempotency-Key");
}
