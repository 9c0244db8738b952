//! Metrics, traces and logs.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use opentelemetry_proto::tonic::trace::v1::Span;
use prost::Message;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::learning::{desks, quick};
use crate::support::{Client, OPERATOR_KEY, Process, SECRET, Server, Services, support};

/// It stands for whatever a tenant writes.
const PRIVATE: &str = "zebracorn";

/// Returns its URL, and all that it is sent.
async fn collector() -> (String, Arc<Mutex<Vec<Bytes>>>) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, exports) = (format!("http://{}", listener.local_addr().unwrap()), Arc::default());
    let kept: Arc<Mutex<Vec<_>>> = Arc::clone(&exports);
    let keep = axum::routing::post(move |body| async move { kept.lock().unwrap().push(body) });
    tokio::spawn(
        axum::serve(listener, axum::Router::new().route("/v1/traces", keep)).into_future(),
    );
    (url, exports)
}

/// Good and bad requests, with `word` wherever a tenant can put one.
async fn use_everything(api: &Client, word: &str) -> Value {
    let mut definition = support();
    definition["actions"][0] = json!({"name": word, "description": word});
    api.define(word, &definition).await;
    let request = json!({"state": word, "external_id": word, "metadata": {word: word}});
    let decision = api.with_header("idempotency-key", word).decide(word, request).await.ok();
    api.post("/v1/feedback", json!({"decision_id": decision["id"], "correct_action": word}))
        .await
        .ok();
    api.get(&format!("/v1/environments/{word}/decisions?search={word}")).await;
    api.decide(word, json!({"state": word, "allowed": [format!("{word}!")]}))
        .await
        .refused(422, word);
    api.decide(word, json!({"state": word, "top_k": word})).await.refused(422, "top_k");
    api.get(&format!("/v1/{word}")).await.refused(404, "route");
    api.with_key(word).get("/v1/keys").await.refused(401, "");
    decision
}

#[tokio::test]
async fn metrics_are_on_their_own_port_and_no_tenant_adds_a_series() {
    let server = Server::start(&[]);
    server.operator.get("/metrics").await.refused(404, "route");
    assert_eq!(server.api.metrics().with_key(&server.api_key()).get("/v1/keys").await.status, 404);
    let series = async || {
        let text = server.api.metrics().get("/metrics").await.text;
        let names_a_tenant = text.replace("written_", "").contains("ten_");
        assert!(!text.contains(PRIVATE) && !names_a_tenant, "{text}");
        // Which calls between services have been made depends on timing.
        let series = text.lines().filter(|line| line.starts_with("dyad_request_seconds_count"));
        let series = series.filter(|line| line.contains("gateway"));
        BTreeSet::from_iter(series.map(|line| line.rsplit_once(' ').unwrap().0.to_owned()))
    };
    use_everything(&server.api, PRIVATE).await;
    let before = series().await;
    assert!(before.len() >= 6);
    for round in 0..3 {
        use_everything(&server.new_tenant().await, &format!("{PRIVATE}{round}")).await;
    }
    let added = Vec::from_iter(&series().await - &before);
    assert!(matches!(&added[..], [only] if only.contains("/v1/tenants")), "{added:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_trace_crosses_the_services_and_nothing_private_is_told() {
    let (url, exports) = collector().await;
    let variables = [("OTEL_EXPORTER_OTLP_ENDPOINT", &*url), ("DYAD_LOG", "debug")];
    let mut services = Services::start_with(&variables).await;
    let with_password = services.postgres.url.replace("dyad@", &format!("dyad:{PRIVATE}@"));
    let mut worker =
        Process::start(services.command("finetune").env("DYAD_DATABASE_URL", with_password));
    let api = services.api.clone();
    services.scoring.anonymous.get("/metrics").await.refused(404, "route");
    use_everything(&api, PRIVATE).await;
    api.define("desks", &desks()).await;
    let rows = (0..40).map(|n| (format!("{PRIVATE} {n}"), ["north", "south"][n % 2]));
    api.add_examples("desks", &rows.collect()).await;
    api.train("desks", quick("always")).await;

    let parent = format!("00-{}-{}-01", "11".repeat(16), "22".repeat(8));
    let traced =
        api.with_header("traceparent", &parent).with_header("tracestate", &format!("a={PRIVATE}"));
    traced.decide("desks", json!({"state": PRIVATE})).await.ok();
    // Errors are logged with their causes.
    services.sql::<i32>("ALTER TABLE decisions ADD CHECK (false) NOT VALID").await;
    api.decide("desks", json!({"state": PRIVATE})).await.refused(500, "log");

    let mut told = String::new();
    for process in
        [&mut worker, &mut services.gateway, &mut services.registry, &mut services.scoring]
    {
        process.signal(Signal::TERM);
        assert!(process.log().contains("DEBUG"));
        told += &process.log();
    }
    assert!(told.contains("violates check constraint"));
    let mut spans: Vec<(String, Span)> = Vec::new();
    for export in exports.lock().unwrap().iter() {
        told += &String::from_utf8_lossy(export);
        for sender in ExportTraceServiceRequest::decode(&export[..]).unwrap().resource_spans {
            let own = sender.scope_spans.into_iter().flat_map(|scope| scope.spans);
            spans.extend(own.map(|span| (format!("{:?}", sender.resource), span)));
        }
    }
    // A JWT begins with the last.
    for secret in [PRIVATE, SECRET, OPERATOR_KEY, &services.api_key, "eyJ0"] {
        assert_eq!(told.lines().find(|line| line.contains(secret)), None);
    }

    let find = |service: &str, name: &str, parent: &[u8]| {
        let found = spans.iter().find(|(sender, span)| {
            sender.contains(service) && span.name == name && span.parent_span_id == parent
        });
        found.unwrap_or_else(|| panic!("{service} sent no such span as {name}")).1.clone()
    };
    let decision = find("dyad-gateway", "/v1/environments/{name}/decisions", &[0x22; 8]);
    assert_eq!(find("dyad-scoring", "/calls/Score", &decision.span_id).trace_id, [0x11; 16]);
    assert_eq!(find("dyad-registry", "/calls/GetServed", &decision.span_id).trace_id, [0x11; 16]);
    find("dyad-scoring", "/calls/GetUntrained", &find("dyad-finetune", "job", &[]).span_id);
}
