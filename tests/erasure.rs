//! Retention, tenants that store no text, and deletion.

use serde_json::{Value, json};

use crate::support::identity::id;
use crate::support::learning::{desks, desks_with, messages, quick, unseen};
use crate::support::{Client, Server, eventually};

/// The tables that have a row with this text in it.
async fn tables_with(server: &Server, text: &str) -> Vec<String> {
    let tables = "SELECT relname::text FROM pg_class WHERE relnamespace = 'public'::regnamespace
                  AND relkind IN ('r', 'p') AND NOT relispartition ORDER BY 1";
    let searches = server.sql::<String>(tables).await.into_iter().map(|table| {
        format!("(SELECT '{table}' FROM {table} own WHERE strpos(replace(own::text, '-', ''), '{text}') > 0 LIMIT 1)")
    });
    server.sql(&Vec::from_iter(searches).join(" UNION ALL ")).await
}

/// An id as the database writes it, less the hyphens.
fn bare(id: &str) -> &str {
    id.rsplit('_').next().unwrap()
}

async fn set(api: &Client, retention_days: Value, store_text: bool) {
    let settings = json!({"retention_days": retention_days, "store_text": store_text});
    assert_eq!(
        api.replace("/v1/tenant/settings", settings.clone()).await.ok()["settings"],
        settings
    );
}

async fn count(server: &Server, rows: &str) -> i64 {
    server.sql(&format!("SELECT count(*) FROM {rows}")).await[0]
}

#[tokio::test]
async fn retention_drops_old_decisions_and_keeps_those_with_feedback() {
    let server = Server::start(&[]);
    let (api, other) = (&server.api, server.new_tenant().await);
    let rows = messages(0..20);
    for tenant in [api, &other] {
        tenant.define("desks", &desks()).await;
        let ids = Vec::from_iter((0..20).map(|n| n.to_string()));
        tenant.decide_all("desks", &rows, json!({"effort": "fast", "external_ids": ids})).await;
    }
    eventually("the vectors are stored", async || count(&server, "state_vectors").await == 40)
        .await;
    // An id begins with its time, in milliseconds.
    let earlier = |column: &str| {
        format!(
            "{column} = (lpad(to_hex(('x' || left(replace({column}::text, '-', ''), 12))::bit(48)::bigint - 3 * 86400000), 12, '0') || right(replace({column}::text, '-', ''), 20))::uuid"
        )
    };
    let partition = "SELECT 1 FROM create_decision_partition((now() AT TIME ZONE 'UTC')::date - 3), create_decision_partition((now() AT TIME ZONE 'UTC')::date - 4) AS before";
    server.sql::<i32>(partition).await;
    server.sql::<i32>(&format!("UPDATE decisions SET {} RETURNING 1", earlier("id"))).await;
    server
        .sql::<i32>(&format!("UPDATE decision_keys SET {} RETURNING 1", earlier("decision_id")))
        .await;
    let about = |n: &str, field: &str, value: Value| json!({"environment": "desks", "external_id": n, field: value});
    let labelled =
        api.post("/v1/feedback", about("0", "correct_action", json!("north"))).await.ok();
    api.post("/v1/feedback", about("1", "reward", json!(0))).await.ok();
    let recent = api.decide("desks", json!({"state": rows[2].0, "effort": "fast"})).await.ok();

    api.replace("/v1/tenant/settings", json!({"retention_days": 2}))
        .await
        .refused(422, "store_text");
    set(api, json!(2), true).await;
    eventually("the log is trimmed", async || count(&server, "decisions").await == 23).await;
    eventually("its vectors are gone", async || count(&server, "state_vectors").await == 23).await;
    assert_eq!(count(&server, "decision_keys").await, 22);
    api.logged(&recent).await;
    assert_eq!(api.logged(&json!({"id": labelled["decision_id"]})).await["state"], rows[0].0);
    assert_eq!(api.get_from("desks", "examples").await["examples"][0]["action"], "north");
    api.post("/v1/feedback", about("5", "reward", json!(1))).await.refused(404, "no decision");
    other.post("/v1/feedback", about("5", "reward", json!(1))).await.ok();
    assert_eq!(api.get_from("desks", "activity?step=day").await["total"]["decisions"], 21);
}

#[tokio::test]
async fn a_tenant_that_stores_no_text_still_learns() {
    let server = Server::start(&[]);
    let api = &server.api;
    set(api, Value::Null, false).await;
    api.define("desks", &desks()).await;
    let label = |_, desk: &str| Some(json!({"correct_action": desk}));
    let decisions = api.live("desks", &messages(0..160), label).await;
    api.decide_all("desks", &messages(0..40), json!({"effort": "standard"})).await;
    let inline =
        json!({"state": "A question on my invoice", "actions": [{"name": "a"}, {"name": "b"}]});
    let inline = api.with_header("idempotency-key", "once").post("/v1/decide", inline).await.ok();
    let adopted = api
        .post("/v1/feedback", json!({"decision_id": inline["id"], "correct_action": "a"}))
        .await
        .ok();
    assert!(api.logged(&decisions[0]).await["state"].is_null());
    api.get(&format!("/v1/decisions/{}/neighbours", id(&decisions[0]))).await.ok();
    assert_eq!(api.get_from("desks", "review").await["decisions"], json!([]));

    let (before, vectors) =
        (api.accuracy("desks", &unseen(), "fast").await, count(&server, "state_vectors").await);
    let job = api.train("desks", json!({})).await;
    let training = &job["report"]["training"];
    assert_eq!(
        (&job["promoted"], &training["labels"], &training["language_rows"]),
        (&json!(true), &json!(160), &json!(40)),
        "{job}"
    );
    assert_eq!(count(&server, "state_vectors").await, vectors);
    let after = api.accuracy("desks", &unseen(), "auto").await;
    assert!(before < 0.6 && after > 0.9, "{before} and then {after}");
    api.train(adopted["environment"].as_str().unwrap(), quick("never")).await;
    assert_eq!(tables_with(&server, "my invoice").await, [""; 0]);

    server.sql::<i32>("DELETE FROM state_vectors RETURNING 1").await;
    let job = api.await_job(&api.post_to("desks", "jobs", quick("never")).await).await;
    assert!(job["error"].as_str().unwrap().contains("its text or a vector"), "{job}");
}

/// Gives an environment a row in every table that can have one.
async fn furnish(api: &Client, name: &str, word: &str) -> Value {
    let job = api.trained_desks(name, quick("always")).await;
    api.define(name, &desks_with(json!({"description": format!("Route a {word}.")}))).await;
    let request = json!({"state": format!("A late {word}"), "external_id": word, "allowed": ["north", "south"], "effort": "standard"});
    let decision = api.decide(name, request).await.ok();
    let feedback = json!({"decision_id": decision["id"], "correct_action": "south"});
    api.with_header("idempotency-key", word).post("/v1/feedback", feedback).await.ok();
    let second = api.train(name, quick("never")).await;
    api.with_header("idempotency-key", name)
        .post_to(name, "canary", json!({"adapter": second["adapter"]}))
        .await;
    api.get_from(name, "activity").await;
    json!({"decision": decision, "adapter": job["adapter"], "environment": api.environment(name).await})
}

fn blobs(server: &Server, tenant: &str) -> usize {
    std::fs::read_dir(server.folder.join("blobs").join(tenant)).map_or(0, Iterator::count)
}

fn vectors_in_redis(server: &Server, tenant: &str) -> Vec<String> {
    server.redis(&["KEYS", &format!("dyad:vector:{tenant}:*")])
}

async fn tenant_id(api: &Client) -> String {
    id(&api.get("/v1/tenant").await.ok()).into()
}

#[tokio::test]
async fn a_decision_and_an_environment_are_deleted_everywhere() {
    let server = Server::start(&[]);
    let (api, tenant) = (&server.api, tenant_id(&server.api).await);
    api.define("kept", &crate::support::support()).await;
    let kept = vectors_in_redis(&server, &tenant).len();
    let made = furnish(api, "doomed", "zeppelin").await;

    let secret = api
        .decide("doomed", json!({"state": "My aardvark is late", "external_id": "aardvark"}))
        .await
        .ok();
    let feedback = json!({"decision_id": secret["id"], "correct_action": "south"});
    api.with_header("idempotency-key", "once").post("/v1/feedback", feedback).await.ok();
    let digest = server
        .sql::<String>("SELECT state_digest FROM decisions WHERE state LIKE '%aardvark%'")
        .await
        .remove(0);
    eventually("its vector is stored", async || tables_with(&server, &digest).await.len() == 3)
        .await;
    api.delete(&format!("/v1/decisions/{}", id(&secret))).await.ok();
    for (text, left) in [("aardvark", &[][..]), (&digest, &[]), (bare(id(&secret)), &["audit"])] {
        assert_eq!(tables_with(&server, text).await, left);
    }
    api.logged(&made["decision"]).await;

    api.post_to("doomed", "copy", json!({"to": "copy"})).await;
    api.delete("/v1/environments/doomed").await.refused(409, "`copy` decides with");
    let own = api.trained_desks("copy", quick("always")).await;
    api.with_header("if-match", "\"1\"")
        .delete("/v1/environments/doomed")
        .await
        .refused(412, "version 2");
    let files = blobs(&server, &tenant);
    assert_eq!(api.delete("/v1/environments/doomed").await.status, 204);
    assert_eq!(tables_with(&server, bare(id(&made["environment"]))).await, ["deletions"]);
    assert_eq!(count(&server, "adapters").await, 1);
    assert!(blobs(&server, &tenant) <= 2 && files > 2);
    api.decide("doomed", json!({"state": "Hello"})).await.refused(404, "no environment");
    assert_eq!(
        api.get(&format!("/v1/adapters/{}/file", own["adapter"].as_str().unwrap())).await.status,
        200
    );
    assert!(api.post_to("copy", "rollback", json!({})).await["adapter"].is_null());

    let encoded = server.actions_encoded().await;
    api.delete("/v1/environments/copy").await.ok();
    assert_eq!((tables_with(&server, "zeppelin").await, blobs(&server, &tenant)), (vec![], 0));
    assert_eq!(vectors_in_redis(&server, &tenant).len(), kept);
    assert_eq!(server.actions_encoded().await, encoded);
    assert_eq!(
        api.decide("kept", json!({"state": "My parcel is late."})).await.ok()["action"],
        "shipping"
    );
    assert_eq!(api.define("doomed", &desks()).await["version"], 1);
    assert_eq!(api.get_from("doomed", "decisions").await["decisions"], json!([]));
}

#[tokio::test]
async fn a_tenant_is_deleted_everywhere_and_another_is_untouched() {
    let server = Server::start(&[]);
    let (api, other) = (&server.api, server.new_tenant().await);
    let (doomed, spared) = (tenant_id(api).await, tenant_id(&other).await);
    furnish(api, "desks", "zeppelin").await;
    let made = furnish(&other, "desks", "balloon").await;
    let (_, session) = api.new_user("owner@example.com", "owner").await;
    api.post("/v1/decide", json!({"state": "Hi", "actions": [{"name": "zeppelin"}]})).await.ok();
    eventually("the usage is written", async || count(&server, "usage").await >= 2).await;
    let cached = async || server.operator.metric(r#"dyad_cache_entries{cache="actions"}"#).await;
    let (both, theirs) =
        (cached().await, (blobs(&server, &spared), vectors_in_redis(&server, &spared).len()));

    let path = api.tenant_path().await;
    api.define("brief", &desks()).await;
    api.delete("/v1/environments/brief").await.ok();
    assert_eq!(server.operator.delete(&path).await.status, 204);
    for caller in [api, &session] {
        caller.get("/v1/session").await.refused(401, "revoked");
    }
    assert_eq!(tables_with(&server, bare(&doomed)).await, ["changes", "deletions", "tenants"]);
    assert_eq!(server.sql::<String>("SELECT name FROM tenants ORDER BY 1").await, ["", "another"]);
    assert_eq!((blobs(&server, &doomed), vectors_in_redis(&server, &doomed).len()), (0, 0));
    eventually("scoring forgets it", async || cached().await == (both - 1.0) / 2.0).await;
    let hasten = "UPDATE deletions SET due_at = now() RETURNING 1";
    eventually("the later passes are done", async || {
        server
            .sql::<i32>("UPDATE tenants SET tidy_at = now() WHERE tidy_at > now() RETURNING 1")
            .await;
        server.sql::<i32>(hasten).await.is_empty()
    })
    .await;
    eventually("it is left alone", async || {
        count(&server, "tenants WHERE tidy_at IS NULL").await == 1
    })
    .await;
    assert_eq!(tables_with(&server, bare(&doomed)).await, ["changes", "tenants"]);
    server.operator.delete(&path).await.refused(404, "no tenant");
    assert_eq!(
        server.operator.get("/v1/tenants").await.ok()["tenants"].as_array().unwrap().len(),
        1
    );

    assert_eq!((blobs(&server, &spared), vectors_in_redis(&server, &spared).len()), theirs);
    other.logged(&made["decision"]).await;
    assert!(other.accuracy("desks", &unseen(), "fast").await > 0.9);
    let server = server.restart(rustix::process::Signal::TERM);
    server.api.get("/v1/session").await.refused(401, "not known");
}
