//! What the dashboard shows of an environment: its log, labels, traffic and versions.

use serde_json::{Value, json};

use crate::support::{Client, Server, eventually, support};

const HERE: &str = "/v1/environments/support";

/// Follows the cursors to the end.
async fn states(api: &Client, query: &str) -> Vec<Value> {
    let (mut found, mut cursor) = (Vec::new(), String::new());
    loop {
        let page = api.get(&format!("{HERE}/decisions?limit=2&{query}{cursor}")).await.ok();
        found.extend(page["decisions"].as_array().unwrap().iter().map(|own| own["state"].clone()));
        let Some(next) = page["next_cursor"].as_str() else { return found };
        cursor = format!("&cursor={next}");
    }
}

#[tokio::test]
async fn the_log_is_searched_and_summed() {
    let server = Server::start(&[]);
    let api = &server.api;
    api.define("support", &support()).await;
    let [charged, parcel, quoted, tried] =
        ["I was charged twice.", "Where is my parcel?", "ÄRGER: \"50%\" (a.b)", "The app crashes."];
    let live = json!({"states": [charged, parcel, quoted], "effort": "fast"});
    let decisions = api.decide_batch("support", live).await.ok()["decisions"].take();
    api.decide("support", json!({"state": tried, "source": "playground", "effort": "standard"}))
        .await
        .ok();
    for (at, label) in [(0, "billing"), (1, "sales")] {
        let feedback = json!({"decision_id": decisions[at]["id"], "correct_action": label});
        api.post("/v1/feedback", feedback).await.ok();
    }
    for (query, expected) in [
        ("", vec![tried, quoted, parcel, charged]),
        ("source=playground", vec![tried]),
        ("effort=fast&feedback=none", vec![quoted]),
        ("feedback=right", vec![charged]),
        ("feedback=wrong", vec![parcel]),
        ("feedback=any&action=shipping&abstain=false", vec![parcel]),
        ("text=%C3%A4rger:%20%2250%25%22%20(", vec![quoted]),
        ("text=c.a", vec![]),
        ("text=%00", vec![]),
        ("max_probability=0.1", vec![]),
        ("from=1900-01-01T00:00:00Z&to=2020-01-01T00:00:00Z", vec![]),
    ] {
        assert_eq!(states(api, query).await, expected, "{query}");
    }
    let shadowed =
        json!({"state": charged, "incumbent": "sales", "source": "eval", "effort": "fast"});
    let shadowed = api.decide("support", shadowed).await.ok();
    api.post("/v1/feedback", json!({"decision_id": shadowed["id"], "reward": 1})).await.ok();
    assert_eq!(states(api, "source=eval&feedback=wrong").await, [charged]);
    api.get(&format!("{HERE}/decisions?acton=sales")).await.refused(422, "acton");

    let activity =
        async |step| api.get(&format!("{HERE}/activity?step={step}&steps=180")).await.ok();
    let total = activity("minute").await["total"].take();
    assert_eq!([&total["decisions"], &total["standard"], &total["feedback"]], [3, 0, 2]);
    assert!(total["reward"] == 0.5 && total["latency_p95_ms"].as_f64().unwrap() > 0.0);

    // Ten thousand copies of each, from two hours ago: more than one search or one sum takes in.
    let day = "SELECT create_decision_partition((now() AT TIME ZONE 'UTC' - interval '2 hours')::date)::text";
    server.sql::<String>(day).await;
    let copies = r#"INSERT INTO decisions SELECT copy.* FROM decisions, generate_series(1, 10000) AS n,
        jsonb_populate_record(decisions, jsonb_build_object('state', '"old"', 'id',
            lpad(to_hex((extract(epoch FROM now() - interval '2 hours') * 1000)::bigint), 12, '0')
                || left(md5(id::text || n), 20))) AS copy RETURNING source"#;
    assert_eq!(server.sql::<String>(copies).await.len(), 50_000);
    assert_eq!(states(api, "text=parcel").await, [parcel]);
    eventually("the log is summed", async || activity("day").await["complete"] == true).await;
    for step in ["minute", "hour", "day"] {
        assert_eq!(activity(step).await["total"]["decisions"], 30_003, "{step}");
    }
}

#[tokio::test]
async fn labels_versions_and_alike_actions_are_listed() {
    let server = Server::start(&[]);
    let (api, mut definition) = (&server.api, support());
    let create = api.with_header("if-none-match", "*");
    create.define("support", &definition).await;
    create.put("support", &definition).await.refused(412, "exists already");
    assert_eq!(
        api.get(&format!("{HERE}/confusable")).await.ok(),
        json!({"pairs": [], "compared": 4})
    );

    let examples = json!({"examples": [
        {"state": "My card was billed two times.", "action": "billing"},
        {"state": "The box never arrived.", "action": "shipping"},
        {"state": "Tell me a joke.", "action": null},
    ]});
    api.post(&format!("{HERE}/examples"), examples).await.ok();
    let first = api.get(&format!("{HERE}/examples?limit=2")).await.ok();
    let cursor = first["next_cursor"].as_str().unwrap();
    let rest = api.get(&format!("{HERE}/examples?cursor={cursor}")).await.ok();
    assert_eq!(
        (rest["examples"].as_array().unwrap().len(), &rest["next_cursor"]),
        (1, &Value::Null)
    );

    let decision = api.decide("support", json!({"state": "I was charged twice."})).await.ok();
    let path = format!("/v1/decisions/{}/neighbours", decision["id"].as_str().unwrap());
    eventually("labels are indexed", async || api.get(&path).await.ok()["searched"] == 3).await;
    let nearest = api.get(&path).await.ok()["neighbours"].take();
    assert_eq!(
        [&nearest[0]["state"], &nearest[0]["action"]],
        ["My card was billed two times.", "billing"]
    );
    assert!(nearest[0]["similarity"].as_f64().unwrap() > 0.5 && nearest[2]["action"].is_null());
    let mistake = api.decide("support", json!({"state": "You charged me twice."})).await.ok();
    let label = json!({"decision_id": mistake["id"], "correct_action": "billing"});
    api.post("/v1/feedback", label).await.ok();
    eventually("it is indexed too", async || api.get(&path).await.ok()["searched"] == 4).await;
    api.delete(&format!("/v1/decisions/{}", mistake["id"].as_str().unwrap())).await.ok();
    assert_eq!(api.get(&path).await.ok()["neighbours"], nearest);
    eventually("its vector is gone", async || api.get(&path).await.ok()["searched"] == 3).await;
    let stranger = server.new_tenant().await;
    stranger.get(&path).await.refused(404, "no decision");
    api.delete(&format!("{HERE}/examples")).await.ok();
    assert_eq!(api.get(&path).await.ok()["neighbours"], json!([]));

    let mut twin = definition["actions"][0].clone();
    twin["name"] = json!("billing_team");
    definition["actions"].as_array_mut().unwrap().push(twin);
    api.define("support", &definition).await;
    let pairs = api.get(&format!("{HERE}/confusable")).await.ok()["pairs"].take();
    assert_eq!(
        (&pairs[0]["actions"], &pairs[1]),
        (&json!(["billing", "billing_team"]), &Value::Null)
    );
    let newest = api.get(&format!("{HERE}/versions?limit=1")).await.ok();
    assert_eq!(
        (&newest["versions"][0]["version"], &newest["next_cursor"]),
        (&json!(2), &json!("2"))
    );
    assert_eq!(
        api.get(&format!("{HERE}/versions?cursor=2")).await.ok()["versions"][0]["version"],
        1
    );
}
