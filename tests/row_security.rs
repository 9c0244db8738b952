//! The database's own guard, beneath the services.

use std::time::Duration;

use dyad_domain::{DecisionId, Digest, Fingerprint, KeyId, NewKey, TenantId};
use dyad_store::{Database, DatabaseOptions};
use sqlx::postgres::PgPoolOptions;
use sqlx::{AssertSqlSafe, PgPool};

/// Migrates as an owner who is no superuser, and returns a pool of one connection.
async fn with_database(test: impl AsyncFnOnce(PgPool, Database)) {
    let folder = tempfile::tempdir().unwrap();
    let postgres = dyad_datastores::start_postgres(&folder.path().join("postgres")).await.unwrap();
    let administrator = PgPool::connect(&postgres.url).await.unwrap();
    for statement in ["CREATE ROLE keeper LOGIN CREATEROLE", "CREATE DATABASE kept OWNER keeper"] {
        sqlx::raw_sql(statement).execute(&administrator).await.unwrap();
    }
    let url = postgres.url.replace("dyad@", "keeper@").replace("/postgres?", "/kept?");
    DatabaseOptions::new(url.as_str()).migrate().await.unwrap();
    let pool = PgPoolOptions::new().max_connections(1).connect(&url).await.unwrap();
    test(pool.clone(), Database::new(pool.clone()).await.unwrap()).await;

    sqlx::raw_sql("ALTER ROLE dyad_service BYPASSRLS").execute(&administrator).await.unwrap();
    assert!(
        Database::new(pool).await.is_err_and(|error| error.to_string().contains("must not bypass"))
    );
    postgres.stop().await;
}

async fn names(pool: &PgPool, query: &'static str) -> Vec<String> {
    sqlx::query_scalar(query).fetch_all(pool).await.unwrap()
}

#[tokio::test]
async fn every_table_and_partition_is_protected() {
    with_database(async |pool, database| {
        database.create_log_partition(DecisionId::generate().time().date_naive()).await.unwrap();
        let unprotected = "SELECT relname::text FROM pg_class WHERE relnamespace = 'public'::regnamespace
            AND relkind IN ('r', 'p', 'v', 'm') AND NOT (relrowsecurity AND relforcerowsecurity)";
        assert_eq!(names(&pool, unprotected).await, ["_sqlx_migrations"]);
        let too_open = "SELECT relname::text FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p')
            AND has_table_privilege('dyad_service', oid, CASE WHEN relispartition THEN 'SELECT, INSERT' ELSE 'TRUNCATE' END)";
        assert_eq!(names(&pool, too_open).await, [""; 0]);
        let shared_keys = "SELECT indexname::text FROM pg_indexes WHERE schemaname = 'public'
            AND indexdef LIKE '%UNIQUE%' AND indexdef NOT LIKE '%tenant_id%'";
        assert_eq!(names(&pool, shared_keys).await, ["_sqlx_migrations_pkey"]);
        let definers = "SELECT proname::text FROM pg_proc WHERE pronamespace = 'public'::regnamespace AND prosecdef";
        assert_eq!(names(&pool, definers).await, ["create_decision_partition"]);
    })
    .await;
}

#[tokio::test]
async fn a_reused_connection_carries_no_tenant_over() {
    with_database(async |pool, database| {
        let (first, second) = (TenantId::generate(), TenantId::generate());
        for (tenant, name) in [(first, "first"), (second, "second")] {
            let mut tx = database.tenant(tenant).await.unwrap();
            tx.create_tenant(name, Default::default()).await.unwrap();
            tx.add_key(KeyId::generate(), &NewKey::named(name), &Fingerprint::of(&name.into()))
                .await
                .unwrap();
            tx.commit().await.unwrap();
        }
        for polls in 0..8 {
            // Abandons a transaction at each of its first steps.
            let mut abandoned = Box::pin(async { database.tenant(first).await?.profile().await });
            for _ in 0..polls {
                if futures::poll!(&mut abandoned).is_ready() {
                    break;
                }
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            drop(abandoned);
            assert_eq!(
                names(&pool, "SELECT name FROM tenants UNION SELECT hash FROM api_keys").await,
                [""; 0]
            );
            assert_eq!(
                database.tenant(second).await.unwrap().profile().await.unwrap().name,
                "second"
            );
        }
        assert_eq!(database.tenant_of(Digest::of("second")).await.unwrap(), Some(second));
        assert_eq!(database.tenant_of(Digest::of("third")).await.unwrap(), None);

        let day = DecisionId::generate().time().date_naive();
        database.create_log_partition(day).await.unwrap();
        let id = DecisionId::generate().0;
        let row = serde_json::json!([{
            "tenant_id": first.0, "id": id, "environment_id": id, "action_id": id, "version": 1,
            "features": "", "propensity": 1, "state": "secret", "state_digest": "", "answer": "",
            "source": "live", "requested_effort": "fast", "effort": "fast", "doubt": 0,
            "by_canary": false, "abstain": false, "confidence": 1,
        }]);
        let log = format!("SELECT log_decisions('{row}'); SELECT state FROM decisions");
        let seen = sqlx::raw_sql(AssertSqlSafe(log)).fetch_all(&pool).await.unwrap();
        assert_eq!(seen.len(), 1, "the log's writer can read what it wrote");

        let (first, second) = (first.0, second.0);
        let rewritten = format!(
            "SET LOCAL ROLE dyad_service; SET LOCAL dyad.tenant = '{first}';
             INSERT INTO audit VALUES ('{first}', '{id}', '', '', '', '', '{id}', 200);
             UPDATE audit SET status = 500; DELETE FROM audit; SELECT FROM audit WHERE status = 200"
        );
        let kept = sqlx::raw_sql(AssertSqlSafe(rewritten)).fetch_all(&pool).await.unwrap();
        assert_eq!(kept.len(), 1, "a service can change the audit trail");

        let forged = format!(
            "SET LOCAL dyad.tenant = '{first}'; INSERT INTO api_keys VALUES ('{second}', 'forged')"
        );
        let error = sqlx::raw_sql(AssertSqlSafe(forged)).execute(&pool).await.unwrap_err();
        assert!(error.to_string().contains("row-level security"), "{error}");
    })
    .await;
}
