//! Readiness, starting in any order, draining, and clients that go silent.

use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::proxy::{Link, Proxy};
use crate::support::{
    OPERATOR_KEY, Process, Server, Services, eventually, fails, sql, succeeds, support,
};

fn up(dependency: &str) -> String {
    format!(r#"dyad_dependency_up{{dependency="{dependency}"}}"#)
}

async fn connect(process: &Process, sent: &str) -> TcpStream {
    let address = process.anonymous.url.trim_start_matches("http://");
    let mut stream = TcpStream::connect(address).await.unwrap();
    stream.write_all(sent.as_bytes()).await.unwrap();
    stream
}

async fn read_until_closed(mut stream: TcpStream) -> String {
    let mut text = String::new();
    let read = tokio::time::timeout(Duration::from_secs(30), stream.read_to_string(&mut text));
    read.await.expect("the connection stays open").ok();
    text
}

/// A request for a decision, less the end of its body.
fn most_of_a_request(key: &str) -> String {
    let head =
        "POST /v1/environments/support/decisions HTTP/1.1\r\nhost: dyad\r\ncontent-length: 17";
    format!("{head}\r\nauthorization: Bearer {key}\r\n\r\n{{\"state\": \"Help\"")
}

#[tokio::test(flavor = "multi_thread")]
async fn readiness_follows_what_decisions_need() {
    let mut services = Services::start().await;
    let worker = Process::start(&mut services.command("finetune"));
    let all = [&services.gateway, &services.registry, &services.scoring, &worker];
    let [gateway, registry, scoring, worker] = all.map(|process| process.anonymous.metrics());
    assert_eq!(gateway.metric(&up("redis")).await, 1.0);

    services.redis.take().unwrap().stop().await;
    for service in [&gateway, &registry, &scoring, &worker] {
        let metrics = service.get("/metrics").await.text;
        assert!(metrics.contains(&(up("redis") + " 0")), "{metrics}");
        service.get("/readyz").await.ok();
    }

    let (operator, mut tenants) = (services.api.with_key(OPERATOR_KEY), Vec::new());
    for _ in 0..10 {
        let tenant = operator.post("/v1/tenants", json!({"name": "another"})).await.ok();
        tenants.push(operator.with_key(tenant["api_key"].as_str().unwrap()));
    }
    // Queries that wait fill the pools, and probes do not join them.
    let locked = services.postgres.url.clone();
    let lock = "DO $$ BEGIN LOCK environments; PERFORM pg_sleep(8); END $$";
    let lock = tokio::spawn(async move { sql::<i32>(&locked, lock).await });
    let waiting =
        |event| format!("SELECT count(*) FROM pg_stat_activity WHERE wait_event = '{event}'");
    eventually("it is locked", async || services.sql::<i64>(&waiting("PgSleep")).await == [1])
        .await;
    let reads = tenants.iter().map(|tenant| tenant.get("/v1/environments"));
    let (reads, ()) = tokio::join!(futures::future::join_all(reads), async {
        eventually("the pool is full", async || {
            services.sql::<i64>(&waiting("relation")).await[0] >= 9
        })
        .await;
        registry.get("/readyz").await.ok();
        gateway.get("/readyz").await.ok();
        assert!(!lock.is_finished());
    });
    assert!(reads.iter().any(|read| read.status == 200), "slow queries were given up on");

    services.scoring.signal(Signal::KILL);
    gateway.get("/readyz").await.refused(503, "scoring");
    worker.get("/readyz").await.refused(503, "scoring");
    registry.get("/readyz").await.ok();
    assert_eq!(gateway.metric(&up("scoring")).await, 0.0);
    assert_eq!(gateway.metric(&up("postgres")).await, 1.0);

    services.postgres.stop().await;
    registry.get("/readyz").await.refused(503, "database");
    registry.get("/healthz").await.ok();
}

#[tokio::test(flavor = "multi_thread")]
async fn services_wait_for_postgres_and_its_schema() {
    let services = Services::start().await;
    services.sql::<i32>("CREATE DATABASE later").await;
    services.sql::<i32>("CREATE ROLE clerk LOGIN NOINHERIT IN ROLE dyad_service").await;
    let (_, folder) = services.postgres.url.split_once("host=").unwrap();
    let proxy = Proxy::to(format!("{folder}/.s.PGSQL.5432")).await;
    proxy.set(Link::Cut);
    let command = |name: &str, user: &str| {
        let mut command = services.command(name);
        command.env("DYAD_DATABASE_URL", format!("postgres://{user}@{}/later", proxy.address));
        command
    };
    let mut waiting = [
        Process::spawn(command("registry", "dyad").env("DYAD_MIGRATE", "false")),
        Process::spawn(&mut command("gateway", "clerk")),
    ];
    for words in ["waiting for Postgres", "waiting for version"] {
        for process in &mut waiting {
            process.await_log(words);
            for client in [&process.anonymous, &process.anonymous.metrics()] {
                client.get("/healthz").await.ok();
                client.get("/readyz").await.refused(503, "starting");
            }
        }
        proxy.set(Link::Whole);
    }
    succeeds(&mut command("migrate", "dyad"));
    for process in &waiting {
        process.anonymous.await_ready().await;
    }

    fails(&mut command("gateway", "stranger"), "cannot connect to Postgres");
    let newer = "INSERT INTO _sqlx_migrations VALUES (9999, 'later', now(), true, '', 0)";
    services.sql::<i32>(newer).await;
    for name in ["migrate", "registry", "gateway", "finetune"] {
        fails(&mut services.command(name), "the schema is version 9999");
    }
}

#[tokio::test]
async fn a_stop_signal_makes_it_unready_and_then_drains_it() {
    let mut server = Server::start(&["--shutdown-delay-seconds=3", "--drain-seconds=4"]);
    server.api.define("support", &support()).await;
    let request = most_of_a_request(&server.api_key());
    let mut in_flight = connect(&server.process, &request).await;
    let _never_finished = connect(&server.process, &request).await;

    let began = Instant::now();
    server.process.send(Signal::TERM);
    server.process.await_log("stopping");
    server.api.get("/readyz").await.refused(503, "stopping");
    server.api.decide("support", json!({"state": "Help", "effort": "fast"})).await.ok();
    eventually("it takes no more", async || server.api.try_send("GET", "/", "").await.is_err())
        .await;
    assert!(began.elapsed() >= Duration::from_secs(3));
    server.api.metrics().get("/healthz").await.ok();

    in_flight.write_all(b"}").await.unwrap();
    assert!(read_until_closed(in_flight).await.starts_with("HTTP/1.1 200"));
    assert!(server.process.child.wait().unwrap().success());
    assert!((7..30).contains(&began.elapsed().as_secs()));
}

#[tokio::test]
async fn a_silent_client_loses_its_connection() {
    let server = Server::start(&["--client-timeout-seconds=1"]);
    for (sent, answer) in [
        ("", ""),
        ("GET /healthz HTTP/1.1\r\nho", ""),
        ("GET /healthz HTTP/1.1\r\nhost: dyad\r\n\r\n", "HTTP/1.1 200"),
        (&most_of_a_request(&server.api_key()), "HTTP/1.1 400"),
    ] {
        let text = read_until_closed(connect(&server.process, sent).await).await;
        assert!(text.starts_with(answer), "{text}");
    }
}
