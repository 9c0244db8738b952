//! What was stored under an earlier schema opens under today's.

use dyad_domain::{DecisionId, Source, TenantId};
use dyad_store::{DatabaseOptions, NewFeedback};
use sqlx::{AssertSqlSafe, PgPool};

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

    let options = DatabaseOptions { database_url: postgres.url.as_str().into() };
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
