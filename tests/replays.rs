use futures::future::join_all;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::identity::id;
use crate::support::learning::{messages, quick};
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
        let replies = join_all((0..50).map(|_| client.decide("support", request.clone()))).await;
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
        let reading = r#"dyad_batch_tokens_count{lane="language_bulk"}"#;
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
        join_all((0..50).map(|_| operator.post("/v1/tenants", json!({"name": "Harbour"})))).await;
    let tenants: Vec<_> = replies.into_iter().map(|reply| reply.ok()).collect();
    assert!(tenants.iter().all(|tenant| tenant["id"] == tenants[0]["id"]));
    let keys: Vec<_> = tenants.iter().filter_map(|tenant| tenant["api_key"].as_str()).collect();
    assert_eq!(keys.len(), 1);
    server.api.with_key(keys[0]).get("/v1/environments").await.ok();
    operator.post("/v1/tenants", json!({"name": "Hill"})).await.refused(422, "Idempotency-Key");
}

#[tokio::test]
async fn fifty_copies_of_any_request_have_one_effect_and_no_secret_is_stored() {
    let server = Server::start(&[]);
    let api = &server.api;
    let job = api.trained_desks("desks", quick("always")).await;
    let decision = api.decide("desks", json!({"state": "Hello"})).await.ok();
    let (key, _) = api.new_key(json!({})).await;
    let user =
        api.post("/v1/users", json!({"email": "viewer@example.com", "role": "viewer"})).await.ok();
    api.follow_link(&user["link"]).await;
    let second = api.train("desks", quick("always")).await;
    let desks = |route: &str| format!("/v1/environments/desks/{route}");
    let (state, desk) = &messages(500..501)[0];
    let question =
        json!({"state": "Hi", "questions": {"q": {"type": "noul", "instructions": "Is it?"}}});
    // Each with the rows that it adds one to.
    let requests = [
        (desks("decisions"), json!({"state": state}), "decisions"),
        (desks("decisions/batch"), json!({"states": [state]}), "decisions"),
        ("/v1/systemone".into(), question, "decisions"),
        (
            "/v1/feedback".into(),
            json!({"decision_id": decision["id"], "reward": 1}),
            "observations",
        ),
        (
            desks("logs"),
            json!({"logs": [{"state": state, "action": desk, "reward": 1}]}),
            "observations",
        ),
        (desks("actions"), json!([{"name": "centre"}]), "versions"),
        (
            desks("rollback"),
            json!({}),
            &format!(
                "environments WHERE replace(adapter_id::text, '-', '') = '{}'",
                &job["adapter"].as_str().unwrap()[4..]
            ),
        ),
        (desks("canary"), json!({"adapter": second["adapter"]}), "canaries"),
        (desks("jobs"), quick("never"), "jobs"),
        ("/v1/keys".into(), json!({"name": "new"}), "api_keys"),
        (format!("/v1/keys/{}/rotate", id(&key)), json!({}), "api_keys"),
        ("/v1/users".into(), json!({"email": "editor@example.com", "role": "editor"}), "users"),
        (format!("/v1/users/{}/sign-in-links", id(&user)), json!({}), "sessions"),
    ];
    let mut secrets = Vec::new();
    for (path, body, rows) in &requests {
        let count = async || server.sql::<i64>(&format!("SELECT count(*) FROM {rows}")).await[0];
        let (before, keyed) = (count().await, api.with_header("idempotency-key", path));
        let replies = join_all((0..50).map(|_| keyed.post(path, body.clone()))).await;
        let replies = Vec::from_iter(replies.into_iter().map(|reply| reply.ok()));
        assert_eq!(count().await, before + 1, "{path}");
        assert!(replies.iter().all(|reply| reply["id"] == replies[0]["id"]), "{path}");
        let shown = replies.iter().flat_map(|reply| [&reply["api_key"], &reply["link"]["path"]]);
        secrets.extend(
            shown.filter_map(Value::as_str).map(|text| text.rsplit('_').next().unwrap().to_owned()),
        );
    }
    assert_eq!(secrets.len(), 4);
    let stored = "SELECT own::text FROM replies own UNION ALL SELECT own::text FROM audit own
                  UNION ALL SELECT own::text FROM api_keys own UNION ALL SELECT own::text FROM sessions own";
    let stored = server.sql::<String>(stored).await.concat();
    assert!(
        stored.contains("editor@example.com")
            && !secrets.iter().any(|secret| stored.contains(secret))
    );

    // A caller that lost its answer may come back after a crash, without Redis's data, with a new key.
    let (_, renewed) = api.new_key(json!({})).await;
    server.redis::<()>(&["FLUSHALL"]);
    let server = server.restart(Signal::KILL);
    for (path, body, rows) in &requests {
        let count = async || server.sql::<i64>(&format!("SELECT count(*) FROM {rows}")).await[0];
        let (before, keyed) =
            (count().await, renewed.at(&server.api.url).with_header("idempotency-key", path));
        keyed.post(path, body.clone()).await.ok();
        assert_eq!(count().await, before, "{path}");
    }
}
