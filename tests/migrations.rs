//! What was stored under an earlier schema opens under today's.

use dyad_domain::{DecisionId, Source, TenantId};
use dyad_store::{DatabaseOptions, NewFeedback};
use serde_json::{Value, json};
use sqlx::{AssertSqlSafe, PgPool};

use crate::support::learning::{messages, quick, unseen};
use crate::support::{Server, dyad, eventually, in_repository, succeeds};

/// Today's answer may have more fields.
#[track_caller]
fn assert_holds(now: &Value, then: &Value) {
    match (now, then) {
        (Value::Object(_), Value::Object(fields)) => {
            fields.iter().for_each(|(name, then)| assert_holds(&now[name], then))
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter().zip(then).for_each(|(now, then)| assert_holds(now, then))
        }
        _ => assert_eq!(now, then),
    }
}

/// `docs/development.md` says how the fixture was made.
#[tokio::test]
async fn a_data_folder_of_an_earlier_commit_opens_whole() {
    let then: Value = serde_json::from_str(include_str!("fixtures/schema-5.json")).unwrap();
    let archive = in_repository("tests/fixtures/schema-5.zip");
    let folder = tempfile::tempdir().unwrap();
    succeeds(dyad("restore").arg(archive).arg("--data-dir").arg(folder.path()));
    let server = Server::start_in(folder.path(), &[]);
    let (api, text) = (&server.api, |name: &str| then[name].as_str().unwrap());
    let version = server.sql::<i64>("SELECT max(version) FROM _sqlx_migrations").await;
    assert_eq!(version, [dyad_store::schema_version()]);

    for (path, answer) in then["answers"].as_object().unwrap() {
        assert_holds(&api.get(path).await.ok(), answer);
    }
    api.with_key(text("revoked_key")).get("/v1/environments").await.refused(401, "");
    api.with_key(text("other_tenants_key")).get("/v1/environments/desks").await.refused(404, "");
    assert_eq!(api.job(&json!({"id": then["job"]})).await["adapter"], then["adapter"]);
    assert_eq!(api.environment("desks").await["adapter"], then["adapter"]);
    assert_eq!(api.get(&format!("/v1/adapters/{}/file", text("adapter"))).await.status, 200);

    // Where the model's features are no longer the same, the adapter is first trained again.
    let request = json!({"state": "My parcel", "effort": "fast"});
    eventually("it decides", async || api.decide("desks", request.clone()).await.status != 503)
        .await;
    assert!(api.accuracy("desks", &unseen(), "fast").await >= 0.95);
    let state = &messages(103..104)[0].0;
    let again = json!({"state": state, "effort": "fast", "external_id": "ticket-103"});
    let again = api.decide("desks", again).await.ok();
    let path = format!("/v1/decisions/{}", again["id"].as_str().unwrap());
    assert_eq!(then["answers"][path]["external_id"], "ticket-103");
    let feedback = json!({"decision_id": again["id"], "correct_action": "west"});
    api.post("/v1/feedback", feedback).await.ok();
    // The examples, the three that had feedback, and that one.
    let learned = &api.train("desks", quick("never")).await["report"]["training"];
    assert_eq!((&learned["labels"], &learned["rewards"]), (&json!(83), &json!(1)));
}

#[tokio::test]
async fn decisions_of_the_first_schema_take_feedback() {
    let folder = tempfile::tempdir().unwrap();
    let postgres = dyad_datastores::start_postgres(&folder.path().join("postgres")).await.unwrap();
    let pool = PgPool::connect(&postgres.url).await.unwrap();
    sqlx::migrate!("../../migrations").run_to(1, &pool).await.unwrap();
    let (tenant, id) = (TenantId::generate(), DecisionId::generate());
    let answer = format!(
        r#"{{"id": "{id}", "action": "a", "probabilities": {{"a": 1.0}}, "confidence": 1.0,
            "abstain": false, "effort": "fast", "version": 1, "adapter": null}}"#
    );
    let stored = format!(
        r#"SET LOCAL dyad.tenant = '{0}';
           INSERT INTO tenants (name) VALUES ('early');
           INSERT INTO environments (id, name) VALUES ('{0}', 'support');
           SELECT create_decision_partition('{2}');
           INSERT INTO decisions (id, environment_id, version, features, action_id, propensity, state, answer, metadata)
           VALUES ('{1}', '{0}', 1, '', '{0}', 1, '"Hello"', '{answer}', '{{"source":"eval"}}')"#,
        tenant.0,
        id.0,
        id.time().date_naive(),
    );
    sqlx::raw_sql(AssertSqlSafe(stored)).execute(&pool).await.unwrap();

    let options = DatabaseOptions::new(postgres.url.as_str());
    options.migrate().await.unwrap();
    let mut tx = options.connect().await.unwrap().tenant(tenant).await.unwrap();
    let feedback = NewFeedback { decision: id, reward: Some([1.0, 1.0]), label: None };
    tx.record_feedback(&[feedback], false).await.unwrap();
    let logged = tx.decision(id).await.unwrap().unwrap();
    assert_eq!((logged.state.0.as_str(), logged.source), (r#""Hello""#, Source::Eval));
    assert_eq!(logged.feedback.unwrap().reward, Some(1.0));
    drop(tx);
    postgres.stop().await;
}
