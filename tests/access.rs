//! Every route against every kind of wrong caller.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::learning::quick;
use crate::support::{Client, Server, support};

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Public,
    /// The credential is in the body, and `sessions.rs` tries the wrong ones.
    SignIn,
    Operator,
    /// Another tenant gets a 404.
    Owner,
    /// Another tenant gets an answer about its own data.
    AnyTenant,
    /// The same, with errors in the dialect's shape.
    Dialect,
}

const ROUTES: &[(&str, &str, Access, &str)] = &[
    ("GET", "/healthz", Access::Public, ""),
    ("GET", "/readyz", Access::Public, ""),
    ("GET", "/openapi.json", Access::Public, ""),
    ("POST", "/v1/tenants", Access::Operator, r#"{"name": "new"}"#),
    ("POST", "/v1/session", Access::SignIn, ""),
    ("DELETE", "/v1/session", Access::SignIn, ""),
    ("GET", "/v1/session", Access::AnyTenant, ""),
    ("POST", "/v1/session/refresh", Access::AnyTenant, ""),
    ("POST", "/v1/sign-in-links", Access::AnyTenant, ""),
    ("GET", "/v1/keys", Access::AnyTenant, ""),
    ("POST", "/v1/keys", Access::AnyTenant, r#"{"name": "new"}"#),
    ("DELETE", "/v1/keys/{id}", Access::Owner, ""),
    ("GET", "/v1/environments", Access::AnyTenant, ""),
    ("GET", "/v1/environments/{name}/versions", Access::Owner, ""),
    ("GET", "/v1/environments/{name}/confusable", Access::Owner, ""),
    ("GET", "/v1/environments/{name}/decisions", Access::Owner, ""),
    ("GET", "/v1/environments/{name}/examples", Access::Owner, ""),
    ("GET", "/v1/environments/{name}/activity", Access::Owner, ""),
    ("GET", "/v1/decisions/{id}/neighbours", Access::Owner, ""),
    ("GET", "/v1/environments/{name}", Access::Owner, ""),
    ("GET", "/v1/environments/{name}/versions/{version}", Access::Owner, ""),
    ("POST", "/v1/environments/{name}/decisions", Access::Owner, r#"{"state": "Hello"}"#),
    ("POST", "/v1/environments/{name}/decisions/batch", Access::Owner, r#"{"states": ["Hello"]}"#),
    ("POST", "/v1/decide", Access::AnyTenant, r#"{"state": "Hi", "actions": [{"name": "a"}]}"#),
    ("GET", "/v1/models", Access::Dialect, ""),
    (
        "POST",
        "/v1/systemone",
        Access::Dialect,
        r#"{"state": "Hi", "questions": {"q": {"type": "noul", "instructions": "Is it?"}}}"#,
    ),
    (
        "POST",
        "/v1/decisions",
        Access::Dialect,
        r#"{"input": "Hi", "questions": [{"type": "predicate", "instructions": "Is it?"}]}"#,
    ),
    ("GET", "/v1/decisions/{id}", Access::Owner, ""),
    ("POST", "/v1/feedback", Access::Owner, r#"{"decision_id": "{decision}", "reward": 1}"#),
    (
        "POST",
        "/v1/feedback/batch",
        Access::Owner,
        r#"{"feedback": [{"decision_id": "{decision}", "reward": 1}]}"#,
    ),
    (
        "POST",
        "/v1/environments/{name}/examples",
        Access::Owner,
        r#"{"examples": [{"state": "Hi", "action": null}]}"#,
    ),
    (
        "POST",
        "/v1/environments/{name}/logs",
        Access::Owner,
        r#"{"logs": [{"state": "Hi", "action": "sales", "reward": 1}]}"#,
    ),
    ("POST", "/v1/imports/preview", Access::AnyTenant, "text,label\nHi,sales"),
    ("GET", "/v1/environments/{name}/export", Access::Owner, ""),
    ("GET", "/v1/environments/{name}/examples/export", Access::Owner, ""),
    ("GET", "/v1/environments/{name}/decisions/export", Access::Owner, ""),
    ("DELETE", "/v1/environments/{name}/examples", Access::Owner, ""),
    ("DELETE", "/v1/environments/{name}/logs", Access::Owner, ""),
    ("POST", "/v1/environments/{name}/jobs", Access::Owner, r#"{"promote": "never"}"#),
    ("GET", "/v1/environments/{name}/jobs", Access::Owner, ""),
    ("GET", "/v1/jobs/{id}", Access::Owner, ""),
    ("POST", "/v1/jobs/{id}/cancel", Access::Owner, ""),
    ("GET", "/v1/environments/{name}/adapters", Access::Owner, ""),
    ("GET", "/v1/adapters/{id}", Access::Owner, ""),
    ("GET", "/v1/adapters/{id}/file", Access::Owner, ""),
    ("POST", "/v1/environments/{name}/canary", Access::Owner, r#"{"adapter": "{adapter}"}"#),
    ("DELETE", "/v1/environments/{name}/canary", Access::Owner, ""),
    ("POST", "/v1/environments/{name}/promote", Access::Owner, r#"{"adapter": "{adapter}"}"#),
    ("POST", "/v1/environments/{name}/rollback", Access::Owner, ""),
    ("POST", "/v1/environments/{name}/copy", Access::Owner, r#"{"to": "copy"}"#),
    ("GET", "/v1/environments/{name}/learning", Access::Owner, ""),
    ("GET", "/v1/environments/{name}/review", Access::Owner, ""),
    ("GET", "/v1/environments/{name}/shadow", Access::Owner, ""),
    // Last, because they give the stranger an environment of the same name.
    ("POST", "/v1/environments/{name}/actions", Access::AnyTenant, "name\nown"),
    ("PUT", "/v1/environments/{name}", Access::AnyTenant, r#"{"actions": [{"name": "own"}]}"#),
];

#[test]
fn the_table_has_every_route() {
    let document = serde_json::to_value(dyad_gateway::openapi()).unwrap();
    let described: BTreeSet<_> = (document["paths"].as_object().unwrap().iter())
        .flat_map(|(path, methods)| {
            methods.as_object().unwrap().keys().map(move |m| (m.to_uppercase(), path.as_str()))
        })
        .collect();
    assert_eq!(
        described,
        ROUTES.iter().map(|(method, path, ..)| (method.to_string(), *path)).collect()
    );
}

#[test]
fn the_committed_description_is_current() {
    let committed: Value = serde_json::from_str(include_str!("../openapi/dyad.json")).unwrap();
    assert!(
        committed == serde_json::to_value(dyad_gateway::openapi()).unwrap(),
        "run `cargo xtask generate`"
    );
}

#[tokio::test]
async fn every_route_refuses_the_wrong_caller() {
    let server = Server::start(&[]);
    let (owner, stranger, anonymous) =
        (&server.api, server.new_tenant().await, &server.process.anonymous);
    let environment = owner.define("private", &support()).await;
    let decision = owner.decide("private", json!({"state": "My parcel is late."})).await.ok();
    owner.add_examples("private", &vec![("Where is it?".into(), "shipping")]).await;
    let job = owner.train("private", quick("never")).await;
    let key = owner.post("/v1/keys", json!({"name": "spare"})).await.ok();
    let [decision, job, adapter, key] =
        [&decision["id"], &job["id"], &job["adapter"], &key["id"]].map(|id| id.as_str().unwrap());

    for &(method, path, access, body) in ROUTES.iter().filter(|route| route.2 != Access::SignIn) {
        let id = match path.split('/').nth(2) {
            Some("jobs") => job,
            Some("keys") => key,
            Some("adapters") => adapter,
            _ => decision,
        };
        let path = &path.replace("{name}", "private").replace("{version}", "1").replace("{id}", id);
        let path = &path.replace("/preview", "/preview?kind=examples");
        let body = body.replace("{decision}", decision).replace("{adapter}", adapter);
        let send =
            async |client: &Client| client.in_browser().send(method, path, body.clone()).await;
        if access == Access::Public {
            send(anonymous).await.ok();
            continue;
        }
        if access == Access::Dialect {
            send(anonymous).await.failed(401, "", "Authorization");
            send(&anonymous.with_key("dyad_wrong")).await.failed(401, "", "not known");
            send(&server.operator).await.failed(403, "", "tenant");
            send(&stranger).await.ok();
            continue;
        }
        send(anonymous).await.refused(401, "Authorization");
        send(&anonymous.with_key("dyad_wrong")).await.refused(401, "not known");
        let (strangers, operators) = (send(&stranger).await, send(&server.operator).await);
        if access == Access::Operator {
            strangers.refused(403, "operator key");
            operators.ok();
            continue;
        }
        operators.refused(403, "tenant");
        if access == Access::Owner {
            strangers.refused(404, "There is no");
            send(owner).await.ok();
        } else {
            assert!(!strangers.ok().to_string().contains(environment["id"].as_str().unwrap()));
        }
    }

    assert_eq!(owner.environment("private").await, environment);
    let state = json!({"state": "My parcel is late."});
    assert_eq!(stranger.decide("private", state.clone()).await.ok()["action"], "own");
    assert_eq!(owner.decide("private", state).await.ok()["action"], "shipping");
}

#[tokio::test]
async fn tenants_share_no_cache_entry() {
    let server = Server::start(&[]);
    let lookups = async |result| {
        server
            .operator
            .metric(&format!(r#"dyad_cache_lookups_total{{cache="prefix",result="{result}"}}"#))
            .await
    };
    for (tenant, count) in [(server.api.clone(), 1.0), (server.new_tenant().await, 2.0)] {
        tenant.define("support", &support()).await;
        for _ in 0..2 {
            tenant.decide("support", json!({"state": "Hello", "effort": "standard"})).await.ok();
        }
        // The first decision also reads the blank state.
        assert_eq!((lookups("miss").await, lookups("hit").await), (count, 2.0 * count));
        assert_eq!(server.actions_encoded().await, 4.0 * count);
    }
}
